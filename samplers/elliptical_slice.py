"""`elliptical-slice`: blackjax's sampler of Murray, Adams and MacKay (2010).

Its ellipses follow a Gaussian learnt in the warm-up, and the prior's difference from that joins
the likelihood. Ellipses of the prior itself would shrink many times for each small step.
"""

from dataclasses import dataclass
from typing import Any

import blackjax
import jax.numpy as jnp

import bench_pacvb as bp
from bench_pacvb.numerics import Array

from .tuned_chains import Kernel, Target, TunedChains


class _NoStep:
    step = 1.0

    def observe(self, signal: float) -> None: ...

    def settle(self) -> None: ...


@dataclass(frozen=True)
class EllipticalSlice(TunedChains):
    """Elliptical slice sampling around a learnt Gaussian."""

    requires = (bp.Continuous,)
    family = "MCMC"
    signal = "evaluations_per_step"

    thinning: int = 4

    def refusal(self, problem: Any) -> str | None:
        if problem.has_symmetries:
            return "needs a posterior that one Gaussian can cover, and this one has many modes"
        return super().refusal(problem)

    def step_rule(self, dimension: int) -> _NoStep:
        return _NoStep()

    @staticmethod
    def kernel(target: Target, step: Array) -> Kernel:
        # Here the occasional short step becomes a wide Gaussian, which frees a chain in the tails.
        variance = 1 / step

        def log_likelihood(z: Array) -> Array:
            return target.log_density(z) + z @ z / (2 * variance)

        ones = jnp.ones(target.frame.dimension)
        sampler = blackjax.elliptical_slice(log_likelihood, mean=0 * ones, cov=variance * ones)

        def slice_step(key: Array, state: Any) -> tuple[Any, Array]:
            state, info = sampler.step(key, state)
            return state, info.subiter

        return Kernel(sampler.init, slice_step)
