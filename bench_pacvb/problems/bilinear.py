"""The algebra of scores ⟨U_i, V_j⟩ + a_i + b_j: their moments, and squared errors by block."""

import jax
import jax.numpy as jnp
import numpy as np

from ..numerics import Array, block_length
from .capabilities import Quadratic
from .entries import Entries


def bilinear_scores(rank: int, rows: Array, cols: Array) -> Array:
    """Vectors have their coordinates first: `rank` factors, then any offset."""
    product = (rows[:rank] * cols[:rank]).sum(axis=0)
    return product + rows[rank] + cols[rank] if len(rows) > rank else product


def whole_matrices(rank: int, rows: Array, cols: Array) -> Array:
    """From blocks (k, count, m) to every score, as (count, rows, columns)."""
    product = jnp.einsum("kci,kcj->cij", rows[:rank], cols[:rank])
    return product + rows[rank][:, :, None] + cols[rank][:, None] if len(rows) > rank else product


def score_moments(
    rank: int, indices: Array, means: list[Array], covariances: list[Array]
) -> tuple[Array, Array]:
    """The mean and the variance of each entry's score, for independent normal vectors."""
    row_mean, col_mean, row_covariance, col_covariance = (
        jnp.moveaxis(part, -1, 0) for part in (*means, *covariances)
    )

    def of_entry(index: Array) -> tuple[Array, Array]:
        u, v = row_mean[index[0]], col_mean[index[1]]
        around_u, around_v = row_covariance[index[0]], col_covariance[index[1]]
        by_u, by_v = v.at[rank:].set(1.0), u.at[rank:].set(1.0)
        variance = by_u @ around_u @ by_u + by_v @ around_v @ by_v
        return bilinear_scores(rank, u, v), variance + (around_u * around_v)[:rank, :rank].sum()

    length = min(len(indices), block_length(len(means[0]) ** 2))
    return jax.lax.map(of_entry, indices, batch_size=length)


class SquaredErrors:
    """The mean of weight·(value − score)² over the entries."""

    def __init__(self, entries: Entries, rank: int) -> None:
        self._entries = entries
        self._rank = rank

    def risk_in_block(
        self, side: int, other_mean: Array, other_covariance: Array | None = None
    ) -> Quadratic:
        # With x this side's vector, a score is ⟨x, w⟩ + b: w is the other side's vector with a
        # one in place of its offset, and b is that offset.
        rank, entries, other = self._rank, self._entries, other_mean
        if offsets := len(other) > rank:
            other = jnp.concatenate([other[:rank], jnp.ones_like(other[:1]), other[rank:]])
        moments = other[:, None] * other[None, :]
        if other_covariance is not None:
            uncertain = np.delete(np.arange(len(other)), [rank] if offsets else [])
            moments = moments.at[np.ix_(uncertain, uncertain)].add(other_covariance)
        moments = entries.sums(side, moments)
        linear = entries.sums(side, other, times_value=True)
        constant = (entries.weights * entries.values**2).sum()
        if offsets:
            constant += (moments[-1, -1] - 2 * linear[-1]).sum(axis=-1)
            moments, linear = moments[:-1, :-1], linear[:-1] - moments[:-1, -1]
        size = len(entries.values)
        return Quadratic(moments / size, linear / size, constant / size)
