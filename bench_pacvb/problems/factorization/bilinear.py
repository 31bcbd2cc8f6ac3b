"""The algebra of scores ⟨U_i, V_j⟩ + a_i + b_j: their moments, and squared errors by block."""

import jax.numpy as jnp
import numpy as np

from ..._support.native import native
from ..._support.numerics import Array
from ...distributions.triangles import (
    Quadratic,
    multiplicities,
    outer_products,
    row_of,
    triangle_size,
)
from .entries import Entries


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

    A score is the dot product of (U_i, a_i, 1) and (V_j, 1, b_j).
    """
    cut = rank + (not one_first)
    if has_offsets := len(mean) > rank:
        mean = np.concatenate([mean[:cut], np.ones_like(mean[:1]), mean[cut:]])
    moments = outer_products(mean)
    if covariance is not None:
        moments[: triangle_size(cut)] += covariance[: triangle_size(cut)]
        if has_offsets and one_first:
            moments[row_of(rank + 1)][:rank] += covariance[row_of(rank)][:rank]
            moments[-1] += covariance[-1]
    return mean, moments


def score_moments(
    rank: int, indices: np.ndarray, means: list[np.ndarray], covariances: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of each entry's score, for independent normal vectors."""
    row_means, row_moments = _lifted(rank, means[0], covariances[0], one_first=False)
    col_means, col_moments = _lifted(rank, means[1], covariances[1], one_first=True)
    row_moments *= multiplicities(len(row_means))[:, None]

    def dot_products(rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        vectors = np.concatenate([rows.T, cols.T])[None]
        return entry_scores(len(rows), vectors, rows.shape[1], indices)[0]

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
        moments, linear = entries.shares(side, moments), entries.shares(side, other, of_values=True)
        constant = entries.mean_square
        if width > self._rank:
            constant = constant + (moments[-1] - 2 * linear[-1]).sum(axis=-1)
            linear = linear[:-1] - moments[row_of(width)][:-1]
        return Quadratic(moments[: triangle_size(width)], linear, constant)
