"""`mclmc`: blackjax's microcanonical Langevin Monte Carlo, which has no accept step.

A chain moves at unit speed, and the gradient only turns it. The error in its energy sets the step,
and with it the bias. So its KL is at best an estimate.

Robnik, De Luca, Silverstein and Seljak (2023), JMLR 24.
"""

import math
from dataclasses import dataclass
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.mcmc.integrators import IntegratorState
from blackjax.util import generate_unit_vector

import bench_pacvb as bp
from bench_pacvb.extend import Array, Differentiable, Diverged, count_evaluations, setting

from .tuned_chains import Kernel, Run, StepRule, Target, TunedChains

_FIRST_STEP = 0.1
_LEAST_FACTOR, _GREATEST_FACTOR = 0.25, 2.0
_GRADIENTS_A_STEP = 2  # of McLachlan's integrator, which is blackjax's default


class _EnergyRule(StepRule):
    """blackjax's criterion: the energy error's variance, which grows as the step's sixth power."""

    def __init__(self, target: float) -> None:
        super().__init__(_FIRST_STEP)
        self._target = target
        self._steps: list[float] = []

    def observe(self, statistic: float) -> None:
        with np.errstate(divide="ignore"):
            factor = np.divide(self._target, statistic) ** (1 / 6)
        self.step *= float(np.clip(factor, _LEAST_FACTOR, _GREATEST_FACTOR))
        self._steps.append(self.step)

    def settle(self) -> None:
        self.step = float(np.median(self._steps[len(self._steps) // 2 :]))
        self._steps.clear()


@dataclass(frozen=True)
class MCLMC(TunedChains):
    """Microcanonical Langevin Monte Carlo. It is unadjusted, and so biased.

    Parameters
    ----------
    energy_variance
        The variance of a step's error in energy, for each dimension, that the warm-up aims at.
        Less gives shorter steps and less bias.
    """

    requires = (bp.Continuous, Differentiable)
    family = "Langevin"
    is_biased = True
    statistic = "energy_variance"
    varies_step = False

    thinning: int = setting(6)
    energy_variance: float = setting(5e-4)

    def refusal(self, problem: bp.Problem) -> str | None:
        if (reason := super().refusal(problem)) or problem.dimension > 1:
            return reason
        return "needs at least two dimensions, since it moves at a constant speed and can only turn"

    def step_rule(self, dimension: int) -> _EnergyRule:
        return _EnergyRule(self.energy_variance)

    def count_round(self, statistics: np.ndarray, kernel_data: Any) -> None:
        count_evaluations(gradient=len(statistics) * (1 + _GRADIENTS_A_STEP * self.thinning))

    def review(self, problem: bp.Problem, run: Run) -> list[str]:
        if not np.isfinite(run.statistics).all():
            raise Diverged(
                "A chain left the prior's support, or met a gradient that is not finite, and no "
                "accept step corrects for that. Use mala."
            )
        return []

    @staticmethod
    def kernel(target: Target, step: Array) -> Kernel:
        dimension = target.problem.dimension
        # A whitened posterior is about √d across, which is also blackjax's length of a free path.
        algorithm = blackjax.mclmc(target.log_density, L=math.sqrt(dimension), step_size=step)

        def at_rest(z: Array) -> IntegratorState:
            return IntegratorState(z, jnp.zeros_like(z), *jax.value_and_grad(target.log_density)(z))

        def move(key: Array, state: IntegratorState) -> tuple[IntegratorState, Array]:
            direction_key, step_key = jax.random.split(key)
            # A round starts at rest, and so in a fresh direction.
            fresh = generate_unit_vector(direction_key, state.position)
            momentum = jnp.where(state.momentum.any(), state.momentum, fresh)
            state, info = algorithm.step(step_key, state._replace(momentum=momentum))
            # blackjax undoes a step that is not finite, and reports no error for it.
            return state, jnp.where(info.nonans, info.energy_change**2 / dimension, jnp.inf)

        return Kernel(at_rest, move)
