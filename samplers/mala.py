"""`mala`: blackjax's Metropolis-adjusted Langevin algorithm (Roberts and Tweedie 1996).

The drift follows the problem's steering gradient and the accept step uses the exact density, so
the chain is exact even where the risk is flat.
"""

from dataclasses import dataclass

import blackjax
import jax
import jax.numpy as jnp
import numpy as np

import bench_pacvb as bp
from bench_pacvb.extend import Array, Normal, Steerable, Steering, count_evaluations

from .tuned_chains import AcceptanceRule, Kernel, Target, TunedChains, metropolis_kernel

# Below the 0.574 of smooth targets: a rough risk rejects even short steps.
_TARGET_ACCEPTANCE = 0.4
_WIDTH_PER_STEP = 1.5


@dataclass(frozen=True)
class MALA(TunedChains):
    """Langevin proposals with an exact accept step."""

    requires = (bp.Continuous, Steerable)
    family = "Langevin"

    def step_rule(self, dimension: int) -> AcceptanceRule:
        return AcceptanceRule(0.5 / dimension ** (1 / 6), _TARGET_ACCEPTANCE)

    def kernel_data(self, problem: bp.Problem, whitening: Normal) -> Steering:
        return problem.capability(Steerable).steering(whitening)

    def count_round(self, statistics: np.ndarray, kernel_data: Steering) -> None:
        points = len(statistics) * (1 + self.thinning)
        count_evaluations(risk=points, gradient=points)

    @staticmethod
    def kernel(target: Target, step: Array) -> Kernel:
        """`step` is the deviation of the proposal's noise."""
        weight = target.beta * target.problem.lam

        def log_density(z: Array) -> Array:
            """The exact value, with the steering gradient in place of the risk's own."""
            fixed = jax.lax.stop_gradient(z)
            slope = target.kernel_data.gradient(fixed[None], _WIDTH_PER_STEP * step)[0]
            # A drift much longer than the noise overshoots, and is rejected for ever.
            drift = weight * jnp.linalg.norm(slope) * step**2 / 2
            slope /= jnp.maximum(1, drift / (step * np.sqrt(len(z))))
            return target.log_prior(z) - weight * (target.risk(fixed) + slope @ (z - fixed))

        return metropolis_kernel(blackjax.mala(log_density, step_size=step**2 / 2))
