"""Gaussian families, in coordinates centred on a current fit.

Near that fit the Fisher information of the coordinates is about the identity, so L-BFGS starts
well conditioned whatever the scale of the features or the size of λ.
"""

from abc import ABC, abstractmethod

import numpy as np

from bench_pacvb.problems.normal import Normal

_ROOT_HALF = np.sqrt(0.5)
# A line search may try any step; this keeps its exponentials finite.
_LARGEST_LOG_STRETCH = 30.0


def _stretch(coordinates: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(coordinates, -_LARGEST_LOG_STRETCH, _LARGEST_LOG_STRETCH))


class Family(ABC):
    """Coordinates are d for the mean, then `spread_size` for the covariance. Zero is `centre`."""

    spread_size: int

    def __init__(self, centre: Normal) -> None:
        self.centre = centre
        self.dimension = centre.dimension

    def member(self, coordinates: np.ndarray) -> Normal:
        shift, spread = coordinates[: self.dimension], coordinates[self.dimension :]
        return Normal(self.centre.from_white(shift), self._root(spread))

    def gradient(self, member: Normal, by_mean: np.ndarray, by_cov: np.ndarray) -> np.ndarray:
        """The gradient of f − log det root, from that of f in the mean and the covariance."""
        return np.concatenate([self.centre.whitened_rows(by_mean), self._by_spread(member, by_cov)])

    @abstractmethod
    def _root(self, spread: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _by_spread(self, member: Normal, by_cov: np.ndarray) -> np.ndarray: ...


class Fixed(Family):
    """The centre's covariance stays."""

    spread_size = 0

    def _root(self, spread: np.ndarray) -> np.ndarray:
        return self.centre.root

    def _by_spread(self, member: Normal, by_cov: np.ndarray) -> np.ndarray:
        return np.empty(0)


class Isotropic(Family):
    spread_size = 1

    def __init__(self, centre: Normal) -> None:
        deviation = np.exp(centre.log_det_root / centre.dimension)
        super().__init__(Normal(centre.mean, np.full(centre.dimension, deviation)))
        self._unit = np.sqrt(0.5 / self.dimension)

    def _root(self, spread: np.ndarray) -> np.ndarray:
        return self.centre.root * _stretch(self._unit * spread)

    def _by_spread(self, member: Normal, by_cov: np.ndarray) -> np.ndarray:
        return self._unit * (2 * by_cov * member.root**2 - 1).sum(keepdims=True)


class Diagonal(Family):
    def __init__(self, centre: Normal) -> None:
        super().__init__(Normal(centre.mean, np.sqrt(centre.variances)))
        self.spread_size = self.dimension

    def _root(self, spread: np.ndarray) -> np.ndarray:
        return self.centre.root * _stretch(_ROOT_HALF * spread)

    def _by_spread(self, member: Normal, by_cov: np.ndarray) -> np.ndarray:
        return _ROOT_HALF * (2 * by_cov * member.root**2 - 1)


class Full(Family):
    """The root is the centre's times a lower triangle: its log diagonal, then its other cells."""

    def __init__(self, centre: Normal) -> None:
        root = np.diag(centre.root) if centre.is_diagonal else centre.root
        super().__init__(Normal(centre.mean, root))
        self._below = np.tri(self.dimension, k=-1, dtype=bool)
        self.spread_size = self.dimension * (self.dimension + 1) // 2

    def _root(self, spread: np.ndarray) -> np.ndarray:
        triangle = np.diag(_stretch(_ROOT_HALF * spread[: self.dimension]))
        triangle[self._below] = spread[self.dimension :]
        return self.centre.root @ triangle

    def _by_spread(self, member: Normal, by_cov: np.ndarray) -> np.ndarray:
        by_triangle = 2 * self.centre.root.T @ (by_cov @ member.root)
        stretch = np.diag(member.root) / np.diag(self.centre.root)
        by_diagonal = _ROOT_HALF * (np.diag(by_triangle) * stretch - 1)
        return np.concatenate([by_diagonal, by_triangle[self._below]])


FAMILIES: dict[str, type[Family]] = {"isotropic": Isotropic, "diagonal": Diagonal, "full": Full}
