"""The path of a small or well observed matrix under the squared loss."""

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln

import bench_pacvb as bp
from bench_pacvb.extend import (
    Diverged,
    FactorPrior,
    SquaredEntries,
    count_evaluations,
    item_streams,
    spread,
)

from ..tempering.population import Population
from ..tempering.rising import Betas, RisingPath
from .collapsed_sweeps import Matrix, Rungs, Side, sweep

_SWEEPS = 16
# The sweeps hold the matrix whole.
_MOST_CELLS, _MOST_CELLS_PER_ENTRY = 1_000_000, 20
# Of λ·risk at the start. Beyond, a Cholesky factor may have too few digits.
_LARGEST_ENERGY = 1e10
# A free γ's law gains the shape (vectors/2)·(1 − β)/(β + this), since the sweeps mix faster while γ
# is held.
_LOOSENESS = 0.05
# Over about this last stretch of β, that shape falls as the cube of 1 − β instead. An idle column,
# whose γ falls by orders of magnitude at the very end, then has room to do so.
_RELEASE = 0.2
# The factors do not fit all of the values, so γ is held at this share of their scale.
_HELD_SHARE = 0.8


def suits_collapsed_path(problem: bp.Problem) -> bool:
    if not (problem.offers(SquaredEntries) and isinstance(problem.prior, FactorPrior)):
        return False
    prior = problem.prior
    if prior.shape[0] * prior.shape[1] > min(_MOST_CELLS, _MOST_CELLS_PER_ENTRY * problem.size):
        return False
    free = max(prior.scale, _variance_of_the_data(problem))
    variances = np.where(prior.is_fixed, prior.fixed_variance, free)
    # As deviations, whose squares could overflow.
    of_scores = max(
        variances[0], variances[prior.rank :].sum() ** 0.5, _variance_of_the_data(problem)
    )
    return bool(problem.lam**0.5 * of_scores <= _LARGEST_ENERGY**0.5)


def _variance_of_the_data(problem: bp.Problem) -> float:
    """The γ at which scores are as large as the values."""
    values = problem.capability(SquaredEntries).entry_table().values
    return float(np.sqrt(np.mean(values**2) / problem.prior.rank)) or 1.0


class CollapsedPath(RisingPath):
    """β multiplies λ. A free γ starts out held near the data's scale, and is let go as β rises.

    Under its own prior, a column stays shrunk long after the data call for it and then jumps, which
    costs tens of nats. No copy of the symmetric modes is favoured. The sweep has no settings.

    Each rung's law of γ is normalised and fixed before the run, the last is the prior's, and every
    move leaves its rung's target invariant. So the hold changes the variance of Ẑ and not its mean.
    """

    def __init__(self, problem: bp.Problem) -> None:
        self._problem, self._prior = problem, problem.prior
        prior: FactorPrior = problem.prior
        indices, values = problem.capability(SquaredEntries).entry_table()
        counts, totals = np.zeros(prior.shape), np.zeros(prior.shape)
        np.add.at(counts, tuple(indices.T), 1.0)
        np.add.at(totals, tuple(indices.T), values)
        sides = [Side(counts.T.copy(), totals.T.copy()), Side(counts, totals)]
        self._order = slice(None, None, 1 if prior.shape[0] <= prior.shape[1] else -1)
        precisions = np.where(prior.is_fixed, 1 / prior.fixed_variance, 0.0)
        small, large = sides[self._order]
        self._matrix = Matrix(small, large, prior.rank, float(values @ values), precisions)
        self._held_variance = _HELD_SHARE * _variance_of_the_data(problem)
        self.nanoseconds = _SWEEPS * (
            700
            + 2 * prior.dimension * (4 + prior.width)
            + 0.06 * counts.size * (prior.width + 2) ** 2
        )

    def _rungs(self, betas: np.ndarray) -> Rungs:
        prior = self._prior
        release = (1 - betas) / (1 - betas + _RELEASE * betas)
        hold = prior.vectors / 2 * (1 - betas) / (betas + _LOOSENESS) * release**2
        shapes, rates = prior.variance_shape + hold, prior.scale + hold * self._held_variance
        weights = 2 * betas * self._problem.lam / self._problem.size
        return Rungs(weights, shapes, rates, shapes * np.log(rates) - gammaln(shapes))

    def start(self, count: int, rng: Generator) -> Population:
        prior, rung = self._prior, self._rungs(np.zeros(1))
        variances = rung.rates / rng.gamma(rung.shapes, size=(count, 1, prior.width))
        deviations = np.sqrt(np.where(prior.is_fixed, prior.fixed_variance, variances))
        vectors = deviations * rng.standard_normal((count, prior.vectors, prior.width))
        return self.finish(vectors.reshape(count, -1), rng)

    def finish(self, theta: np.ndarray, rng: Generator) -> Population:
        """The potentials only size the pilot's first step, so the sweeps leave them as they are."""
        return Population(theta, self._problem.lam * self._problem.risk(theta))

    def tune(self, population: Population, beta: float, rng: Generator) -> None:
        return None

    def swept(
        self, population: Population, kernel: None, betas: Betas, rng: Generator
    ) -> tuple[np.ndarray, float]:
        prior, count = self._prior, len(population.theta)
        rungs = self._rungs(np.linspace(*betas, _SWEEPS + 1))
        streams = item_streams(rng, population.theta.size).reshape(count, -1)
        both = [block.swapaxes(0, 1).copy() for block in prior.blocks(population.theta)]
        small, large = both[self._order]
        parts = spread(
            lambda part: sweep(self._matrix, rungs, small[part], large[part], streams[part]),
            count,
            self.nanoseconds,
        )
        count_evaluations(gradient=2 * _SWEEPS * count)
        log_factors = np.concatenate(parts)
        if not np.isfinite(log_factors).all():
            raise Diverged("SMC's particles left the finite numbers.")
        population.theta = prior.joined([block.swapaxes(0, 1) for block in both])
        return log_factors, 1.0
