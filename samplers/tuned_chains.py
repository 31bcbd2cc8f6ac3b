"""The loop that the self-tuning chain backends share. Each supplies a kernel and a step rule.

Chains advance together in rounds of a few steps, in whitened coordinates. The warm-up raises λ,
tunes the step after each round and learns the whitening after each window. Then all is fixed.
The windows follow Stan's, and the step its dual averaging (Hoffman and Gelman 2014, JMLR 15).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np
from blackjax.adaptation.step_size import dual_averaging_adaptation
from numpy.random import Generator

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import (
    Array,
    Diverged,
    Normal,
    Posterior,
    count_evaluations,
    scaled,
    setting,
    tracked,
)

from .starts import jax_key, starting_points, warm_up_temperatures
from .whitening import LARGEST_FULL_WHITENING, corrected_whitening, first_whitening

_WINDOWS = 8
_SHORT_SHARE = 0.2
_SHORTEST = 0.02
_FARTHEST = 1e30


class Target(NamedTuple):
    """The posterior at β·λ, over z with θ = whitening.from_white(z)."""

    problem: bp.Problem
    whitening: Normal
    kernel_data: Any
    beta: Array = 1.0

    def log_prior(self, z: Array) -> Array:
        return self.problem.capability(bp.Continuous).log_prior(self.whitening.from_white(z))

    def risk(self, z: Array) -> Array:
        return self.problem.risk(self.whitening.from_white(z[None]))[0]

    def log_density(self, z: Array) -> Array:
        return self.problem.log_posterior(self.whitening.from_white(z[None]), self.beta)[0]


class Kernel(NamedTuple):
    """`step(key, state)` gives the next state, with a `position`, and a statistic to tune by."""

    init: Callable[[Array], Any]
    step: Callable[[Array, Any], tuple[Any, Array]]


_KernelBuilder = Callable[[Target, Array], Kernel]


class StepRule:
    """How the warm-up adapts the step size. This one leaves it as it is."""

    def __init__(self, step: float) -> None:
        self.step = step

    def observe(self, statistic: float) -> None:
        """A round has ended, with this mean of the kernel's statistic."""

    def settle(self) -> None:
        """A window has ended: take the step that it has found."""


_restart, _update, _ = dual_averaging_adaptation(0.0, gamma=0.2)
_update = jax.jit(_update)


class AcceptanceRule(StepRule):
    """blackjax's dual averaging toward an acceptance rate."""

    def __init__(self, step: float, target: float) -> None:
        super().__init__(step)
        self._target, self._state = target, self._fresh_state()

    def _fresh_state(self) -> Any:
        state = jax.tree.map(np.float64, _restart(self.step))
        # blackjax leans toward ten times the step, which suits a first guess but not a restart.
        return state._replace(mu=state.log_step_size, log_step_size_avg=state.log_step_size)

    def observe(self, statistic: float) -> None:
        self._state = _update(self._state, statistic - self._target)
        self.step = float(np.exp(self._state.log_step_size))

    def settle(self) -> None:
        self.step = float(np.exp(self._state.log_step_size_avg))
        self._state = self._fresh_state()


@dataclass(frozen=True)
class TunedChains(bp.Backend):
    """Chains that learn their step size and a whitening.

    Parameters
    ----------
    chains
        By default 16 to learn a full whitening, or 4 for a diagonal one.
    warm_up, draws
        Each chain's rounds, before and while it keeps draws. Effort multiplies both.
    thinning
        The steps in a round.
    """

    requires: ClassVar[tuple[Any, ...]] = (bp.Continuous,)
    family = "MCMC"
    #: The name that the kernel's statistic is reported under.
    statistic: ClassVar[str] = "acceptance"
    #: Whether some rounds take short steps. A zero-one posterior is a cone, and a chain that has
    #: strayed near its tip would reject every step of the usual length.
    varies_step: ClassVar[bool] = True

    chains: int | None = setting(None)
    warm_up: int = setting(320)
    draws: int = setting(400)
    thinning: int = setting(12)

    @staticmethod
    def kernel(target: Target, step: Array) -> Kernel:
        """One chain's kernel, built under a trace."""
        raise NotImplementedError

    def step_rule(self, dimension: int) -> StepRule:
        raise NotImplementedError

    def kernel_data(self, problem: bp.Problem, whitening: Normal) -> Any:
        """A pytree of whatever else the kernel needs."""
        return None

    def count_round(self, statistics: np.ndarray, kernel_data: Any) -> None:
        """Report a round's evaluations, given each chain's mean statistic. Its start takes one."""
        count_evaluations(risk=len(statistics) * (1 + self.thinning))

    def divergence(self) -> Diverged:
        """The error for a chain that has run away."""
        return Diverged("A chain diverged. Is the prior proper, and the risk bounded below?")

    def review(self, problem: bp.Problem, run: "Run") -> list[str]:
        """The kernel's own alarms about a finished run."""
        return []

    def chain_count(self, problem: bp.Problem) -> int:
        return self.chains or (4 if problem.dimension > LARGEST_FULL_WHITENING else 16)

    def memory(self, problem: bp.Problem, effort: float) -> float:
        """The draws, in three copies."""
        return 8.0 * 3 * self.chain_count(problem) * scaled(self.draws, effort) * problem.dimension

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Chains:
        with extend.serial_blas():
            run = Run(self, problem, init, extend.random_stream(seed, type(self).__name__))
            run.warm_up(warm_up_temperatures(problem, scaled(self.warm_up, effort), init))
            means = [run.draw() for _ in tracked(range(scaled(self.draws, effort)), "draws")]
        diagnostics = {self.statistic: float(np.mean(means)), "step": run.rule.step}
        draws, alarms = np.stack(run.draws, axis=1), self.review(problem, run)
        return bp.Chains(problem, draws, alarms=alarms, diagnostics=diagnostics)


class Run:
    """The chains of one fit. `draws` and `statistics` gain an item a round, after the warm-up."""

    def __init__(
        self, backend: TunedChains, problem: bp.Problem, init: Posterior | None, rng: Generator
    ) -> None:
        self._backend, self._problem, self._rng = backend, problem, rng
        count = backend.chain_count(problem)
        self.dispersed = starting_points(problem, max(count, 64), init, rng)
        self._theta, self.rule = self.dispersed[:count], backend.step_rule(problem.dimension)
        self.draws: list[np.ndarray] = []
        self.statistics: list[np.ndarray] = []
        self._whiten_by(first_whitening(self.dispersed))

    def _whiten_by(self, whitening: Normal) -> None:
        self._whitening, self._z = whitening, whitening.to_white(self._theta)
        kernel_data = self._backend.kernel_data(self._problem, whitening)
        self._target = Target(*jax.device_put((self._problem, whitening, kernel_data)))

    def draw(self) -> float:
        mean = self._advance(1.0)
        self.draws.append(self._theta)
        self.statistics.append(self._statistics)
        return mean

    def _advance(self, beta: float) -> float:
        """Make one round of steps, and return the mean statistic of the full-length ones."""
        backend, count = self._backend, len(self._z)
        is_short = backend.varies_step & (self._rng.random(count) < _SHORT_SHARE)
        steps = self.rule.step * np.where(is_short, _SHORTEST ** self._rng.random(count), 1.0)
        target = self._target._replace(beta=float(beta))
        key = jax_key(self._rng)
        z, statistics = _one_round(backend.kernel, target, self._z, key, steps, backend.thinning)
        self._z, self._statistics = np.asarray(z), np.asarray(statistics)
        backend.count_round(self._statistics, target.kernel_data)
        if not np.abs(self._z).max() < _FARTHEST:
            raise backend.divergence()
        self._theta = self._whitening.from_white(self._z)
        return float(self._statistics[~is_short | is_short.all()].mean())

    def warm_up(self, betas: np.ndarray) -> None:
        windows = np.array_split(betas, min(_WINDOWS, len(betas)))
        for number, window in enumerate(tracked(windows, "warm-up"), start=1):
            visited = []
            for beta in window:
                self.rule.observe(self._advance(beta))
                visited.append(self._z)
            self.rule.settle()
            if number < len(windows) and len(visited) > 1:
                self._learn_from(np.stack(visited[len(visited) // 4 :]))

    def _learn_from(self, visited: np.ndarray) -> None:
        """`visited` holds whitened positions, of shape (rounds, chains, d)."""
        rounds, chains, dimension = visited.shape
        # With symmetries, the spread between chains is only that between copies of a mode.
        white = visited - visited.mean(axis=0 if self._problem.has_symmetries else (0, 1))
        if white.any():
            jumps = (np.diff(white, axis=0) ** 2).mean() / (white**2).mean()
            independent = chains * (1 + rounds * min(1.0, jumps / 4))
            mean = self._whitening.from_white(visited.mean(axis=(0, 1)))
            white = white.reshape(-1, dimension)
            self._whiten_by(corrected_whitening(self._whitening, mean, white, independent))


@partial(jax.jit, static_argnums=0)
def _one_round(
    build: _KernelBuilder, target: Target, z: Array, key: Array, steps: Array, count: int
) -> tuple[Array, Array]:
    def run_chain(z: Array, key: Array, step: Array) -> tuple[Array, Array]:
        kernel = build(target, step)

        def one_step(index: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
            state, statistic = kernel.step(jax.random.fold_in(key, index), carry[0])
            return state, carry[1] + statistic

        state, total = jax.lax.fori_loop(0, count, one_step, (kernel.init(z), 0.0))
        return state.position, total / count

    return jax.vmap(run_chain)(z, jax.random.split(key, len(z)), steps)


def metropolis_kernel(algorithm: Any) -> Kernel:
    """A blackjax algorithm whose statistic is its acceptance rate."""

    def step(key: Array, state: Any) -> tuple[Any, Array]:
        state, info = algorithm.step(key, state)
        return state, info.acceptance_rate

    return Kernel(algorithm.init, step)
