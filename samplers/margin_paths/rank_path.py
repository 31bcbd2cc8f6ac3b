"""The path from a Gaussian fit to the posterior of a ranking problem.

A risk of many pairs is nearly smooth, and sorting the scores costs more than computing them. So a
move changes all coordinates at once, and is a fresh draw wherever those are accepted.
"""

import numpy as np
from numpy.random import Generator

import bench_pacvb as bp
from bench_pacvb.extend import Normal, RankedRows, count_evaluations, item_streams, spread

from ..tempering.population import Population
from ..tempering.rising import Betas, RisingPath
from .fit_axes import FitAxes
from .rank_moves import LANES, Ranks, move, sorting_network, workspace

_MOVES = 16
_TARGET_ACCEPTANCE = 0.25
# Beyond these, the problem's own risk by buckets is as fast, or the keys take too much memory.
_MOST_ROWS_IN_A_QUERY, _MOST_ROWS = 8192, 100_000
#: In nats, at each of so many draws.
TOLERABLE_ROUNDING, PROBES = 0.05, 32


def suits_rank_path(problem: bp.Problem) -> bool:
    if not problem.offers(RankedRows) or problem.size > _MOST_ROWS:
        return False
    table = problem.capability(RankedRows).rank_table()
    return bool((table.positives + table.negatives).max() <= _MOST_ROWS_IN_A_QUERY)


class RankPath(RisingPath):
    """A kernel is the size of a Crank-Nicolson step. Particles are z until they reach β = 1.

    The moves see rounded scores. A last reweighting, from that risk to the true one, keeps Ẑ exact.
    """

    together = LANES

    def __init__(self, problem: bp.Problem, fit: Normal) -> None:
        self._problem, self._axes = problem, FitAxes(problem, fit)
        self._ranks = ranks_along(problem, self._axes.mean, self._axes.factor)
        self._step = 1.0
        self.nanoseconds = _MOVES * nanoseconds_of_risk(self._ranks)

    def is_resolved(self, rng: Generator) -> bool:
        """False if rounding merges scores that matter, as when one column swamps the others."""
        return bool(np.abs(self._rounding(self.start(PROBES, rng))).max() < TOLERABLE_ROUNDING)

    def start(self, count: int, rng: Generator) -> Population:
        return self._population_at(rng.standard_normal((count, self._problem.dimension)), rng)

    def finish(self, theta: np.ndarray, rng: Generator) -> Population:
        population = self._population_at(self._axes.coordinates(theta, rng), rng)
        population.reweight(-self._rounding(population))
        return population

    def _population_at(self, z: np.ndarray, rng: Generator) -> Population:
        """At β = 0 a step of zero is accepted, which evaluates the potential."""
        population = Population(z, np.zeros(len(z)))
        self._moved(population, np.zeros(1), (0.0, 0.0), rng)
        return population

    def _rounding(self, population: Population) -> np.ndarray:
        """What rounding adds to λ·risk."""
        z, axes = population.theta, self._axes
        risks = self._problem.risk(axes.mean + z @ axes.factor.T)
        return population.potentials - axes.log_ratio(z) - self._problem.lam * risks

    def swept(
        self, population: Population, kernel: float, betas: Betas, rng: Generator
    ) -> tuple[np.ndarray, float]:
        return self._moved(population, np.full(_MOVES, kernel), betas, rng)

    def anneal(
        self, population: Population, last: float, beta: float, kernel: float, rng: Generator
    ) -> float:
        acceptance = super().anneal(population, last, beta, kernel, rng)
        if beta == 1:
            population.reweight(self._rounding(population))
            population.theta = self._axes.parameters(population.theta, rng)
        return acceptance

    def tune(self, population: Population, beta: float, rng: Generator) -> float:
        for _ in range(2):
            _, acceptance = self._moved(population, np.full(2, self._step), (beta, beta), rng)
            self._step = min(self._step * float(np.exp(2 * (acceptance - _TARGET_ACCEPTANCE))), 1.0)
        return self._step

    def _moved(
        self, population: Population, steps: np.ndarray, betas: Betas, rng: Generator
    ) -> tuple[np.ndarray, float]:
        z, potentials = population.theta.copy(), population.potentials.copy()
        streams, axes = item_streams(rng, len(z)), self._axes
        target = self._ranks, axes.smooth, axes.centre, axes.variances

        def work(part: slice) -> tuple[np.ndarray, np.ndarray]:
            state = z[part], potentials[part]
            return move(*target, *state, steps, betas, streams[part], *workspace(self._ranks))

        parts = spread(work, len(z), self.nanoseconds * len(steps) / _MOVES, multiple=LANES)
        count_evaluations(risk=len(z) * len(steps))
        population.place(z, potentials)
        log_factors, accepted = zip(*parts, strict=True)
        return np.concatenate(log_factors), float(np.sum(accepted)) / (len(z) * len(steps))


def nanoseconds_of_risk(ranks: Ranks) -> float:
    return 0.1 * len(ranks.comparators) + 0.02 * ranks.rows.size + 50


def ranks_along(problem: bp.Problem, mean: np.ndarray, factor: np.ndarray) -> Ranks:
    """For θ = mean + factor·z."""
    table = problem.capability(RankedRows).rank_table()
    sizes = table.positives + table.negatives
    starts, query = np.append(0, sizes.cumsum()), np.repeat(np.arange(len(sizes)), sizes)
    is_positive = np.arange(len(query)) - starts[query] < table.positives[query]
    units = problem.lam / len(sizes) / (table.positives * table.negatives)

    # Equal rows of a query share one score, since a matrix product may round them differently.
    labelled = np.ascontiguousarray(np.column_stack([query, table.rows + 0.0]))  # −0 becomes 0
    as_bytes = labelled.view(f"V{labelled[0].nbytes}").ravel()
    _, firsts, sources = np.unique(as_bytes, return_index=True, return_inverse=True)
    tied_pairs = np.bincount(sources, is_positive) * np.bincount(sources, ~is_positive)
    # Pairs ignore a shift of their query, which would only use up digits.
    centred = table.rows[firsts] - table.rows[starts[query[firsts]]]
    rows = centred @ np.column_stack([factor, mean])
    size = max(float(np.abs(rows).max()), float(table.is_hinge)) or 1.0
    rows /= size
    return Ranks(
        rows.astype(np.float32),
        table.is_hinge / size,
        float(np.linalg.norm(rows, axis=1).max()) + 1,
        sources.astype(np.uint32),
        is_positive.astype(np.int32),
        starts,
        units * size if table.is_hinge else units,
        0.0 if table.is_hinge else float(tied_pairs @ units[query[firsts]]) / 2,
        sorting_network(starts),
    )
