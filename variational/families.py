"""Gaussian families, in coordinates centred on the current fit.

There are d coordinates for the mean and then those of the precision, all whitened by that fit.
Their Fisher information is the identity whatever the scale of the features or the size of λ, and a
step of minus the gradient is the natural-gradient step, which is exact on a Gaussian target.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import solve_triangular

from bench_pacvb._support.native import native
from bench_pacvb.core.capabilities import ExpectedRisk
from bench_pacvb.distributions.normal import KLGradient, Normal, times_factor

_ROOT_TWO = math.sqrt(2)
# Below this share of the old precision, a step that is linear in it widens the fit too fast.
_LEAST_PRECISION = 0.5

#: A mean and a root; how far the mean would go without a radius, in deviations; and the largest
#: change of a log precision, which is infinite if the step leads to no Gaussian.
Move = tuple[np.ndarray, np.ndarray, float, float]


class Family(ABC):
    #: False if the members' covariance is given.
    can_rescale = True

    def __init__(self, dimension: int) -> None:
        self.dimension = dimension

    def patience(self, taken: int) -> int:
        """How many of the steps taken, besides the last, must have gained next to nothing."""
        return taken // 5

    @staticmethod
    def within(normal: Normal) -> Normal:
        """A normal like this one, whose nearest member keeps its narrow directions narrow."""
        return normal

    @abstractmethod
    def root_near(self, normal: Normal) -> np.ndarray:
        """That of a member like `normal`, as a new array."""

    @abstractmethod
    def gradient(
        self, root: np.ndarray, lam: float, risk: ExpectedRisk, kl: KLGradient
    ) -> np.ndarray:
        """Of the free energy."""

    @abstractmethod
    def moved(self, normal: Normal, step: np.ndarray, radius: float, square: float) -> Move:
        """The mean goes at most `radius` deviations. E‖θ‖² is scaled to `square`, unless 0."""


class _Independent(Family):
    #: How many precisions the coordinates have between them, to fit.
    _precisions: int

    @staticmethod
    def within(normal: Normal) -> Normal:
        """Each coordinate gets its deviation given the others."""
        if normal.is_diagonal:
            return normal
        inverse = solve_triangular(normal.covariance_factor, np.eye(normal.dimension), lower=True)
        return Normal(normal.mean, 1 / np.linalg.norm(inverse, axis=0))

    def root_near(self, normal: Normal) -> np.ndarray:
        return np.sqrt(normal.variances)

    def gradient(
        self, root: np.ndarray, lam: float, risk: ExpectedRisk, kl: KLGradient
    ) -> np.ndarray:
        gradient = np.zeros(self.dimension + self._precisions)
        _, by_mean, by_white = risk
        _diagonal_gradient(root, lam, by_mean, by_white, kl.by_mean, kl.by_variances, gradient)
        return gradient

    def moved(self, normal: Normal, step: np.ndarray, radius: float, square: float) -> Move:
        return _diagonal_move(normal.mean, normal.covariance_factor, step, radius, square)


class Diagonal(_Independent):
    def __init__(self, dimension: int) -> None:
        super().__init__(dimension)
        self._precisions = dimension

    def patience(self, taken: int) -> int:
        """Unequal deviations push the mean along collinear features, and it returns slowly."""
        return min(taken // 3, taken**2 // 40)


class Isotropic(_Independent):
    _precisions = 1

    def root_near(self, normal: Normal) -> np.ndarray:
        return np.full(self.dimension, math.exp(normal.log_det_factor / self.dimension))


class Fixed(_Independent):
    """The start's covariance stays."""

    can_rescale = False
    _precisions = 0


class Full(Family):
    """The precision's coordinates are its lower triangle, row by row."""

    def root_near(self, normal: Normal) -> np.ndarray:
        return (
            np.diag(normal.covariance_factor)
            if normal.is_diagonal
            else normal.covariance_factor.copy()
        )

    def gradient(
        self, root: np.ndarray, lam: float, risk: ExpectedRisk, kl: KLGradient
    ) -> np.ndarray:
        by_covariance = times_factor(root.T * kl.by_variances, root)
        by_covariance += lam * risk.by_white_covariance
        return _full_gradient((lam * risk.by_mean + kl.by_mean).dot(root), by_covariance)

    def moved(self, normal: Normal, step: np.ndarray, radius: float, square: float) -> Move:
        return _full_move(normal.mean, normal.covariance_factor, step, radius, square)


FAMILIES: dict[str, type[Family]] = {"isotropic": Isotropic, "diagonal": Diagonal, "full": Full}


@native
def _diagonal_gradient(
    root: np.ndarray,
    lam: float,
    risk_by_mean: np.ndarray,
    risk_by_white_variances: np.ndarray,
    kl_by_mean: np.ndarray,
    kl_by_variances: np.ndarray,
    out: np.ndarray,
) -> None:
    dimension, precisions = len(root), len(out) - len(root)
    unit = math.sqrt(precisions / (2 * dimension))
    for j in range(dimension):
        out[j] = root[j] * (lam * risk_by_mean[j] + kl_by_mean[j])
        if precisions:
            curvature = 2 * (lam * risk_by_white_variances[j] + kl_by_variances[j] * root[j] ** 2)
            out[dimension + min(j, precisions - 1)] += unit * (1 - curvature)


@native
def _diagonal_move(
    mean: np.ndarray, root: np.ndarray, step: np.ndarray, radius: float, square: float
) -> Move:
    dimension, precisions = len(root), len(step) - len(root)
    unit = math.sqrt(2 * precisions / dimension)
    shift, new_root = np.empty(dimension), np.empty(dimension)
    squared_distance, stretch = 0.0, 1.0
    for j in range(dimension):
        precision = 1 + unit * step[dimension + min(j, precisions - 1)]
        if precision < _LEAST_PRECISION:  # goes on with the same slope, but stays positive
            precision = _LEAST_PRECISION**2 / (2 * _LEAST_PRECISION - precision)
        # Widening would lengthen the mean's step too, and a diagonal fit then overshoots.
        white = step[j] / max(precision, 1.0)
        squared_distance += white**2
        stretch = max(stretch, precision, 1 / precision)
        shift[j], new_root[j] = root[j] * white, root[j] / math.sqrt(precision)
    distance = math.sqrt(squared_distance)
    _finish(mean, shift, new_root, min(1.0, radius / distance), square)
    return shift, new_root, distance, math.log(stretch)


@native
def _full_gradient(by_mean: np.ndarray, by_covariance: np.ndarray) -> np.ndarray:
    """From the whitened gradients, which leave out the entropy."""
    dimension = place = len(by_mean)
    out = np.empty(dimension * (dimension + 3) // 2)
    for i in range(dimension):
        out[i], row = by_mean[i], out[place:]
        for j in range(i):
            row[j] = -2 * by_covariance[i, j]
        row[i] = (1 - 2 * by_covariance[i, i]) / _ROOT_TWO
        place += i + 1
    return out


@native
def _full_move(
    mean: np.ndarray, root: np.ndarray, step: np.ndarray, radius: float, square: float
) -> Move:
    dimension, place, stretch = len(mean), len(step), 1.0
    # The new precision is factorᵀ·factor, with a lower factor, so the new root is root·factor⁻¹.
    factor, white = np.empty((dimension, dimension)), np.empty(dimension)
    for i in range(dimension - 1, -1, -1):
        place -= i + 1
        row, cells, rest = factor[i], step[place:], step[i]
        for j in range(i):
            row[j] = cells[j]
        row[i] = 1 + _ROOT_TWO * cells[i]
        for k in range(i + 1, dimension):
            weight = factor[k, i]
            rest -= weight * white[k]
            for j in range(i + 1):
                row[j] -= weight * factor[k, j]
        if not row[i] >= _LEAST_PRECISION:
            return mean, root, 0.0, math.inf
        stretch, pivot = max(stretch, row[i], 1 / row[i]), math.sqrt(row[i])
        for j in range(i + 1):
            row[j] /= pivot
        white[i] = rest / pivot
    shift, cells, squared_distance = np.empty(dimension), np.empty(dimension**2), 0.0
    new_root = cells.reshape(dimension, dimension)
    for i in range(dimension):
        row, rest, total = new_root[i], white[i], 0.0
        for j in range(i):
            rest -= factor[i, j] * white[j]
        white[i] = rest / factor[i, i]
        squared_distance += white[i] ** 2
        for j in range(dimension):
            row[j] = root[i, j]
        for k in range(i, -1, -1):
            total += root[i, k] * white[k]
            weight = row[k] = row[k] / factor[k, k]
            for j in range(k):
                row[j] -= weight * factor[k, j]
        shift[i] = total
    distance = math.sqrt(squared_distance)
    _finish(mean, shift, cells, min(1.0, radius / distance), square)
    return shift, new_root, distance, math.log(stretch)


@native
def _finish(
    mean: np.ndarray, shift: np.ndarray, cells: np.ndarray, share: float, square: float
) -> None:
    """Turn `shift` into the new mean, and scale that and the root's `cells` to `square`."""
    total = 0.0
    for j in range(len(mean)):
        shift[j] = mean[j] + share * shift[j]
        total += shift[j] ** 2
    if square > 0:
        for j in range(len(cells)):
            total += cells[j] ** 2
        scale = math.sqrt(square / total)
        for j in range(len(mean)):
            shift[j] *= scale
        for j in range(len(cells)):
            cells[j] *= scale
