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
from bench_pacvb._support import checks
from bench_pacvb._support.numerics import Array
from bench_pacvb.core.capabilities import Differentiable, Minibatched
from bench_pacvb.core.errors import Diverged
from bench_pacvb.distributions.normal import Normal
from bench_pacvb.posteriors.alarms import has_blown_up

from .tuned_chains import Kernel, Target, TunedChains

_FIRST_STEP = 1e-3
_FASTEST_GROWTH = 2.0


class _GradientRule:
    """Step = `relative` / the mean squared gradient of a coordinate.

    That mean is the target's curvature plus any minibatch noise, and each inflates the variance by
    half its product with the step. So the variance comes out about `relative`/2 too large.
    """

    def __init__(self, relative: float) -> None:
        self._relative = relative
        self._signals: list[float] = []
        self.step = _FIRST_STEP * relative

    def observe(self, signal: float) -> None:
        # Whitened draws have a curvature of at least one. Less means a frame that is about to grow.
        signal = max(signal, 1.0)
        self._signals.append(signal)
        self.step = min(self._relative / signal, _FASTEST_GROWTH * self.step)

    def settle(self) -> None:
        typical = float(np.median(self._signals[len(self._signals) // 2 :]))
        self.step = min(self._relative / typical, _FASTEST_GROWTH * self.step)
        self._signals.clear()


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

    `step` is relative to the posterior's curvature: it inflates variances by about step/2.
    """

    requires: ClassVar[tuple[Any, ...]] = (bp.Continuous, Differentiable)
    family = "Langevin"
    is_biased = True
    signal = "squared_gradient"
    varies_step = False

    step: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.positive_number("step", self.step)

    def step_rule(self, dimension: int) -> _GradientRule:
        return _GradientRule(self.step)

    def divergence(self) -> Diverged:
        return Diverged(
            f"A chain diverged: step={self.step:g} is too long for this posterior's curvature, and "
            "no accept step holds it back. Lower step, scale any large data, or use mala."
        )

    def review(
        self, problem: Any, start: np.ndarray, end: np.ndarray, signals: np.ndarray
    ) -> list[str]:
        # The step shrinks as the gradient grows, so a chain that blew up can freeze far out.
        if has_blown_up(problem, start, end).any():
            raise self.divergence()
        return []

    @staticmethod
    def kernel(target: Target, step: Array) -> Kernel:
        return _langevin(lambda z, key: jax.grad(target.log_density)(z), step)


@dataclass(frozen=True)
class SGLD(ULA):
    """Stochastic gradient Langevin dynamics.

    `batch` is a tenth of the examples by default, kept between 32 and 1024.
    """

    requires = (bp.Continuous, Differentiable, Minibatched)

    thinning: int = 36
    batch: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch is not None:
            checks.whole_number("batch", self.batch)

    def aid(self, problem: Any, frame: Normal) -> np.ndarray:
        """Only its shape is used: a batch size has to be known at compile time."""
        return np.empty((self.batch or min(max(problem.size // 10, 32), 1024), 0))

    @staticmethod
    def kernel(target: Target, step: Array) -> Kernel:
        def log_density(z: Array, key: Array) -> Array:
            risk = target.problem.capability(Minibatched).minibatch_risk(
                target.frame.from_white(z), key, len(target.aid)
            )
            return target.log_prior(z) - target.beta * target.problem.lam * risk

        return _langevin(jax.grad(log_density), step)
