"""The prior of matrix factorization, with the column variances integrated out."""

import copy
import math
from typing import Any, Self

import numpy as np

from .._support import checks
from .._support.numerics import Array, Seed, random_stream
from ..distributions.triangles import diagonal_places
from .base import Prior

# Beyond, the log density is a small difference of huge terms.
_LARGEST_SHAPE = 1e6


class OnVectors(Prior):
    """A prior on a θ that lists a vector for each row of a matrix, then one for each column."""

    shape: tuple[int, int]
    rank: int
    #: Of a vector: `rank` factors and, last, its offset if there are offsets.
    width: int

    @property
    def vectors(self) -> int:
        return sum(self.shape)

    @property
    def dimension(self) -> int:
        return self.vectors * self.width

    def blocks(self, theta: Array) -> list[Array]:
        """θ (..., d) as the rows' and the columns' vectors, each (width, ..., m)."""
        xp = theta.__array_namespace__()
        vectors = xp.moveaxis(theta.reshape(*theta.shape[:-1], self.vectors, self.width), -1, 0)
        return [vectors[..., : self.shape[0]], vectors[..., self.shape[0] :]]

    def gathered(self, theta: Array, indices: Array) -> Array:
        """Those of θ's vectors, as (width, ..., count). Each is read as one run of memory."""
        vectors = theta.reshape(*theta.shape[:-1], self.vectors, self.width)[..., indices, :]
        return vectors.__array_namespace__().moveaxis(vectors, -1, 0)

    def joined(self, blocks: list[Array]) -> Array:
        xp = blocks[0].__array_namespace__()
        vectors = xp.moveaxis(xp.concatenate(blocks, axis=-1), 0, -1)
        return vectors.reshape(*vectors.shape[:-2], self.dimension)


class FactorPrior(OnVectors):
    """Columns U_k, V_k ~ N(0, γ_k I), with γ_k ~ InvGamma(a, b) or fixed; normal offsets.

    θ lists one vector for each row of the matrix, then one for each column. A vector has `rank`
    factors and, last, its offset if there are offsets. Those are its `width` coordinates.

    The density sees θ only through `squares`, each coordinate's sum of squares over all vectors.

    Parameters
    ----------
    shape
        The matrix's rows and columns.
    rank
        The factors in a vector.
    variance_shape, variance_scale
        The a and b of γ.
    column_variance
        A fixed γ, or None.
    offset_variance
        That of the offsets, or None for no offsets.

    Examples
    --------
    >>> prior = bp.problem("factorization", ([0, 2], [0, 1]), [1.0, 2.0], rank=2).prior
    >>> [block.shape for block in prior.blocks(prior.sample(5))]
    [(2, 5, 3), (2, 5, 2)]
    """

    def __init__(
        self,
        shape: tuple[int, int],
        rank: int,
        *,
        variance_shape: float,
        variance_scale: float,
        column_variance: float | None,
        offset_variance: float | None,
    ) -> None:
        self.rank = checks.whole_number("rank", rank)
        self.width = self.rank + (offset_variance is not None)
        shape_a = checks.positive_number("variance_shape", variance_shape)
        if shape_a > _LARGEST_SHAPE:
            raise ValueError(
                f"variance_shape must be at most {_LARGEST_SHAPE:g}. To fix γ, give prior_variance."
            )
        self.scale = checks.scale("variance_scale", variance_scale)
        self.variance_shape = shape_a
        self._set_shape(shape)
        self.is_fixed = np.arange(self.width) >= (self.rank if column_variance is None else 0)
        self.fixed_variance = np.ones(self.width)
        if column_variance is not None:
            self.fixed_variance[:] = checks.scale("prior_variance", column_variance)
        if offset_variance is not None:
            self.fixed_variance[-1] = checks.scale("offset_variance", offset_variance, power=2)

    def _set_shape(self, shape: tuple[int, int]) -> None:
        self.shape = shape
        self.posterior_shape = self.variance_shape + self.vectors / 2
        self.log_constant = (
            self.variance_shape * math.log(self.scale)
            + math.lgamma(self.posterior_shape)
            - math.lgamma(self.variance_shape)
        )

    def with_shape(self, shape: tuple[int, int]) -> Self:
        """For a matrix with other numbers of rows and columns."""
        changed = copy.copy(self)
        changed._set_shape(shape)
        return changed

    def with_free_offsets(self) -> Self:
        """The variance of any offsets gets the inverse-gamma law of a free γ."""
        changed = copy.copy(self)
        changed.is_fixed = self.is_fixed & (np.arange(self.width) < self.rank)
        return changed

    def with_variance(self, variance: float, mean: Any = None) -> Self:
        """With every γ fixed at `variance`."""
        if mean is not None:
            raise ValueError("The factors' prior is centred.")
        changed = copy.copy(self)
        changed.is_fixed = np.ones(self.width, dtype=bool)
        changed.fixed_variance = self.fixed_variance.copy()
        changed.fixed_variance[: self.rank] = checks.scale("prior_variance", variance)
        return changed

    def squares(self, theta: Array) -> Array:
        return (theta.reshape(*theta.shape[:-1], self.vectors, self.width) ** 2).sum(axis=-2)

    def expected_squares(self, means: list[Array], covariances: list[Array]) -> Array:
        """The mean of `squares` under independent normal vectors. Covariances are triangles."""
        diagonal = diagonal_places(self.width)
        return sum(
            np.vecdot(mean, mean) + np.array([covariance[at].sum(axis=-1) for at in diagonal])
            for mean, covariance in zip(means, covariances, strict=True)
        )

    def mean_field_kl(self, means: list[Array], covariances: list[Array], log_det: float) -> float:
        """The KL of (θ, γ) from the prior, with the best law for γ. It bounds the KL of θ alone.

        `log_det` is the sum over all vectors of the log determinant of the covariance.
        """
        entropy = (self.dimension * (1 + np.log(2 * np.pi)) + log_det) / 2
        squares = self.expected_squares(means, covariances)
        return float(-entropy - self.log_density_of_squares(squares))

    def log_density(self, theta: Array) -> Array:
        return self.log_density_of_squares(self.squares(theta))

    def log_density_of_squares(self, squares: Array) -> Array:
        xp = squares.__array_namespace__()
        mixed = self.log_constant - self.posterior_shape * xp.log(self.scale + squares / 2)
        fixed = -(self.vectors * xp.log(self.fixed_variance) + squares / self.fixed_variance) / 2
        total = xp.where(self.is_fixed, fixed, mixed).sum(axis=-1)
        return total - self.dimension * math.log(2 * math.pi) / 2

    def precisions(self, squares: Array, gamma: Array) -> Array:
        """1/γ given the squares.

        A draw if `gamma` holds Gamma(posterior_shape, 1) draws; the mean if it is that shape.
        """
        xp = squares.__array_namespace__()
        return xp.where(self.is_fixed, 1 / self.fixed_variance, gamma / (self.scale + squares / 2))

    def sample(self, count: int, seed: Seed = 0) -> np.ndarray:
        rng = random_stream(seed, "factor prior")
        # A small shape gives gammas that underflow. Such draws have no posterior weight anyway.
        gamma = np.maximum(rng.gamma(self.variance_shape, size=(count, 1, self.width)), 1e-60)
        variance = np.where(self.is_fixed, self.fixed_variance, self.scale / gamma)
        vectors = rng.standard_normal((count, self.vectors, self.width)) * np.sqrt(variance)
        return vectors.reshape(count, self.dimension)
