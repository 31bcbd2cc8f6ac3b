"""Many small symmetric matrices, each stored as its lower triangle, row after row.

The triangle is the first axis and the batch the last, so that every step runs across the batch.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from .._support.native import native
from .._support.numerics import Array
from .._support.spreading import spread

# So many matrices are eliminated at once. They stay in the first-level cache.
_LANES = 64


def triangle_size(order: int) -> int:
    return order * (order + 1) // 2


def row_of(index: int) -> slice:
    return slice(triangle_size(index), triangle_size(index + 1))


def diagonal_places(order: int) -> np.ndarray:
    return np.arange(1, order + 1).cumsum() - 1


@cache
def multiplicities(order: int) -> np.ndarray:
    """How often each stored number appears in the whole matrix."""
    return 2.0 - np.equal(*np.tril_indices(order))


def packed(matrices: np.ndarray) -> np.ndarray:
    return matrices[np.tril_indices(len(matrices))]


def outer_products(vectors: np.ndarray) -> np.ndarray:
    products = np.empty((triangle_size(len(vectors)), *vectors.shape[1:]))
    for index, coordinate in enumerate(vectors):
        np.multiply(coordinate, vectors[: index + 1], out=products[row_of(index)])
    return products


class Normals(NamedTuple):
    means: np.ndarray
    covariances: np.ndarray
    #: The sum of the covariances' log determinants.
    log_det: float


@native
def _eliminate(
    curvature: np.ndarray,
    slope: np.ndarray,
    weight: float,
    pivots: np.ndarray,
    vectors: np.ndarray,
    covariances: np.ndarray,
    begin: int,
    end: int,
) -> None:
    """P = L·D·Lᵀ, for the matrices from `begin` to `end`. LAPACK would take them one by one.

    `pivots` comes in as the added diagonal and leaves as D; `vectors` comes in as noise and leaves
    as the draws. `covariances` is filled unless it is empty.
    """
    order = len(slope)
    lower, inverse = np.empty((len(curvature), _LANES)), np.empty((len(curvature), _LANES))
    x, reciprocals, ratios = np.empty((order, _LANES)), np.empty((order, _LANES)), np.empty(_LANES)
    for start in range(begin, end, _LANES):
        first, lanes = np.uint64(start), np.uint64(min(_LANES, end - start))
        for place in range(len(lower)):
            for n in range(lanes):
                lower[place, n] = weight * curvature[place, first + n]
        for j in range(order):
            for n in range(lanes):
                x[j, n] = weight * slope[j, first + n]
        for j in range(order):
            corner = _place(j, j)
            for n in range(lanes):
                # What is left of the curvature is not negative, unless rounding has eaten it.
                pivots[j, first + n] += 0.0 if lower[corner, n] < 0 else lower[corner, n]
                reciprocals[j, n] = 1 / pivots[j, first + n]
            for i in range(order - 1, j, -1):
                place = _place(i, j)
                for n in range(lanes):
                    ratios[n] = lower[place, n] * reciprocals[j, n]
                    x[i, n] -= ratios[n] * x[j, n]
                for c in range(j + 1, i + 1):
                    target, source = _place(i, c), _place(c, j)
                    for n in range(lanes):
                        lower[target, n] -= ratios[n] * lower[source, n]
                for n in range(lanes):
                    lower[place, n] = ratios[n]
        for j in range(order - 1, -1, -1):
            for n in range(lanes):
                scale = reciprocals[j, n]
                x[j, n] = x[j, n] * scale + vectors[j, first + n] * np.sqrt(scale)
            for i in range(j + 1, order):
                place = _place(i, j)
                for n in range(lanes):
                    x[j, n] -= lower[place, n] * x[i, n]
            for n in range(lanes):
                vectors[j, first + n] = x[j, n]
            if len(covariances) == 0:
                continue
            # Takahashi's recurrence gives column j of the inverse from the later columns.
            for i in range(order - 1, j - 1, -1):
                target = _place(i, j)
                for n in range(lanes):
                    ratios[n] = reciprocals[j, n] * (i == j)
                for c in range(j + 1, order):
                    factor, source = _place(c, j), _place(max(i, c), min(i, c))
                    for n in range(lanes):
                        ratios[n] -= lower[factor, n] * inverse[source, n]
                for n in range(lanes):
                    inverse[target, n] = covariances[target, first + n] = ratios[n]


@native
def _place(row: int, column: int) -> int:
    return row * (row + 1) // 2 + column


class Quadratic(NamedTuple):
    """Σ_i (x_iᵀ·curvature_i·x_i − 2·slope_iᵀ·x_i) + constant, over the vectors x_i of a block.

    Coordinates come first and the vectors last, with any batch between. All is NumPy.

    Parameters
    ----------
    curvature
        Lower triangles in the order of `np.tril_indices`, of shape (k(k+1)/2, ..., m). Covariances
        are given and returned alike.
    slope
        Of shape (k, ..., m).
    constant
        Of shape (...).

    Examples
    --------
    >>> square = bp.extend.Quadratic(np.ones((1, 1)), np.full((1, 1), 3.0), 9.0)  # (x − 3)²
    >>> float(square.at(np.ones((1, 1))))
    4.0
    """

    curvature: Array
    slope: Array
    constant: Array

    def at(self, mean: Array, covariance: Array | None = None) -> Array:
        """The value at the vectors `mean`, or its expectation if they have a covariance."""

        def of_vectors(part: slice) -> Array:
            curvature, slope, own = (
                self.curvature[..., part],
                self.slope[..., part],
                mean[..., part],
            )
            moments = outer_products(own)
            if covariance is not None:
                moments += covariance[..., part]
            square = multiplicities(len(own)) @ np.einsum("t...m,t...m->t...", curvature, moments)
            return square - 2 * np.einsum("k...m,k...m->...", slope, own)

        count = mean.shape[-1]
        return sum(spread(of_vectors, count, 2 * len(mean) * mean.size / count)) + self.constant

    def plus(self, other: "Quadratic", weight: float) -> "Quadratic":
        """This one plus weight × the other, whose batch axes may have length one."""
        return Quadratic(*(own + weight * added for own, added in zip(self, other, strict=True)))

    def normals(self, weight: float, diagonal: Array) -> Normals:
        """For each vector, N(P⁻¹·weight·slope, P⁻¹) with P = weight·curvature + diag(diagonal)."""
        means, covariances = np.zeros(self.slope.shape), np.empty(self.curvature.shape)
        return Normals(means, covariances, self._solved(weight, diagonal, means, covariances))

    def draws(self, weight: float, diagonal: Array, noise: np.ndarray) -> np.ndarray:
        """A draw from each of the `normals`, made of standard normal noise."""
        drawn = np.array(noise, order="C")
        self._solved(weight, diagonal, drawn, np.empty((0, 0)))
        return drawn

    def _solved(
        self, weight: float, diagonal: Array, vectors: np.ndarray, covariances: np.ndarray
    ) -> float:
        """Gives the sum of the log determinants of the covariances, if those are wanted."""

        def flat(array: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(array).reshape(len(array), -1) if array.size else array

        curvature, slope = flat(self.curvature), flat(self.slope)
        pivots = np.empty(self.slope.shape)
        pivots[:] = diagonal
        pivots, vectors, covariances = flat(pivots), flat(vectors), flat(covariances)

        def solve(part: slice) -> float:
            ends = part.start, part.stop
            _eliminate(curvature, slope, float(weight), pivots, vectors, covariances, *ends)
            return -float(np.log(pivots[:, part]).sum()) if covariances.size else 0.0

        order, count = slope.shape
        return sum(spread(solve, count, order**2 * (order + 10) / 4, multiple=_LANES))
