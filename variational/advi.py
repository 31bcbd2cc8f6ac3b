"""`advi`: blackjax's mean-field and full-rank VI, which need nothing but a gradient.

Kucukelbir, Tran, Ranganath, Gelman and Blei (2017), Automatic differentiation variational
inference, JMLR 18.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
from blackjax.vi import fullrank_vi, meanfield_vi

import bench_pacvb as bp
from bench_pacvb._support import checks
from bench_pacvb._support.numerics import Array, jax_key, random_stream
from bench_pacvb._support.progress import tracked
from bench_pacvb.core.capabilities import Differentiable
from bench_pacvb.core.errors import Diverged
from bench_pacvb.core.settings import scaled
from bench_pacvb.distributions.normal import Normal
from bench_pacvb.posteriors.alarms import has_blown_up
from bench_pacvb.posteriors.base import Posterior
from bench_pacvb.posteriors.guards import refuse_nan_under_prior

_LARGEST_DEFAULT_FULL = 256
# Each is one compiled call, and the last one is watched for drift.
_ROUNDS = 5
# The learning rate falls geometrically, to this share of its first value.
_LAST_RATE = 0.003
# blackjax's own start for the mean-field family, which also suits the full one.
_FIRST_LOG_DEVIATION = -2.0
# Of the way that Adam could have gone in that round. At an optimum its steps cancel.
_LARGEST_DRIFT = 0.2
# Beyond this, a variance leaves the range of float64.
_LARGEST_LOG_DEVIATION = 350
_PROBES = 16


@dataclass(frozen=True)
class ADVI(bp.Backend):
    """blackjax's Gaussian VI, by Adam on a Monte Carlo free energy with `samples` draws a step.

    `covariance` is "diagonal" or "full"; "auto" is full up to 256 dimensions.
    """

    requires = (bp.Continuous, Differentiable)
    family = "VB"

    covariance: str = "auto"
    iterations: int = 5000
    samples: int = 16
    learning_rate: float = 0.05

    def __post_init__(self) -> None:
        checks.known_name("covariance", self.covariance, ["auto", "diagonal", "full"])
        checks.whole_number("iterations", self.iterations)
        checks.whole_number("samples", self.samples)
        checks.positive_number("learning_rate", self.learning_rate)

    def memory(self, problem: Any, effort: float) -> float:
        return (
            8.0 * problem.dimension * (1000 + 12 * problem.dimension * (self.covariance == "full"))
        )

    def fit(
        self, problem: Any, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Gaussian:
        refuse_nan_under_prior(problem, in_gradient=True)
        rng, dimension = random_stream(seed, "advi"), problem.dimension
        by_size = self.covariance == "auto" and dimension <= _LARGEST_DEFAULT_FULL
        is_full = self.covariance == "full" or by_size
        start = problem.starting_points(256, rng) if init is None else init.sample(256)
        frame = _frame(problem, start)
        state = _first_state(dimension, is_full, _FIRST_LOG_DEVIATION if init is None else 0.0)
        target = jax.device_put((problem, frame))
        steps = scaled(self.iterations, effort)
        decay = _LAST_RATE ** (1 / max(1, steps - 1))
        rounds = np.array_split(self.learning_rate * decay ** np.arange(steps), min(steps, _ROUNDS))
        for rates in tracked(rounds, "rounds"):
            settings = len(rates), float(rates[0]), decay, self.samples, is_full
            earlier, state = state, _advance(*target, state, jax_key(rng), *settings)
        if not all(np.isfinite(np.asarray(part)).all() for part in state[:2]):
            raise self._divergence()
        drift = abs(_position(state) - _position(earlier)).max() / rounds[-1].sum()
        is_drifting = bool(drift > max(_LARGEST_DRIFT, 6 / np.sqrt(len(rounds[-1]))))
        mean, spread = np.asarray(state[0]), np.asarray(state[1])
        if abs(spread[:dimension]).max() > _LARGEST_LOG_DEVIATION:
            raise self._divergence()
        root = frame.covariance_factor * np.exp(spread[:dimension])
        if is_full:
            root = np.diag(root)
            rows, cols = np.tril_indices(dimension, -1)
            root[rows, cols] = frame.covariance_factor[rows] * spread[dimension:]
        fitted = Normal(frame.from_white(mean), root)
        if has_blown_up(problem, start[:_PROBES], fitted.sample(_PROBES, rng)).mean() > 0.5:
            raise self._divergence()
        return bp.Gaussian.from_normal(
            problem,
            fitted,
            alarms=[f"still improving after {steps} iterations"] * is_drifting,
            diagnostics={"steps": steps},
        )

    def _divergence(self) -> Diverged:
        return Diverged(
            f"Adam diverged: learning_rate={self.learning_rate:g} is too high for this posterior, "
            "or the Gaussian reached θ where the density is zero or NaN."
        )


def _frame(problem: Any, draws: np.ndarray) -> Normal:
    """The start and a unit for each coordinate, so that one learning rate suits any prior."""
    frame = Normal.from_draws(draws, diagonal=True)
    # Between symmetric modes lies a saddle.
    return Normal(draws[0], frame.covariance_factor) if problem.has_symmetries else frame


def _optimiser(rate: Array, dimension: int) -> Any:
    """Adam, slowed on the off-diagonal cells of a Cholesky factor.

    It moves every cell by about the rate. At full pace the d cells of a row swamp its diagonal,
    and the run diverges from about 60 dimensions.
    """

    def slowed(moves: tuple[Array, Array], _: Any) -> tuple[Array, Array]:
        return moves[0], moves[1].at[dimension:].multiply(dimension**-0.5 / 4)

    return optax.chain(optax.adam(rate), optax.stateless(slowed))


def _first_state(dimension: int, is_full: bool, log_deviation: float) -> Any:
    spread = np.zeros(dimension * (dimension + 1) // 2 if is_full else dimension)
    spread[:dimension] = log_deviation
    parameters = np.zeros(dimension), spread
    kind = fullrank_vi.FRVIState if is_full else meanfield_vi.MFVIState
    return jax.device_put(kind(*parameters, _optimiser(1.0, dimension).init(parameters)))


def _position(state: Any) -> np.ndarray:
    """The mean and the log diagonal."""
    mean, spread = map(np.asarray, state[:2])
    return np.concatenate([mean, spread[: len(mean)]])


@partial(jax.jit, static_argnames=("samples", "is_full"))
def _advance(
    problem: Any,
    frame: Normal,
    state: Any,
    key: Array,
    steps: int,
    rate: float,
    decay: float,
    samples: int,
    is_full: bool,
) -> Any:
    family = fullrank_vi if is_full else meanfield_vi

    def log_density(z: Array) -> Array:
        return problem.log_posterior(frame.from_white(z[None]))[0]

    def step(index: Array, state: Any) -> Any:
        optimiser = _optimiser(rate * decay**index, problem.dimension)
        step_key = jax.random.fold_in(key, index)
        return family.step(step_key, state, log_density, optimiser, samples)[0]

    return jax.lax.fori_loop(0, steps, step, state)
