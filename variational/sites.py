"""The state of expectation propagation, and one sweep of it.

Each margin s has a factor exp(−weight·loss(s)), and a site exp(shift·s − precision·s²/2) that
stands for it. The Gaussian is the prior times the sites. A cavity is that Gaussian less one site.
"""

import math
from typing import NamedTuple

import numpy as np

import bench_pacvb as bp
from bench_pacvb.extend import ListedMargins, Normal, blocks

from .tilted import of_hinge, of_zero_one

# One step may change a precision by these factors, and move the mean so many deviations along each
# axis on average. Far from the fixed point, sites that all move at once overshoot.
_MOST_NARROWING, _MOST_WIDENING, _MOST_DISTANCE = 4.0, 2.0, 1.0


class Update(NamedTuple):
    """What an undamped sweep would add."""

    #: To each site's precision and shift, in two rows.
    to_sites: np.ndarray
    #: To each site's precision and slope at the mean, in units of its margin's deviation.
    scaled: np.ndarray
    #: To the Gaussian's precision and to its slope at the mean, in white coordinates.
    to_precision: np.ndarray
    to_slope: np.ndarray
    #: The sites' part of log Z.
    log_normalisers: float
    skipped: int

    @property
    def size(self) -> float:
        return float((self.to_slope**2).sum() / 2 + (self.to_precision**2).sum() / 4)

    def reverses(self, earlier: "Update") -> bool:
        return bool(np.vdot(self.scaled, earlier.scaled) < 0)


class Sites:
    """The Gaussian is θ = mean + root·z. Updates in z never square the columns' condition."""

    def __init__(self, problem: bp.Problem, start: Normal, power: float) -> None:
        self._power, self.sweeps = power, 0
        is_hinge, rows, ties, shares = problem.capability(ListedMargins).listed_margins()
        self._rows, self._tilted = rows, of_hinge if is_hinge else of_zero_one
        self._weights = problem.lam * (np.ones(len(rows)) / len(rows) if shares is None else shares)
        self._losses_at_zero = np.broadcast_to(1.0 if is_hinge else ties, len(rows))
        self._sites = np.zeros((2, len(rows)))
        self._mean, self._root = start.mean, start.whitened_rows(np.eye(start.dimension))
        # The ratio of the start to the prior is one more site, which each step takes a share of.
        self._ends, self._start_share = (start, problem.prior), float(start is not problem.prior)

    def update(self) -> Update:
        log_normalisers, skipped = 0.0, 0
        to_sites, to_scaled = np.zeros_like(self._sites), np.zeros_like(self._sites)
        to_precision, to_slope = self._without_start()
        for block in blocks(*self._rows.shape):
            white, means = self._rows[block] @ self._root, self._rows[block] @ self._mean
            variances, weights = np.vecdot(white, white), self._weights[block]
            precisions, shifts = self._power * self._sites[:, block]
            # The cavity's share of the margin's precision.
            kept, is_zero = 1 - precisions * variances, variances == 0
            is_proper = (kept > 0) & ~is_zero
            skipped += int((kept <= 0).sum())
            kept = np.where(is_proper, kept, 1.0)
            cavity_variances = np.where(is_proper, variances, 1.0) / kept
            gaps = cavity_variances * (precisions * means - shifts)
            log_z, slopes, bends = self._tilted(
                means + gaps, cavity_variances, self._power * weights
            )

            # The site that gives the Gaussian the mean and the variance of cavity × factor.
            narrowing = np.maximum(1 - cavity_variances * bends, np.finfo(float).eps)
            wanted = np.array([bends, slopes + (means + gaps) * bends]) / (self._power * narrowing)
            to_sites[:, block] = change = np.where(is_proper, wanted - self._sites[:, block], 0.0)
            pulls = change[1] - change[0] * means
            to_scaled[:, block] = change[0] * variances, pulls * np.sqrt(variances)
            to_precision += white.T * change[0] @ white
            to_slope += pulls @ white
            terms = log_z + (gaps**2 / cavity_variances - np.log(kept)) / 2
            constants = -weights * self._losses_at_zero[block]
            log_normalisers += np.where(is_zero, constants, terms / self._power).sum()
        self.sweeps += 1
        return Update(to_sites, to_scaled, to_precision, to_slope, log_normalisers, skipped)

    def _without_start(self) -> tuple[np.ndarray, np.ndarray]:
        """The update that removes what is left of the start."""
        to_precision, to_slope = np.zeros(self._root.shape), np.zeros(len(self._mean))
        if self._start_share:
            for sign, normal in zip((-1, 1), self._ends, strict=True):
                centred = Normal(np.zeros(normal.dimension), normal.covariance_factor)
                axes = centred.to_white(self._root.T)
                to_precision += sign * self._start_share * axes @ axes.T
                to_slope -= sign * self._start_share * axes @ normal.to_white(self._mean)
        return to_precision, to_slope

    def move(self, update: Update, step: float) -> None:
        """Take at most that share of the update."""
        changes, axes = np.linalg.eigh(update.to_precision)
        excess = max(changes[-1] / (_MOST_NARROWING - 1), -changes[0] / (1 - 1 / _MOST_WIDENING))
        step /= max(1.0, step * excess)
        slopes, reach = update.to_slope @ axes, _MOST_DISTANCE * math.sqrt(len(changes))
        while np.linalg.norm(shift := step * slopes / (1 + step * changes)) > reach:
            step /= 2
        turned = self._root @ axes
        self._mean, self._root = self._mean + turned @ shift, turned / np.sqrt(1 + step * changes)
        self._sites += step * update.to_sites
        self._start_share *= 1 - step

    def normal(self) -> Normal:
        return Normal.from_root(self._mean, self._root)
