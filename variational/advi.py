"""`advi`: blackjax's mean-field and full-rank VI, which need nothing but a gradient.

Kucukelbir, Tran, Ranganath, Gelman and Blei (2017), Automatic differentiation variational
inference, JMLR 18.

blackjax's state holds the mean, the log diagonal of the covariance factor and, in the full-rank
family, the factor's cells below the diagonal. All are in whitened coordinates.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import jax
import numpy as np
import optax
from blackjax.vi import fullrank_vi, meanfield_vi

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

#: A round's steps, its first learning rate, and the factor by which each step lowers that.
_Schedule = tuple[int, float, float]


@dataclass(frozen=True)
class ADVI(bp.Backend):
    """blackjax's Gaussian VI, by Adam on a Monte Carlo estimate of the free energy.

    Parameters
    ----------
    covariance
        "auto" is full up to 256 dimensions.
    iterations
        Adam's steps. Effort multiplies them.
    samples
        The draws behind each step.
    learning_rate
        That of the first step.
    """

    requires = (bp.Continuous, extend.Differentiable)
    family = "VB"

    covariance: Literal["auto", "diagonal", "full"] = setting("auto")
    iterations: int = setting(5000)
    samples: int = setting(16)
    learning_rate: float = setting(0.05)

    def memory(self, problem: bp.Problem, effort: float) -> float:
        cells = problem.dimension**2 if self.covariance == "full" else 0
        return 8.0 * (1000 * problem.dimension + 12 * cells)

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Gaussian:
        rng, dimension = extend.random_stream(seed, "advi"), problem.dimension
        is_full_by_size = self.covariance == "auto" and dimension <= _LARGEST_DEFAULT_FULL
        is_full = self.covariance == "full" or is_full_by_size
        start = problem.starting_points(256, rng) if init is None else init.sample(256)
        # With a unit for each coordinate, one learning rate suits any prior.
        whitening = Normal.from_draws(start, diagonal=True)
        if problem.has_symmetries:  # between symmetric modes lies a saddle
            whitening = Normal(start[0], whitening.covariance_factor)
        state = _first_state(dimension, is_full, _FIRST_LOG_DEVIATION if init is None else 0.0)
        target = jax.device_put((problem, whitening))
        steps = scaled(self.iterations, effort)
        decay = _LAST_RATE ** (1 / max(1, steps - 1))
        rounds = np.array_split(self.learning_rate * decay ** np.arange(steps), min(steps, _ROUNDS))
        for rates in tracked(rounds, "rounds"):
            key = rng.integers(2**32, size=2, dtype=np.uint32)
            schedule = len(rates), float(rates[0]), decay
            earlier, state = state, _advance(target, state, key, schedule, self.samples)
        count_evaluations(gradient=steps * self.samples)

        fitted = _normal_of(state, whitening, is_full)
        if fitted is None or _has_blown_up(problem, start[:_PROBES], fitted.sample(_PROBES, rng)):
            raise Diverged(
                f"Adam diverged: learning_rate={self.learning_rate:g} is too high for this "
                "posterior, or the Gaussian reached θ where the density is zero or NaN."
            )
        drift = abs(_position(state) - _position(earlier)).max() / rounds[-1].sum()
        is_drifting = drift > max(_LARGEST_DRIFT, 6 / np.sqrt(len(rounds[-1])))
        alarms = [f"still improving after {steps} iterations"] if is_drifting else []
        return bp.Gaussian.from_normal(problem, fitted, alarms=alarms, diagnostics={"steps": steps})


def _optimiser(rate: Array, dimension: int) -> Any:
    """Adam, slowed on the off-diagonal cells of the covariance factor.

    It moves every cell by about the rate. At full pace the d cells of a row swamp its diagonal,
    and the run diverges from about 60 dimensions.
    """

    def slowed(moves: tuple[Array, Array], _: Any) -> tuple[Array, Array]:
        return moves[0], moves[1].at[dimension:].multiply(dimension**-0.5 / 4)

    return optax.chain(optax.adam(rate), optax.stateless(slowed))


def _first_state(dimension: int, is_full: bool, log_deviation: float) -> Any:
    cells = np.zeros(dimension * (dimension + 1) // 2 if is_full else dimension)
    cells[:dimension] = log_deviation
    parameters = np.zeros(dimension), cells
    kind = fullrank_vi.FRVIState if is_full else meanfield_vi.MFVIState
    return jax.device_put(kind(*parameters, _optimiser(1.0, dimension).init(parameters)))


def _position(state: Any) -> np.ndarray:
    """The mean and the log diagonal."""
    mean, cells = map(np.asarray, state[:2])
    return np.concatenate([mean, cells[: len(mean)]])


def _normal_of(state: Any, whitening: Normal, is_full: bool) -> Normal | None:
    """The law of θ, or None if it is beyond the finite numbers."""
    mean, cells = map(np.asarray, state[:2])
    log_diagonal, below = np.split(cells, [len(mean)])
    is_finite = np.isfinite(mean).all() and np.isfinite(below).all()
    if not (is_finite and abs(log_diagonal).max() <= _LARGEST_LOG_DEVIATION):
        return None
    factor = whitening.covariance_factor * np.exp(log_diagonal)
    if is_full:
        factor = np.diag(factor)
        rows, columns = np.tril_indices(len(mean), -1)
        factor[rows, columns] = whitening.covariance_factor[rows] * below
    return Normal(whitening.from_white(mean), factor)


def _has_blown_up(problem: bp.Problem, start: np.ndarray, draws: np.ndarray) -> bool:
    """True if most draws have run away, or any is impossible."""
    with np.errstate(all="ignore"):
        is_impossible = np.isneginf(np.asarray(problem.log_posterior(draws)))
    return bool(extend.runaways(problem, start, draws).mean() > 0.5 or is_impossible.any())


@partial(jax.jit, static_argnames="samples")
def _advance(
    target: tuple[bp.Problem, Normal], state: Any, key: Array, schedule: _Schedule, samples: int
) -> Any:
    (problem, whitening), (steps, rate, decay) = target, schedule
    family = fullrank_vi if isinstance(state, fullrank_vi.FRVIState) else meanfield_vi

    def log_density(z: Array) -> Array:
        return problem.log_posterior(whitening.from_white(z[None]))[0]

    def step(index: Array, state: Any) -> Any:
        optimiser = _optimiser(rate * decay**index, problem.dimension)
        step_key = jax.random.fold_in(key, index)
        return family.step(step_key, state, log_density, optimiser, samples)[0]

    return jax.lax.fori_loop(0, steps, step, state)
