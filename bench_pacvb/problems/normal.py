"""The normal distribution, as a prior, a variational fit, a proposal and a whitening."""

from functools import cached_property
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.blas import dtrmm

from .. import checks
from ..numerics import Array, Seed, random_stream
from .tracing import Traceable

# The dimension from which BLAS's triangular product beats its general one.
LEAST_TRIANGLE = 40


class Normal(Traceable):
    """N(mean, root·rootᵀ). `root` is a lower Cholesky factor, or a vector of deviations."""

    def __init__(self, mean: np.ndarray, root: np.ndarray) -> None:
        self.mean = mean
        self.root = root
        self.log_det_root = float(np.log(root if root.ndim == 1 else root.diagonal()).sum())

    @property
    def dimension(self) -> int:
        return self.mean.shape[0]

    @property
    def is_diagonal(self) -> bool:
        return self.root.ndim == 1

    @property
    def variances(self) -> np.ndarray:
        return self.root**2 if self.is_diagonal else (self.root**2).sum(axis=1)

    @property
    def covariance(self) -> np.ndarray:
        return np.diag(self.root**2) if self.is_diagonal else self.root @ self.root.T

    def from_white(self, z: Array) -> Array:
        return self.mean + (z * self.root if self.is_diagonal else z @ self.root.T)

    def to_white(self, theta: Array) -> Array:
        """With a full covariance this runs on the host only."""
        if self.is_diagonal:
            return (theta - self.mean) / self.root
        return solve_triangular(self.root, (theta - self.mean).T, lower=True).T

    def whitened_rows(self, rows: Array) -> Array:
        """Rows b with ⟨θ,a⟩ = ⟨mean,a⟩ + ⟨z,b⟩, so that |b| is the deviation of ⟨θ,a⟩."""
        return rows * self.root if self.is_diagonal else rows @ self.root

    def log_density_at_white(self, z: Array) -> Array:
        constant = self.log_det_root + self.dimension * np.log(2 * np.pi) / 2
        return -(z**2).sum(axis=-1) / 2 - constant

    def log_density(self, theta: Array) -> Array:
        return self.log_density_at_white(self.to_white(theta))

    def sample(self, count: int, seed: Seed = 0) -> np.ndarray:
        rng = random_stream(seed, "normal")
        return self.from_white(rng.standard_normal((count, self.dimension)))


def times_root(rows: np.ndarray, root: np.ndarray) -> np.ndarray:
    """`Normal.whitened_rows` on the host, at half the work for a large triangle."""
    if root.ndim == 1:
        return rows * root
    return rows.dot(root) if len(root) < LEAST_TRIANGLE else dtrmm(1.0, root.T, rows.T).T


class KLGradient(NamedTuple):
    """A KL from the prior. The gradients leave out the entropy's part, −log det root."""

    value: float
    by_mean: np.ndarray
    by_variances: np.ndarray


@runtime_checkable
class KnowsKL(Protocol):
    """A prior of independent coordinates that can give the exact KL of any normal."""

    def kl_of(self, other: Normal) -> float: ...

    def kl_gradient(self, other: Normal) -> KLGradient: ...

    def as_normal(self) -> Normal:
        """The normal with its moments."""


class GaussianPrior(Normal):
    """The prior N(mean, variance·I). `mean` is a number or a vector."""

    def __init__(self, dimension: int, mean: Any = 0.0, variance: float = 1.0) -> None:
        dimension = checks.whole_number("dimension", dimension)
        self.variance = checks.scale("prior_variance", variance, power=2)
        if np.ndim(mean) == 0:
            mean = np.full(dimension, checks.finite_number("prior_mean", mean))
        mean = checks.finite_array("prior_mean", mean, ndim=1)
        checks.same_length(prior_mean=len(mean), θ=dimension)
        super().__init__(mean, np.full(dimension, np.sqrt(self.variance)))

    def kl_of(self, other: Normal) -> float:
        """KL(other ‖ this prior)."""
        return self._kl_at(other.mean - self.mean, other)

    def _kl_at(self, shift: np.ndarray, other: Normal) -> float:
        cells = other.root.ravel()
        spread = float(cells.dot(cells) + shift.dot(shift))
        log_ratio = self.log_det_root - other.log_det_root
        return (spread / self.variance - len(shift)) / 2 + log_ratio

    def kl_gradient(self, other: Normal) -> KLGradient:
        shift = other.mean - self.mean
        return KLGradient(self._kl_at(shift, other), shift / self.variance, self._by_variances)

    @cached_property
    def _by_variances(self) -> np.ndarray:
        return np.full(self.dimension, 0.5 / self.variance)

    def as_normal(self) -> Normal:
        return self


def moment_matched(
    draws: np.ndarray, weights: np.ndarray | None = None, *, diagonal: bool = False
) -> Normal:
    """The normal with the draws' moments, shrunk toward its diagonal where the draws are few."""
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
