"""`mala`: blackjax's Metropolis-adjusted Langevin algorithm, preconditioned in the warm-up.

Roberts and Tweedie (1996), Bernoulli 2. The drift follows the problem's steering gradient, and
the accept step uses the exact density, so the chain is exact even where the risk is flat.
"""

from dataclasses import dataclass
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import numpy as np

import bench_pacvb as bp
from bench_pacvb import checks
from bench_pacvb.backend import scaled
from bench_pacvb.numerics import Array, random_stream, serial_blas
from bench_pacvb.posteriors.base import Posterior
from bench_pacvb.problems.capabilities import Steerable, Steering
from bench_pacvb.problems.normal import Normal, moment_matched
from bench_pacvb.progress import tracked

from .warm_up import starting_points, warm_up_temperatures

_TARGET_ACCEPTANCE = 0.4
_WIDTH_PER_STEP = 1.5
_LONGEST_DRIFT = 1.0
_SHORT_SHARE = 0.2
_SHORTEST = 0.02
_WINDOWS = 8
_LARGEST_DENSE_PRECONDITIONER = 256


@dataclass(frozen=True)
class MALA(bp.Backend):
    """Langevin proposals with an exact accept step.

    Each chain makes `thinning` steps for each of its `warm_up` rounds and each of its `draws`.
    By default there are 16 `chains` to learn a full preconditioner, or 4 for a diagonal one.
    """

    requires = (bp.Continuous, Steerable)
    family = "Langevin"

    chains: int | None = None
    warm_up: int = 320
    draws: int = 400
    thinning: int = 12

    def __post_init__(self) -> None:
        if self.chains is not None:
            checks.whole_number("chains", self.chains)
        for name in ("warm_up", "draws", "thinning"):
            checks.whole_number(name, getattr(self, name))

    def fit(
        self, problem: Any, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Chains:
        rng = random_stream(seed, "mala")
        dense = problem.dimension <= _LARGEST_DENSE_PRECONDITIONER
        count = self.chains or (16 if dense else 4)
        with serial_blas():
            spread = starting_points(problem, max(count, 64), init, rng)
            chains = _Chains(problem, spread[:count], dense, self.thinning, rng)
            chains.precondition(moment_matched(spread, diagonal=True))
            chains.warm_up(warm_up_temperatures(problem, scaled(self.warm_up, effort), init))
            draws, acceptances = [], []
            for _ in tracked(range(scaled(self.draws, effort)), "draws"):
                acceptances.append(chains.advance(1.0))
                draws.append(chains.theta)
        diagnostics = {"acceptance": float(np.mean(acceptances)), "step": chains.step}
        return bp.Chains(problem, np.stack(draws, axis=1), diagnostics=diagnostics)


class _Chains:
    """The chains' state. `step` is the proposal's deviation in preconditioned coordinates."""

    def __init__(
        self, problem: Any, theta: np.ndarray, dense: bool, thinning: int, rng: np.random.Generator
    ) -> None:
        self.theta = theta
        self.step = 0.5 / problem.dimension ** (1 / 6)
        self._problem = problem
        self._dense = dense
        self._thinning = thinning
        self._rng = rng

    def precondition(self, frame: Normal) -> None:
        if self._dense and frame.is_diagonal:  # one shape, so one compilation
            frame = Normal(frame.mean, np.diag(frame.root))
        self._frame = frame
        self._z = frame.to_white(self.theta)
        self._target = jax.device_put((self._problem, frame, self._problem.steering(frame)))

    def advance(self, beta: float) -> float:
        """Make one round of steps, and return the acceptance rate of the full-length ones."""
        key = self._rng.integers(2**32, size=2, dtype=np.uint32)
        # Some rounds take short steps. The zero-one posterior is a cone, and a chain that has
        # strayed near its tip would reject every step of the usual length.
        count = len(self._z)
        short = self._rng.random(count) < _SHORT_SHARE
        steps = self.step * np.where(short, _SHORTEST ** self._rng.random(count), 1.0)
        z, acceptance = _advance(*self._target, self._z, key, float(beta), steps, self._thinning)
        self._z = np.asarray(z)
        self.theta = self._frame.from_white(self._z)
        return float(np.asarray(acceptance)[~short | short.all()].mean())

    def warm_up(self, betas: np.ndarray) -> None:
        """Tune the step throughout, and the preconditioner after each window but the last."""
        windows = np.array_split(betas, min(_WINDOWS, len(betas)))
        for number, window in enumerate(tracked(windows, "warm-up"), start=1):
            visited = []
            for count, beta in enumerate(window, start=1):
                gain = 2 / np.sqrt(count)
                self.step *= float(np.exp(gain * (self.advance(beta) - _TARGET_ACCEPTANCE)))
                visited.append(self.theta)
            if number < len(windows):
                self._learn_from(np.stack(visited[len(visited) // 4 :]))

    def _learn_from(self, visited: np.ndarray) -> None:
        """Correct the preconditioner by draws (rounds, chains, d), as far as they can be trusted.

        Correlated draws span too few directions. Taken at face value they would shrink the
        others, and the chains would never explore those again.
        """
        rounds, chains, dimension = visited.shape
        # With symmetries, the spread between chains is only that between copies of a mode.
        axis = 0 if self._problem.has_symmetries else (0, 1)
        centred = visited - visited.mean(axis=axis)
        white = self._frame.to_white(self._frame.mean + centred.reshape(-1, dimension))
        variances = (white**2).mean(axis=0)
        if rounds < 2 or not variances.all():
            return
        jumps = (np.diff(white.reshape(visited.shape), axis=0) ** 2).mean() / variances.mean()
        independent = chains * (1 + rounds * min(1.0, jumps / 4))
        if self._dense:
            trust = independent / (independent + dimension)
            covariance = trust * white.T @ white / len(white)
            covariance += (1 - trust) * np.median(variances) * np.eye(dimension)
            root = self._frame.root @ np.linalg.cholesky(covariance)
        else:
            root = self._frame.root * np.sqrt(variances)
        self.precondition(Normal(self.theta.mean(axis=0), root))


@jax.jit
def _advance(
    problem: Any,
    frame: Normal,
    steering: Steering,
    z: Array,
    key: Array,
    beta: float,
    steps: Array,
    count: int,
) -> tuple[Array, Array]:
    def run_chain(z: Array, key: Array, step: Array) -> tuple[Array, Array]:
        def log_density(z: Array) -> Array:
            """The exact value, with the steering gradient in place of the risk's own."""
            fixed = jax.lax.stop_gradient(z)[None]
            slope = steering.gradient(fixed, _WIDTH_PER_STEP * step)[0]
            # A drift much longer than the noise overshoots, and is rejected for ever.
            drift = beta * problem.lam * jnp.linalg.norm(slope) * step**2 / 2
            slope /= jnp.maximum(1, drift / (_LONGEST_DRIFT * step * np.sqrt(len(z))))
            risk = problem.risk(frame.from_white(fixed))[0] + slope @ (z - fixed[0])
            return problem.log_prior(frame.from_white(z)) - beta * problem.lam * risk

        kernel = blackjax.mala(log_density, step_size=step**2 / 2)

        def one_step(index: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
            state, info = kernel.step(jax.random.fold_in(key, index), carry[0])
            return state, carry[1] + info.acceptance_rate

        state, accepted = jax.lax.fori_loop(0, count, one_step, (kernel.init(z), 0.0))
        return state.position, accepted / count

    return jax.vmap(run_chain)(z, jax.random.split(key, len(z)), steps)
