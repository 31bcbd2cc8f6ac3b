"""Gaussian families, in coordinates centred on the current fit.

There are d coordinates for the mean and then those of the precision, all whitened by that fit.
Their Fisher information is the identity whatever the scale of the features or the size of λ, and a
step of minus the gradient is the natural-gradient step, which is exact on a Gaussian target.

`factor` is the covariance factor: lower triangular, or a vector of deviations.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.blas import dtrmm

from bench_pacvb.extend import ExpectedRisk, KLGradient, Normal, native

_ROOT_TWO = math.sqrt(2)
# Below this share of the old precision, a step that is linear in it widens the fit too fast.
_LEAST_PRECISION = 0.5
# The dimension from which BLAS's triangular product beats its general one.
_LEAST_TRIANGLE = 40

#: The new mean and covariance factor; how far the mean would go without a radius, in deviations;
#: and the largest change of a log precision, which is infinite if the step leads to no Gaussian.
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
    def factor_near(self, normal: Normal) -> np.ndarray:
        """The covariance factor of a member like `normal`, as a new array."""

    @abstractmethod
    def gradient(
        self, factor: np.ndarray, lam: float, risk: ExpectedRisk, kl: KLGradient
    ) -> np.ndarray:
        """Of the free energy."""

    @abstractmethod
    def moved(self, normal: Normal, step: np.ndarray, radius: float, mean_square: float) -> Move:
        """The mean goes at most `radius` deviations. E‖θ‖² becomes `mean_square`, unless 0."""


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

    def factor_near(self, normal: Normal) -> np.ndarray:
        return np.sqrt(normal.variances)

    def gradient(
        self, factor: np.ndarray, lam: float, risk: ExpectedRisk, kl: KLGradient
    ) -> np.ndarray:
        gradient = np.zeros(self.dimension + self._precisions)
        _, by_mean, by_white = risk
        _diagonal_gradient(factor, lam, by_mean, by_white, kl.by_mean, kl.by_variances, gradient)
        return gradient

    def moved(self, normal: Normal, step: np.ndarray, radius: float, mean_square: float) -> Move:
        return _diagonal_move(normal.mean, normal.covariance_factor, step, radius, mean_square)


class Diagonal(_Independent):
    def __init__(self, dimension: int) -> None:
        super().__init__(dimension)
        self._precisions = dimension

    def patience(self, taken: int) -> int:
        """Unequal deviations push the mean along collinear features, and it returns slowly."""
        return min(taken // 3, taken**2 // 40)


class Isotropic(_Independent):
    _precisions = 1

    def factor_near(self, normal: Normal) -> np.ndarray:
        return np.full(self.dimension, math.exp(normal.log_det_factor / self.dimension))


class Fixed(_Independent):
    """The start's covariance stays."""

    can_rescale = False
    _precisions = 0


class Full(Family):
    """The precision's coordinates are its lower triangle, row by row."""

    def factor_near(self, normal: Normal) -> np.ndarray:
        factor = normal.covariance_factor
        return np.diag(factor) if normal.is_diagonal else factor.copy()

    def gradient(
        self, factor: np.ndarray, lam: float, risk: ExpectedRisk, kl: KLGradient
    ) -> np.ndarray:
        left, is_small = factor.T * kl.by_variances, self.dimension < _LEAST_TRIANGLE
        by_covariance = left.dot(factor) if is_small else dtrmm(1.0, factor.T, left.T).T
        by_covariance += lam * risk.by_white_covariance
        return _full_gradient((lam * risk.by_mean + kl.by_mean).dot(factor), by_covariance)

    def moved(self, normal: Normal, step: np.ndarray, radius: float, mean_square: float) -> Move:
        return _full_move(normal.mean, normal.covariance_factor, step, radius, mean_square)


FAMILIES: dict[str, type[Family]] = {"isotropic": Isotropic, "diagonal": Diagonal, "full": Full}


@native
def _diagonal_gradient(
    factor: np.ndarray,
    lam: float,
    risk_by_mean: np.ndarray,
    risk_by_white_variances: np.ndarray,
    kl_by_mean: np.ndarray,
    kl_by_variances: np.ndarray,
    out: np.ndarray,
) -> None:
    dimension, precisions = len(factor), len(out) - len(factor)
    unit = math.sqrt(precisions / (2 * dimension))
    for j in range(dimension):
        out[j] = factor[j] * (lam * risk_by_mean[j] + kl_by_mean[j])
        if precisions:
            curvature = 2 * (lam * risk_by_white_variances[j] + kl_by_variances[j] * factor[j] ** 2)
            out[dimension + min(j, precisions - 1)] += unit * (1 - curvature)


@native
def _diagonal_move(
    mean: np.ndarray, factor: np.ndarray, step: np.ndarray, radius: float, mean_square: float
) -> Move:
    dimension, precisions = len(factor), len(step) - len(factor)
    unit = math.sqrt(2 * precisions / dimension)
    shift, new_factor = np.empty(dimension), np.empty(dimension)
    squared_distance, stretch = 0.0, 1.0
    for j in range(dimension):
        precision = 1 + unit * step[dimension + min(j, precisions - 1)]
        if precision < _LEAST_PRECISION:  # goes on with the same slope, but stays positive
            precision = _LEAST_PRECISION**2 / (2 * _LEAST_PRECISION - precision)
        # Widening would lengthen the mean's step too, and a diagonal fit then overshoots.
        white = step[j] / max(precision, 1.0)
        squared_distance += white**2
        stretch = max(stretch, precision, 1 / precision)
        shift[j], new_factor[j] = factor[j] * white, factor[j] / math.sqrt(precision)
    distance = math.sqrt(squared_distance)
    _finish(mean, shift, new_factor, min(1.0, radius / distance), mean_square)
    return shift, new_factor, distance, math.log(stretch)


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
    mean: np.ndarray, factor: np.ndarray, step: np.ndarray, radius: float, mean_square: float
) -> Move:
    dimension, place, stretch = len(mean), len(step), 1.0
    # The new whitened precision is lowerᵀ·lower, so the new factor is factor·lower⁻¹.
    lower, white = np.empty((dimension, dimension)), np.empty(dimension)
    for i in range(dimension - 1, -1, -1):
        place -= i + 1
        row, cells, rest = lower[i], step[place:], step[i]
        for j in range(i):
            row[j] = cells[j]
        row[i] = 1 + _ROOT_TWO * cells[i]
        for k in range(i + 1, dimension):
            weight = lower[k, i]
            rest -= weight * white[k]
            for j in range(i + 1):
                row[j] -= weight * lower[k, j]
        if not row[i] >= _LEAST_PRECISION:
            return mean, factor, 0.0, math.inf
        stretch, pivot = max(stretch, row[i], 1 / row[i]), math.sqrt(row[i])
        for j in range(i + 1):
            row[j] /= pivot
        white[i] = rest / pivot
    shift, cells, squared_distance = np.empty(dimension), np.empty(dimension**2), 0.0
    new_factor = cells.reshape(dimension, dimension)
    for i in range(dimension):
        row, rest, total = new_factor[i], white[i], 0.0
        for j in range(i):
            rest -= lower[i, j] * white[j]
        white[i] = rest / lower[i, i]
        squared_distance += white[i] ** 2
        for j in range(dimension):
            row[j] = factor[i, j]
        for k in range(i, -1, -1):
            total += factor[i, k] * white[k]
            weight = row[k] = row[k] / lower[k, k]
            for j in range(k):
                row[j] -= weight * lower[k, j]
        shift[i] = total
    distance = math.sqrt(squared_distance)
    _finish(mean, shift, cells, min(1.0, radius / distance), mean_square)
    return shift, new_factor, distance, math.log(stretch)


@native
def _finish(
    mean: np.ndarray, shift: np.ndarray, cells: np.ndarray, share: float, mean_square: float
) -> None:
    """Turn `shift` into the new mean, and scale it and the factor's `cells` to `mean_square`."""
    total = 0.0
    for j in range(len(mean)):
        shift[j] = mean[j] + share * shift[j]
        total += shift[j] ** 2
    if mean_square > 0:
        for j in range(len(cells)):
            total += cells[j] ** 2
        scale = math.sqrt(mean_square / total)
        for j in range(len(mean)):
            shift[j] *= scale
        for j in range(len(cells)):
            cells[j] *= scale
