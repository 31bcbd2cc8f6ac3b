"""The loop that the self-tuning chain backends share. Each supplies a kernel and a step rule.

Chains advance together in rounds of a few steps, in whitened coordinates. The warm-up raises λ,
tunes the step after each round and learns the whitening after each window. Then all is fixed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol

import jax
import numpy as np
from blackjax.adaptation.step_size import dual_averaging_adaptation

import bench_pacvb as bp
from bench_pacvb._support import checks
from bench_pacvb._support.numerics import Array, jax_key, random_stream, serial_blas
from bench_pacvb._support.progress import tracked
from bench_pacvb.core.capabilities import Differentiable
from bench_pacvb.core.errors import Diverged
from bench_pacvb.core.settings import scaled
from bench_pacvb.distributions.normal import Normal
from bench_pacvb.posteriors.base import Posterior
from bench_pacvb.posteriors.guards import refuse_nan_under_prior

from .preconditioning import LARGEST_FULL_FRAME, corrected_frame, first_frame
from .warm_up import starting_points, warm_up_temperatures

_WINDOWS = 8
_SHORT_SHARE = 0.2
_SHORTEST = 0.02
_FARTHEST = 1e30


class Target(NamedTuple):
    """The posterior at β·λ, over z with θ = frame.from_white(z). `aid` is the kernel's own."""

    problem: Any
    frame: Normal
    aid: Any
    beta: Array

    def log_prior(self, z: Array) -> Array:
        return self.problem.log_prior(self.frame.from_white(z))

    def risk(self, z: Array) -> Array:
        return self.problem.risk(self.frame.from_white(z[None]))[0]

    def log_density(self, z: Array) -> Array:
        return self.problem.log_posterior(self.frame.from_white(z[None]), self.beta)[0]


class Kernel(NamedTuple):
    """`step(key, state)` gives the next state, which has a `position`, and a signal to tune by."""

    init: Callable[[Array], Any]
    step: Callable[[Array, Any], tuple[Any, Array]]


class StepRule(Protocol):
    step: float

    def observe(self, signal: float) -> None: ...

    def settle(self) -> None:
        """A window has ended: take the step that it has found."""


_restart, _update, _averaged = dual_averaging_adaptation(0.0, gamma=0.2)
_update = jax.jit(_update)


class AcceptanceRule:
    """blackjax's dual averaging toward an acceptance rate."""

    def __init__(self, step: float, target: float) -> None:
        self.step = step
        self._target = target
        self._state = self._fresh_state()

    def _fresh_state(self) -> Any:
        state = jax.tree.map(np.float64, _restart(self.step))
        # blackjax leans toward ten times the step, which suits a first guess but not a restart.
        return state._replace(mu=state.log_step_size, log_step_size_avg=state.log_step_size)

    def observe(self, signal: float) -> None:
        self._state = _update(self._state, signal - self._target)
        self.step = float(np.exp(self._state.log_step_size))

    def settle(self) -> None:
        self.step = float(np.exp(self._state.log_step_size_avg))
        self._state = self._fresh_state()


@dataclass(frozen=True)
class TunedChains(bp.Backend):
    """Each chain makes `thinning` steps for each of its `warm_up` rounds and each of its `draws`.

    By default there are 16 `chains` to learn a full preconditioner, or 4 for a diagonal one.
    """

    #: The diagnostic that the kernel's signal is reported as.
    signal: ClassVar[str] = "acceptance"
    #: Whether some rounds take short steps. A zero-one posterior is a cone, and a chain that has
    #: strayed near its tip would reject every step of the usual length.
    varies_step: ClassVar[bool] = True

    chains: int | None = None
    warm_up: int = 320
    draws: int = 400
    thinning: int = 12

    def __post_init__(self) -> None:
        if self.chains is not None:
            checks.whole_number("chains", self.chains)
        for name in ("warm_up", "draws", "thinning"):
            checks.whole_number(name, getattr(self, name))

    @staticmethod
    def kernel(target: Target, step: Array) -> Kernel:
        """One chain's kernel, built under a trace."""
        raise NotImplementedError

    def step_rule(self, dimension: int) -> StepRule:
        raise NotImplementedError

    def aid(self, problem: Any, frame: Normal) -> Any:
        return None

    def divergence(self) -> Diverged:
        """The error for a chain that has run away."""
        return Diverged("A chain diverged. Is the prior proper, and the risk bounded below?")

    def review(
        self, problem: Any, start: np.ndarray, end: np.ndarray, signals: np.ndarray
    ) -> list[str]:
        """The kernel's own alarms, from the first and last θ and the signals (draws, chains)."""
        return []

    def memory(self, problem: Any, effort: float) -> float:
        """The draws, in three copies."""
        chains = self.chains or (4 if problem.dimension > LARGEST_FULL_FRAME else 16)
        return 8.0 * 3 * chains * scaled(self.draws, effort) * problem.dimension

    def fit(
        self, problem: Any, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Chains:
        if Differentiable in self.requires:
            refuse_nan_under_prior(problem, in_gradient=True)
        with serial_blas():
            run = _Run(self, problem, init, random_stream(seed, type(self).__name__))
            run.warm_up(warm_up_temperatures(problem, scaled(self.warm_up, effort), init))
            draws, means, signals = [], [], []
            for _ in tracked(range(scaled(self.draws, effort)), "draws"):
                means.append(run.advance(1.0))
                signals.append(run.signals)
                draws.append(run.theta)
        return bp.Chains(
            problem,
            np.stack(draws, axis=1),
            alarms=self.review(problem, run.spread, run.theta, np.stack(signals)),
            diagnostics={self.signal: float(np.mean(means)), "step": run.rule.step},
        )


class _Run:
    def __init__(
        self, backend: TunedChains, problem: Any, init: Posterior | None, rng: np.random.Generator
    ) -> None:
        self._backend, self._problem, self._rng = backend, problem, rng
        self.spread = starting_points(problem, max(backend.chains or 0, 64), init, rng)
        frame = first_frame(self.spread)
        self.theta = self.spread[: backend.chains or (4 if frame.is_diagonal else 16)]
        self.rule = backend.step_rule(problem.dimension)
        self._whiten_by(frame)

    def _whiten_by(self, frame: Normal) -> None:
        self._frame = frame
        self._z = frame.to_white(self.theta)
        aid = self._backend.aid(self._problem, frame)
        self._on_device = jax.device_put((self._problem, frame, aid))

    def advance(self, beta: float) -> float:
        """Make one round of steps, and return the mean signal of the full-length ones."""
        backend, count = self._backend, len(self._z)
        short = backend.varies_step & (self._rng.random(count) < _SHORT_SHARE)
        steps = self.rule.step * np.where(short, _SHORTEST ** self._rng.random(count), 1.0)
        target = Target(*self._on_device, float(beta))  # type: ignore[call-arg]
        z, signals = _advance(
            backend.kernel, target, self._z, jax_key(self._rng), steps, backend.thinning
        )
        self._z, self.signals = np.asarray(z), np.asarray(signals)
        if not np.abs(self._z).max() < _FARTHEST:
            raise backend.divergence()
        self.theta = self._frame.from_white(self._z)
        return float(self.signals[~short | short.all()].mean())

    def warm_up(self, betas: np.ndarray) -> None:
        windows = np.array_split(betas, min(_WINDOWS, len(betas)))
        for number, window in enumerate(tracked(windows, "warm-up"), start=1):
            visited = []
            for beta in window:
                self.rule.observe(self.advance(beta))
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
            mean = self._frame.from_white(visited.mean(axis=(0, 1)))
            white = white.reshape(-1, dimension)
            self._whiten_by(corrected_frame(self._frame, mean, white, independent))


@partial(jax.jit, static_argnums=0)
def _advance(
    build: Callable[[Target, Array], Kernel],
    target: Target,
    z: Array,
    key: Array,
    steps: Array,
    count: int,
) -> tuple[Array, Array]:
    def run_chain(z: Array, key: Array, step: Array) -> tuple[Array, Array]:
        kernel = build(target, step)

        def one_step(index: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
            state, signal = kernel.step(jax.random.fold_in(key, index), carry[0])
            return state, carry[1] + signal

        state, total = jax.lax.fori_loop(0, count, one_step, (kernel.init(z), 0.0))
        return state.position, total / count

    return jax.vmap(run_chain)(z, jax.random.split(key, len(z)), steps)


def metropolis_kernel(algorithm: Any) -> Kernel:
    """A blackjax algorithm whose signal is its acceptance rate."""

    def step(key: Array, state: Any) -> tuple[Any, Array]:
        state, info = algorithm.step(key, state)
        return state, info.acceptance_rate

    return Kernel(algorithm.init, step)
