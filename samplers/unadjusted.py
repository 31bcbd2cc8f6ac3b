"""`ula` and `sgld`: Langevin steps with no accept step, on blackjax's integrator.

Dalalyan (2017), JRSS B 79; Welling and Teh (2011). Both are biased by about their step.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import blackjax
import jax
import numpy as np

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import (
    Array,
    Differentiable,
    Diverged,
    Minibatched,
    Normal,
    count_evaluations,
    setting,
)

from .tuned_chains import Kernel, Run, StepRule, Target, TunedChains

_FIRST_STEP = 1e-3
_FASTEST_GROWTH = 2.0


class _GradientRule(StepRule):
    """Step = `relative` / the mean squared gradient of a coordinate.

    That mean is the target's curvature plus any minibatch noise, and each inflates the variance by
    half its product with the step. So the variance comes out about `relative`/2 too large.
    """

    def __init__(self, relative: float) -> None:
        super().__init__(_FIRST_STEP * relative)
        self._relative = relative
        self._squares: list[float] = []

    def observe(self, statistic: float) -> None:
        # Whitened draws have a curvature of at least one. Less means that the whitening will widen.
        statistic = max(statistic, 1.0)
        self._squares.append(statistic)
        self.step = min(self._relative / statistic, _FASTEST_GROWTH * self.step)

    def settle(self) -> None:
        typical = float(np.median(self._squares[len(self._squares) // 2 :]))
        self.step = min(self._relative / typical, _FASTEST_GROWTH * self.step)
        self._squares.clear()


class _State(NamedTuple):
    position: Array


def _langevin(gradient_at: Callable[[Array, Array], Array], step: Array) -> Kernel:
    integrator = blackjax.sgmcmc.diffusions.overdamped_langevin()

    def langevin_step(key: Array, state: _State) -> tuple[_State, Array]:
        batch_key, noise_key = jax.random.split(key)
        gradient = gradient_at(state.position, batch_key)
        return _State(integrator(noise_key, state.position, gradient, step)), (gradient**2).mean()

    return Kernel(_State, langevin_step)


@dataclass(frozen=True)
class ULA(TunedChains):
    """The unadjusted Langevin algorithm.

    Parameters
    ----------
    step
        Relative to the posterior's curvature: it inflates variances by about step/2.
    """

    requires: ClassVar[tuple[Any, ...]] = (bp.Continuous, Differentiable)
    family = "Langevin"
    is_biased = True
    statistic = "squared_gradient"
    varies_step = False

    step: float = setting(0.1)

    def step_rule(self, dimension: int) -> _GradientRule:
        return _GradientRule(self.step)

    def count_round(self, statistics: np.ndarray, kernel_data: Any) -> None:
        batch = None if kernel_data is None else len(kernel_data)
        count_evaluations(gradient=len(statistics) * self.thinning, examples=batch)

    def divergence(self) -> Diverged:
        return Diverged(
            f"A chain diverged: step={self.step:g} is too long for this posterior's curvature, and "
            "no accept step holds it back. Lower step, scale any large data, or use mala."
        )

    def review(self, problem: bp.Problem, run: Run) -> list[str]:
        some_draws = np.concatenate(run.draws[::-8])
        with np.errstate(all="ignore"):
            if np.isneginf(problem.capability(bp.Continuous).log_prior(some_draws)).any():
                raise Diverged(
                    "A chain left the prior's support, and no accept step holds it back. Use mala."
                )
        # The step shrinks as the gradient grows, so a chain that blew up can freeze far out.
        if extend.runaways(problem, run.dispersed, run.draws[-1]).any():
            raise self.divergence()
        return []

    @staticmethod
    def kernel(target: Target, step: Array) -> Kernel:
        return _langevin(lambda z, key: jax.grad(target.log_density)(z), step)


@dataclass(frozen=True)
class SGLD(ULA):
    """Stochastic gradient Langevin dynamics.

    Parameters
    ----------
    batch
        By default n/10, kept between 32 and 1024.
    """

    requires = (bp.Continuous, Differentiable, Minibatched)

    thinning: int = setting(36)
    batch: int | None = setting(None)

    def kernel_data(self, problem: bp.Problem, whitening: Normal) -> np.ndarray:
        """Only its shape is used: a batch size has to be known at compile time."""
        return np.empty((self.batch or min(max(problem.size // 10, 32), 1024), 0))

    @staticmethod
    def kernel(target: Target, step: Array) -> Kernel:
        def log_density(z: Array, key: Array) -> Array:
            theta, size = target.whitening.from_white(z), len(target.kernel_data)
            risk = target.problem.capability(Minibatched).minibatch_risk(theta, key, size)
            return target.log_prior(z) - target.beta * target.problem.lam * risk

        return _langevin(jax.grad(log_density), step)
