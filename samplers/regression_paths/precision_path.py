"""The path of least squares under the sparse prior: over the precisions of the coefficients.

That prior is a mixture of normals, and given their precisions Z has a closed form. The start gives
each precision about its own posterior, so that only their dependence is left to anneal.
"""

import math

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

import bench_pacvb as bp
from bench_pacvb.extend import (
    Posterior,
    SparsePrior,
    SummedSquares,
    count_evaluations,
    item_streams,
    spread,
    tracked,
)

from ..tempering.annealing import KNOT_SPACING, Knot
from ..tempering.plans import Plan
from ..tempering.population import Population
from ..tempering.request import Request
from ..tempering.rising import Betas, RisingPath
from ..tempering.rising_plan import rising_plan
from .normal_copula import NormalCopula
from .precision_sweeps import Squares, Start, at_levels, complete, sweep

# A move costs the cube of the dimension.
_LARGEST_DIMENSION = 400
# Of the data for a coefficient, in units of the prior's. Beyond, a Gram matrix has too few digits.
_LARGEST_PRECISION = 1e8
# The grid of log precisions.
_SPACING, _HIGHEST, _LOWEST, _BELOW_THE_FIT = 0.4, 4.4, -20.0, 7.0
_ROUNDS, _DRAWS_A_ROUND = 5, 16
# Up to this variance of the start's log weights, more particles do better than any moves.
_VARIANCE_WITHOUT_MOVES, _PROBES = 1.0, 96
_WORK_WITHOUT_MOVES, _FEWEST_WITHOUT_MOVES, _MOST_WITHOUT_MOVES = 3e8, 512, 8192


def suits_precision_path(problem: bp.Problem) -> bool:
    is_small = problem.dimension <= _LARGEST_DIMENSION
    if not (is_small and type(problem.prior) is SparsePrior and problem.offers(SummedSquares)):
        return False
    return bool(_squares(problem).gram.max() <= _LARGEST_PRECISION)


def precision_memory(run: Request) -> float:
    particles = run.scaled(run.particles or _MOST_WITHOUT_MOVES * max(math.sqrt(run.effort), 1))
    return 8.0 * (8 * particles + 30 * run.problem.dimension) * run.problem.dimension


def precision_plan(run: Request, fit: Posterior | None, rng: Generator) -> Plan:
    assert fit is not None
    path = PrecisionPath(run.problem, fit, rng)
    variance = float(path.start(_PROBES, rng).potentials.var())
    if variance > _VARIANCE_WITHOUT_MOVES or run.is_both_ways or run.stages:
        return rising_plan(path, run, rng)
    path.couple(rng)
    variance = float(path.start(_PROBES, rng).potentials.var())
    particles = np.clip(
        _WORK_WITHOUT_MOVES / path.nanoseconds_of_weight, _FEWEST_WITHOUT_MOVES, _MOST_WITHOUT_MOVES
    )
    knot, share = Knot(1.0, False, variance / KNOT_SPACING**2), math.sqrt(run.effort)
    return Plan(path, [knot], float(particles) * share, 1 / share)


class PrecisionPath(RisingPath):
    """A kernel is whether to move. Until β = 1, a particle is its log precisions, then θ/τ."""

    def __init__(self, problem: bp.Problem, fit: Posterior, rng: Generator) -> None:
        self._tau, self._dimension = problem.prior.tau, problem.dimension
        self._squares = _squares(problem)
        self._copula: NormalCopula | None = None
        self.nanoseconds_of_weight = 100 * self._dimension + self._dimension**3 / 60
        self.nanoseconds = 9 * self.nanoseconds_of_weight
        x = self._log_precisions(fit.as_normal().sample(_DRAWS_A_ROUND, rng), rng)
        grid = np.arange(_HIGHEST, min(x.min() - _BELOW_THE_FIT, _LOWEST), -_SPACING)[::-1]
        rounds, cost = [], self.nanoseconds
        for number in tracked(range(_ROUNDS), "fitting the start"):
            sums = spread(lambda part: _conditionals(self._squares, x[part], grid), len(x), cost)
            rounds.append(np.sum(sums, axis=0))
            self._start = _piecewise(grid, np.sum(rounds[(number + 1) // 3 :], axis=0))
            x[:] = at_levels(self._start, rng.random(x.shape))
        count_evaluations(gradient=_ROUNDS * _DRAWS_A_ROUND)

    def _log_precisions(self, theta: np.ndarray, rng: Generator) -> np.ndarray:
        """A draw of them given θ."""
        return np.log(rng.gamma(2.0, 2 / (1 + (theta / self._tau) ** 2)))

    def start(self, count: int, rng: Generator) -> Population:
        if self._copula is None:
            levels, log_densities = rng.random((count, self._dimension)), np.zeros(count)
        else:
            levels, log_densities = self._copula.draw(count, rng)
        x = spread(lambda part: at_levels(self._start, levels[part]), count, 80 * self._dimension)
        particles, potentials = self._completed(np.concatenate(x), rng)
        return Population(particles, potentials + log_densities)

    def couple(self, rng: Generator) -> None:
        """Give the start the posterior's correlations. No move may follow: they assume none."""
        scores = rng.standard_normal((_PROBES, self._dimension))
        x = at_levels(self._start, ndtr(scores))
        slopes = ((x - x.mean(axis=0)) * scores).sum(axis=0) / (scores**2).sum(axis=0)
        couplings = _mean_cross_derivatives(self._squares, x[:_DRAWS_A_ROUND])
        self._copula = NormalCopula(couplings * np.outer(slopes, slopes))
        count_evaluations(gradient=_DRAWS_A_ROUND)

    def finish(self, theta: np.ndarray, rng: Generator) -> Population:
        return Population(*self._completed(self._log_precisions(theta, rng), rng))

    def _completed(self, x: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """The particles with these log precisions, and their potentials."""
        u, streams = np.empty(x.shape), item_streams(rng, len(x))
        potentials = spread(
            lambda part: complete(self._squares, self._start, x[part], u[part], streams[part]),
            len(x),
            self.nanoseconds_of_weight,
        )
        count_evaluations(gradient=len(x))
        return np.hstack([x, u]), np.concatenate(potentials)

    def tune(self, population: Population, beta: float, rng: Generator) -> bool:
        return True

    def swept(
        self, population: Population, kernel: bool, betas: Betas, rng: Generator
    ) -> tuple[np.ndarray, float]:
        potentials = population.potentials
        if not kernel:
            return (betas[0] - betas[1]) * potentials, 1.0
        x, streams = (
            population.theta[:, : self._dimension].copy(),
            item_streams(rng, len(potentials)),
        )
        target = self._squares, self._start
        parts = spread(
            lambda part: sweep(*target, x[part], potentials[part], betas, streams[part]),
            len(x),
            self.nanoseconds,
        )
        count_evaluations(gradient=len(x))
        population.place(*self._completed(x, rng))
        log_factors, accepted = zip(*parts, strict=True)
        return np.concatenate(log_factors), sum(accepted) / x.size

    def anneal(
        self, population: Population, last: float, beta: float, kernel: bool, rng: Generator
    ) -> float:
        acceptance = super().anneal(population, last, beta, kernel, rng)
        if beta == 1:
            population.theta = self._tau * population.theta[:, self._dimension :]
        return acceptance


def _squares(problem: bp.Problem) -> Squares:
    table = problem.capability(SummedSquares).square_table()
    root = math.sqrt(2 * problem.lam)
    rows, targets = root * problem.prior.tau * table.rows, root * table.targets
    return Squares(rows, targets, rows.T @ rows, targets @ rows)


def _conditionals(squares: Squares, x: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """Each x_j's density on the grid given the others, summed over the rows of x."""
    densities, on_grid = np.zeros((x.shape[1], len(grid))), np.exp(grid)
    for precisions in np.exp(x):
        covariance = np.linalg.inv(squares.gram + np.diag(precisions))
        variances = np.diag(covariance)[:, None]
        # What the data and the other coefficients say of each: a normal's natural parameters.
        others = np.maximum(1 / variances - precisions[:, None], 0)
        pulls = (covariance @ squares.products)[:, None] / variances
        logs = 2 * grid - (on_grid + np.log(on_grid + others) - pulls**2 / (on_grid + others)) / 2
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        densities += shares / shares.sum(axis=1, keepdims=True)
    return densities


def _mean_cross_derivatives(squares: Squares, x: np.ndarray) -> np.ndarray:
    """Of the log evidence in two different log precisions, over the rows of x."""
    total = np.zeros(squares.gram.shape)
    for precisions in np.exp(x):
        covariance = np.linalg.inv(squares.gram + np.diag(precisions))
        mean = covariance @ squares.products
        total += (
            np.outer(precisions, precisions) * covariance * (covariance / 2 + np.outer(mean, mean))
        )
    np.fill_diagonal(total, 0)
    return total / len(x)


def _piecewise(grid: np.ndarray, densities: np.ndarray) -> Start:
    """Through these densities, with none zero, and tails no lighter than the posterior's."""
    heights = np.log(densities + 1e-30 * np.exp(1.5 * grid - np.exp(grid) / 2))
    tails = np.ones((len(heights), 1))
    slopes = np.hstack([1.5 * tails, np.diff(heights) / _SPACING, -tails])
    slopes[np.abs(slopes) < 1e-9] = 1e-9
    lengths = np.concatenate([[-np.inf], np.diff(grid), [np.inf]])
    heights = np.hstack([heights[:, :1], heights])
    masses = np.exp(heights) * np.abs(np.expm1(slopes * lengths) / slopes)
    totals = masses.sum(axis=1, keepdims=True)
    anchors = np.append(grid[0], grid)
    return Start(anchors, lengths, heights - np.log(totals), slopes, (masses / totals).cumsum(1))
