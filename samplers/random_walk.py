"""`rwm`: blackjax's random-walk Metropolis, tuned as in Roberts, Gelman and Gilks (1997)."""

from dataclasses import dataclass

import blackjax

from bench_pacvb.extend import Array, setting

from .tuned_chains import AcceptanceRule, Kernel, Target, TunedChains, metropolis_kernel


@dataclass(frozen=True)
class RandomWalk(TunedChains):
    """Random-walk Metropolis with a learnt covariance."""

    thinning: int = setting(24)

    def step_rule(self, dimension: int) -> AcceptanceRule:
        return AcceptanceRule(2.38 / dimension**0.5, 0.234)

    @staticmethod
    def kernel(target: Target, step: Array) -> Kernel:
        # blackjax calls this argument a covariance, but uses it as a standard deviation.
        walk = blackjax.additive_step_random_walk.normal_random_walk(target.log_density, step)
        return metropolis_kernel(walk)
