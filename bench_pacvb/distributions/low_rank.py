"""The normal whose covariance is diagonal plus low rank. Work and memory are linear in d."""

from functools import cached_property

import numpy as np

from .._support.numerics import Seed, random_stream
from .normal import Normal, times_factor


class LowRankNormal:
    """The law of θ = mean + deviations·z + directions @ u, for standard normal z and u.

    Parameters
    ----------
    mean, deviations
        Of shape (d,).
    directions
        Of shape (d, rank).

    Examples
    --------
    >>> bp.extend.LowRankNormal(np.zeros(2), np.ones(2), np.array([[1.0], [2.0]])).covariance
    array([[2., 2.],
           [2., 5.]])
    """

    is_diagonal = False

    def __init__(self, mean: np.ndarray, deviations: np.ndarray, directions: np.ndarray) -> None:
        self.mean, self.deviations, self.directions = mean, deviations, directions

    @property
    def dimension(self) -> int:
        return len(self.mean)

    @property
    def rank(self) -> int:
        return self.directions.shape[1]

    @property
    def variances(self) -> np.ndarray:
        return self.deviations**2 + (self.directions**2).sum(axis=1)

    @property
    def covariance(self) -> np.ndarray:
        """The whole d × d matrix, which nothing else here needs."""
        return np.diag(self.deviations**2) + self.directions @ self.directions.T

    @property
    def marginals(self) -> Normal:
        """The normal with the same coordinates, made independent."""
        return Normal(self.mean, np.sqrt(self.variances))

    @cached_property
    def principal_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """Of θ/deviations: orthonormal columns, and the deviation along each. Others have 1."""
        scaled = self.directions / self.deviations[:, None]
        axes, lengths, _ = np.linalg.svd(scaled, full_matrices=False)
        return axes, np.hypot(1, lengths)

    @property
    def log_det_factor(self) -> float:
        """Half the log determinant of the covariance."""
        return float(np.log(self.deviations).sum() + np.log(self.principal_axes[1]).sum())

    def whitened_rows(self, rows: np.ndarray) -> np.ndarray:
        """Rows b with ⟨θ,a⟩ = ⟨mean,a⟩ + ⟨(z,u),b⟩, so that ‖b‖ is the deviation of ⟨θ,a⟩."""
        return np.hstack([rows * self.deviations, rows @ self.directions])

    def log_density(self, theta: np.ndarray) -> np.ndarray:
        axes, spreads = self.principal_axes
        scaled = (theta - self.mean) / self.deviations
        along = scaled @ axes
        across = scaled - along @ axes.T
        squares = (across**2).sum(axis=-1) + ((along / spreads) ** 2).sum(axis=-1)
        return -(squares + self.dimension * np.log(2 * np.pi)) / 2 - self.log_det_factor

    def sample(self, count: int, seed: Seed = 0) -> np.ndarray:
        noise = random_stream(seed, "normal").standard_normal((count, self.dimension + self.rank))
        own, shared = np.split(noise, [self.dimension], axis=1)
        return self.mean + own * self.deviations + shared @ self.directions.T


AnyNormal = Normal | LowRankNormal


def white_rows(normal: AnyNormal, rows: np.ndarray) -> np.ndarray:
    """`whitened_rows`, by the fastest way on the host."""
    if isinstance(normal, LowRankNormal):
        return normal.whitened_rows(rows)
    return times_factor(rows, normal.covariance_factor)


def weighted_products(normal: AnyNormal, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The cells of leftᵀ·right that matter to a normal of this kind.

    For a low rank: the diagonal of the block of z, then the symmetrised block between z and u.
    """
    if isinstance(normal, LowRankNormal):
        z, u = slice(normal.dimension), slice(normal.dimension, None)
        between = (left[:, z].T @ right[:, u] + right[:, z].T @ left[:, u]) / 2
        return np.column_stack([np.einsum("ij,ij->j", left[:, z], right[:, z]), between])
    return np.einsum("ij,ij->j", left, right) if normal.is_diagonal else left.T.dot(right)


def no_products(normal: AnyNormal) -> np.ndarray:
    """The zero that a sum of `weighted_products` starts from."""
    if isinstance(normal, LowRankNormal):
        return np.zeros((normal.dimension, 1 + normal.rank))
    return np.zeros(normal.covariance_factor.shape)
