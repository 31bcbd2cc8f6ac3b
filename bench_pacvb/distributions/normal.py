"""The normal distribution, as a prior, a variational fit, a proposal and a whitening."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.linalg.blas import dtrmm

from .._support.numerics import Array, Seed, random_stream
from .._support.tracing import Traceable

# The dimension from which BLAS's triangular product beats its general one.
LEAST_TRIANGLE = 40


class Normal(Traceable):
    """N(mean, L·Lᵀ). The `covariance_factor` L is lower triangular, or a vector of deviations.

    It also serves as a whitening, or preconditioner: θ = mean + L·z for white coordinates z. It can
    be passed to compiled JAX code.

    Parameters
    ----------
    mean
        Of shape (d,).
    covariance_factor
        Of shape (d, d), or (d,) for independent coordinates.

    Examples
    --------
    >>> normal = bp.extend.Normal(np.array([1.0, 0.0]), np.array([2.0, 3.0]))
    >>> normal.from_white(np.ones(2)), normal.variances
    (array([3., 3.]), array([4., 9.]))
    """

    def __init__(self, mean: np.ndarray, covariance_factor: np.ndarray) -> None:
        self.mean = mean
        self.covariance_factor = factor = covariance_factor
        diagonal = factor if factor.ndim == 1 else factor.diagonal()
        self.log_det_factor = float(np.add.reduce(np.log(diagonal)))  # `sum` slows a small fit

    @staticmethod
    def from_draws(
        draws: np.ndarray, weights: np.ndarray | None = None, *, diagonal: bool = False
    ) -> "Normal":
        """The normal with the draws' moments, shrunk toward its diagonal where they are few.

        Parameters
        ----------
        draws
            Of shape (count, d).
        weights
            They add up to one, and are equal by default.
        diagonal
            Whether to leave out the correlations.

        Returns
        -------
        Normal

        Examples
        --------
        >>> bp.extend.Normal.from_draws(np.array([[0.0], [4.0]])).variances
        array([4.])
        """
        count, dimension = draws.shape
        weights = np.full(count, 1 / count) if weights is None else weights
        mean = weights @ draws
        centred = (draws - mean) * np.sqrt(weights)[:, None]
        variances = np.maximum((centred**2).sum(axis=0), 1e-300)
        if diagonal:
            return Normal(mean, np.sqrt(variances))
        shrinkage = max(min(1.0, dimension * float(weights @ weights)) ** 3, 1e-9)
        covariance = (1 - shrinkage) * centred.T @ centred + shrinkage * np.diag(variances)
        return Normal(mean, np.linalg.cholesky(covariance))

    @staticmethod
    def from_root(mean: np.ndarray, root: np.ndarray) -> "Normal":
        """N(mean, root·rootᵀ). That product is never formed, as it would lose small directions.

        Parameters
        ----------
        mean
            Of shape (d,).
        root
            Of shape (d, d) or wider.

        Returns
        -------
        Normal

        Examples
        --------
        >>> bp.extend.Normal.from_root(np.zeros(1), np.array([[3.0, 4.0]])).covariance_factor
        array([[5.]])
        """
        upper = qr(root.T, mode="r")[0][: len(mean)]
        return Normal(mean, upper.T * np.sign(upper.diagonal()))

    @property
    def dimension(self) -> int:
        return self.mean.shape[0]

    @property
    def is_diagonal(self) -> bool:
        return self.covariance_factor.ndim == 1

    @property
    def variances(self) -> np.ndarray:
        squares = self.covariance_factor**2
        return squares if self.is_diagonal else squares.sum(axis=1)

    @property
    def covariance(self) -> np.ndarray:
        factor = self.covariance_factor
        return np.diag(factor**2) if self.is_diagonal else factor @ factor.T

    def from_white(self, z: Array) -> Array:
        """θ, from white coordinates of shape (..., d)."""
        factor = self.covariance_factor
        return self.mean + (z * factor if self.is_diagonal else z @ factor.T)

    def to_white(self, theta: Array) -> Array:
        """The inverse of `from_white`. With a full covariance it takes NumPy arrays only."""
        if self.is_diagonal:
            return (theta - self.mean) / self.covariance_factor
        return solve_triangular(self.covariance_factor, (theta - self.mean).T, lower=True).T

    def whitened_rows(self, rows: Array) -> Array:
        """Rows b with ⟨θ,a⟩ = ⟨mean,a⟩ + ⟨z,b⟩, so that ‖b‖ is the deviation of ⟨θ,a⟩."""
        return rows * self.covariance_factor if self.is_diagonal else rows @ self.covariance_factor

    def log_density_at_white(self, z: Array) -> Array:
        constant = self.log_det_factor + self.dimension * np.log(2 * np.pi) / 2
        return -(z**2).sum(axis=-1) / 2 - constant

    def log_density(self, theta: Array) -> Array:
        return self.log_density_at_white(self.to_white(theta))

    def sample(self, count: int, seed: Seed = 0) -> np.ndarray:
        rng = random_stream(seed, "normal")
        return self.from_white(rng.standard_normal((count, self.dimension)))


def times_factor(rows: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """`Normal.whitened_rows` on the host, at half the work for a large triangle."""
    if factor.ndim == 1:
        return rows * factor
    return rows.dot(factor) if len(factor) < LEAST_TRIANGLE else dtrmm(1.0, factor.T, rows.T).T


class KLGradient(NamedTuple):
    """The KL of a normal from a prior, with its gradients.

    Parameters
    ----------
    value
        The whole KL.
    by_mean, by_variances
        The gradients of −E log π in the normal's mean and in its coordinates' variances. They leave
        out the entropy's part.

    Examples
    --------
    >>> bp.GaussianPrior(1).kl_gradient(bp.extend.Normal(np.array([2.0]), np.ones(1)))
    KLGradient(value=2.0, by_mean=array([2.]), by_variances=array([0.5]))
    """

    value: float
    by_mean: np.ndarray
    by_variances: np.ndarray


@runtime_checkable
class KnowsKL(Protocol):
    """A prior of independent coordinates that can give the exact KL of any normal.

    A prior with these three methods gets Gaussian VB, and an exact KL for any `bp.Gaussian`.

    Examples
    --------
    >>> isinstance(bp.GaussianPrior(2), bp.extend.KnowsKL)
    True
    """

    def kl_of(self, other: Normal) -> float:
        """KL(other ‖ this prior)."""

    def kl_gradient(self, other: Normal) -> KLGradient:
        """That KL, with its gradients."""

    def as_normal(self) -> Normal:
        """The normal with its moments."""
