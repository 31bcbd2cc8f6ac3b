"""Zero-one risks along lines θ ∝ ±(mean + factor·w), at many points w at once.

The likelihood of a line is the mean of exp(−λ·risk) over its two halves. Where one half errs the
other does not, so one evaluation gives both.
"""

import math
from abc import ABC, abstractmethod

import numpy as np

import bench_pacvb as bp
from bench_pacvb.extend import StoredMargins, blocks, count_evaluations

from .alignment import aligned_empty
from .direction_batches import TILE, Signs, fill_by_errors
from .rank_moves import fill_energies, workspace
from .rank_path import nanoseconds_of_risk, ranks_along, suits_rank_path

# Covers the rounding of products to float32.
_REACH_SAFETY = 1.001
_FARTHEST = 1e18
# So many points of similar radii share their rows in reach.
_EXACT_TOGETHER = 128


class LineRisk(ABC):
    """An energy is λ·risk. That of −θ is `total` minus that of θ."""

    total: float
    #: The log of a factor that `rounded_likelihoods` leaves out, so that they do not underflow.
    log_unit: float
    #: However dear the points, a batch has at least so many pairs of them at effort 1.
    fewest_pairs: int

    @abstractmethod
    def nanoseconds(self, radii: np.ndarray) -> float:
        """Roughly what a pair of points takes, on average over these radii."""

    @abstractmethod
    def rounded_likelihoods(self, points: np.ndarray, radii: np.ndarray) -> np.ndarray:
        """At w and −w, for `points` (batches, size, pairs) of these lengths. Scores are float32."""

    @abstractmethod
    def energies(self, w: np.ndarray) -> np.ndarray:
        """At each row of w, as exactly as the problem's own risk."""

    def log_likelihoods(self, energies: np.ndarray) -> np.ndarray:
        return np.logaddexp(-energies, energies - self.total) - math.log(2)


class LineMargins(LineRisk):
    """A point's radius tells exactly which rows can have changed sign, and only those are read."""

    fewest_pairs = 512

    def __init__(self, problem: bp.Problem, mean: np.ndarray, factor: np.ndarray) -> None:
        table = problem.capability(StoredMargins).margin_table()
        self._rows, self._mean, self._factor = table.rows, mean, factor
        parts, margins = blocks(*table.rows.shape), table.rows @ mean
        lengths = np.concatenate([np.linalg.norm(table.rows[at] @ factor, axis=1) for at in parts])
        is_zero = (lengths == 0) & (margins == 0)
        lengths = np.maximum(lengths, np.abs(margins) / _FARTHEST)
        kept = np.flatnonzero(~is_zero)
        self._order = kept = kept[np.argsort(np.abs(margins[kept]) / lengths[kept], kind="stable")]
        self._distances = np.abs(margins[kept]) / lengths[kept]

        count, size = len(kept), factor.shape[1]
        rows = np.zeros((count + -count % TILE[0], size + -size % TILE[1]), np.float32)
        for part in blocks(count, size):
            rows[:count, :size][part] = table.rows[kept[part]] @ factor / lengths[kept[part], None]
        offsets = np.ones(len(rows), np.float32)  # the padding never errs
        offsets[:count] = margins[kept] / lengths[kept]
        errors_beyond = np.append(offsets < 0, 0)[::-1].cumsum()[::-1].astype(np.int32)

        self._unit = problem.lam / len(table.rows)
        self._of_ties = self._unit * float((is_zero * table.ties).sum())
        self.total = self._unit * count + 2 * self._of_ties
        logs = self.log_likelihoods(self._of_ties + self._unit * np.arange(count + 1))
        self.log_unit = float(logs[errors_beyond[0]])
        with np.errstate(over="ignore"):
            self._signs = Signs(rows, offsets, errors_beyond, np.exp(logs - self.log_unit))

    def _rows_in_reach(self, radii: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._distances, _REACH_SAFETY * radii)

    def nanoseconds(self, radii: np.ndarray) -> float:
        return 10 + 0.02 * len(self._mean) * float(self._rows_in_reach(radii).mean())

    def rounded_likelihoods(self, points: np.ndarray, radii: np.ndarray) -> np.ndarray:
        batches, _, pairs = points.shape
        values = np.empty((batches, 2, pairs))
        work = aligned_empty((TILE[0], pairs), np.float32), aligned_empty((2, pairs), np.int32)
        fill_by_errors(values, self._signs, points, self._rows_in_reach(radii), *work)
        return values

    def energies(self, w: np.ndarray) -> np.ndarray:
        theta = self._mean + w @ self._factor.T
        reaches, errors = self._rows_in_reach(np.linalg.norm(w, axis=1)), np.zeros(len(w))
        for first in range(0, len(w), _EXACT_TOGETHER):
            group = slice(first, first + _EXACT_TOGETHER)
            near = self._order[: reaches[group].max()]
            errors[group] = self._signs.errors_beyond[len(near)]
            for part in blocks(len(near), _EXACT_TOGETHER):
                errors[group] += (self._rows[near[part]] @ theta[group].T < 0).sum(axis=0)
        count_evaluations(risk=len(w))
        return self._of_ties + self._unit * errors


class LineRanks(LineRisk):
    fewest_pairs = 32

    def __init__(self, problem: bp.Problem, mean: np.ndarray, factor: np.ndarray) -> None:
        self._problem, self._mean, self._factor = problem, mean, factor
        self._ranks, self.total = ranks_along(problem, mean, factor), problem.lam
        self.log_unit = float(self.log_likelihoods(problem.lam * problem.risk(mean[None]))[0])

    def nanoseconds(self, radii: np.ndarray) -> float:
        return 2 * nanoseconds_of_risk(self._ranks)

    def rounded_likelihoods(self, points: np.ndarray, radii: np.ndarray) -> np.ndarray:
        energies = np.empty((len(points), 2, points.shape[2]))
        fill_energies(energies.reshape(-1), self._ranks, points, *workspace(self._ranks))
        with np.errstate(over="ignore"):
            return np.exp(self.log_likelihoods(energies) - self.log_unit)

    def energies(self, w: np.ndarray) -> np.ndarray:
        return self._problem.lam * self._problem.risk(self._mean + w @ self._factor.T)


def line_risk_of(problem: bp.Problem) -> type[LineMargins | LineRanks] | None:
    """None if the length of θ matters, or if the risk has no compiled loop."""
    if not problem.is_scale_free:
        return None
    if problem.offers(StoredMargins):
        is_even = problem.capability(StoredMargins).margin_table().shares is None
        return LineMargins if is_even else None
    return LineRanks if suits_rank_path(problem) else None
