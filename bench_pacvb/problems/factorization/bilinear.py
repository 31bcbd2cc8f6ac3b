"""The algebra of scores ⟨U_i, V_j⟩ + a_i + b_j: their moments, and squared errors by block."""

import jax.numpy as jnp
import numpy as np

from ..._support.native import native
from ..._support.numerics import Array
from ..._support.spreading import spread
from ...distributions.triangles import (
    Quadratic,
    multiplicities,
    row_of,
    triangle_size,
)
from .entries import Entries

# Among the coordinates of a lifted vector, the one that is constant.
_ONE = -1
# The moments of so many vectors are made at once, and then turned.
_TILE = 64
# Rows of a power of two in length would compete for the same few places in the cache.
_SKEW = 8


def bilinear_scores(rank: int, rows: Array, cols: Array) -> Array:
    """Vectors have their coordinates first: `rank` factors, then any offset."""
    product = (rows[:rank] * cols[:rank]).sum(axis=0)
    return product + rows[rank] + cols[rank] if len(rows) > rank else product


def whole_matrices(rank: int, rows: Array, cols: Array) -> Array:
    """From blocks (k, count, m) to every score, as (count, rows, columns)."""
    if len(rows) > rank:
        rows = jnp.concatenate([rows, jnp.ones_like(rows[:1])])
        cols = jnp.concatenate([cols[:rank], jnp.ones_like(cols[:1]), cols[rank:]])
    return jnp.einsum("kci,kcj->cij", rows, cols)


def entry_scores(rank: int, vectors: np.ndarray, rows: int, indices: np.ndarray) -> np.ndarray:
    """The scores (count, entries) from vectors (count, m, k), of which the first are the `rows`."""
    vectors = np.ascontiguousarray(vectors, dtype=np.float64).view()
    vectors.flags.writeable = False  # Numba would compile for each kind of array
    return _entry_scores(rank, vectors, rows, np.require(indices, np.int32, ["C", "W"]))


@native
def _entry_scores(rank: int, vectors: np.ndarray, rows: int, indices: np.ndarray) -> np.ndarray:
    scores = np.empty((len(vectors), len(indices)))
    for draw in range(len(vectors)):
        for entry in range(len(indices)):
            i, j = np.uint64(indices[entry, 0]), np.uint64(indices[entry, 1] + rows)
            score = 0.0
            for k in range(rank):
                score += vectors[draw, i, k] * vectors[draw, j, k]
            if vectors.shape[2] > rank:
                score += vectors[draw, i, rank] + vectors[draw, j, rank]
            scores[draw, entry] = score
    return scores


def _lifted(
    rank: int, mean: np.ndarray, covariance: np.ndarray | None, *, one_first: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The first and second moments of vectors with a one put before or after their offset.

    A score is the dot product of (U_i, a_i, 1) and (V_j, 1, b_j). Means (k, ..., m) give arrays
    with a row for each of the m vectors, which runs over the moments and within them the batch.
    """
    width, count = len(mean), mean.shape[-1]
    sources = np.arange(width + (width > rank))
    if width > rank:
        sources[rank:] = (_ONE, rank) if one_first else (rank, _ONE)
    means = np.require(mean.reshape(width, -1, count), np.float64, ["C", "W"])
    covariances = np.empty((0, 0, 0))
    if covariance is not None:
        covariances = np.require(covariance.reshape(-1, *means.shape[1:]), np.float64, ["C", "W"])
    firsts = np.empty((count, len(sources) * means.shape[1]))
    seconds = np.empty((count, triangle_size(len(sources)) * means.shape[1]))

    def fill(part: slice) -> None:
        _fill_moments(sources, means, covariances, part.start, firsts[part], seconds[part])

    spread(fill, count, 3 * seconds.shape[1], multiple=_TILE)
    return firsts, seconds


@native
def _fill_moments(
    sources: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    start: int,
    firsts: np.ndarray,
    seconds: np.ndarray,
) -> None:
    """Of the vectors from `start` on. `sources` has the coordinate of a mean for each place."""
    count, order, batch = len(firsts), len(sources), means.shape[1]
    x = np.ones((order * batch, min(count, _TILE) + _SKEW))
    products = np.empty((seconds.shape[1], x.shape[1]))
    for tile in range(0, count, _TILE):
        lines, read = np.uint64(min(_TILE, count - tile)), np.uint64(start + tile)
        for i in range(order):
            for b in range(batch):
                own, source = np.uint64(i * batch + b), np.uint64(sources[i])
                if sources[i] != _ONE:
                    for n in range(lines):
                        x[own, n] = means[source, b, read + n]
                for j in range(i + 1):
                    place = np.uint64((i * (i + 1) // 2 + j) * batch + b)
                    other = np.uint64(j * batch + b)
                    for n in range(lines):
                        products[place, n] = x[own, n] * x[other, n]
                    if len(covariances) and sources[i] != _ONE and sources[j] != _ONE:
                        cell = np.uint64(sources[i] * (sources[i] + 1) // 2 + sources[j])
                        for n in range(lines):
                            products[place, n] += covariances[cell, b, read + n]
        for n in range(lines):
            line = np.uint64(tile) + n
            for column in range(len(x)):
                firsts[line, column] = x[column, n]
            for column in range(len(products)):
                seconds[line, column] = products[column, n]


def score_moments(
    rank: int, indices: np.ndarray, means: list[np.ndarray], covariances: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of each entry's score, for independent normal vectors."""
    row_means, row_moments = _lifted(rank, means[0], covariances[0], one_first=False)
    col_means, col_moments = _lifted(rank, means[1], covariances[1], one_first=True)
    row_moments *= multiplicities(row_means.shape[1])

    def dot_products(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        vectors, width = np.concatenate([rows, cols])[None], rows.shape[1]

        def of_entries(part: slice) -> np.ndarray:
            return entry_scores(width, vectors, len(rows), indices[part])[0]

        return np.concatenate(spread(of_entries, len(indices), width / 3))

    mean = dot_products(row_means, col_means)
    return mean, dot_products(row_moments, col_moments) - mean**2


class SquaredErrors:
    """The mean of weight·(value − score)² over the entries."""

    def __init__(self, entries: Entries, rank: int) -> None:
        self._entries = entries
        self._rank = rank

    def risk_in_block(
        self, side: int, other_mean: np.ndarray, other_covariance: np.ndarray | None = None
    ) -> Quadratic:
        # With x this side's vector, a score is ⟨x, w⟩ + b: w is the other side's vector with a
        # one in place of its offset, and b is that offset.
        entries, width = self._entries, len(other_mean)
        other, moments = _lifted(self._rank, other_mean, other_covariance, one_first=True)
        shape = -1, *other_mean.shape[1:-1], entries.shape[side]
        moments, linear = (each.reshape(shape) for each in entries.shares(side, moments, other))
        constant = entries.mean_square
        if width > self._rank:
            constant = constant + (moments[-1] - 2 * linear[-1]).sum(axis=-1)
            linear = linear[:-1] - moments[row_of(width)][:-1]
        return Quadratic(moments[: triangle_size(width)], linear, constant)
