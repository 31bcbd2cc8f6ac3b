"""Pairwise ranking risks from one sort and one pass over the scores, without the pairs."""

import jax
import jax.numpy as jnp

from ..._support.numerics import Array

_MAGNITUDE = 2**63 - 1
_UNROLL = 4


def _flip_negatives(bits: Array) -> Array:
    """Maps a float's bits to an integer that sorts as the float does. Its own inverse."""
    return jnp.where(bits < 0, bits ^ _MAGNITUDE, bits)


def _keys(scores: Array, positive: Array) -> Array:
    """Integers that sort as the scores do, with negatives leading ties.

    XLA sorts bare integers several times faster than floats or key-value pairs, so the label
    rides in the last bit of the score.
    """
    scores = jnp.where(scores == 0, 0.0, scores.astype(jnp.float64))  # −0 ties with 0
    bits = jax.lax.bitcast_convert_type(scores, jnp.int64)
    return (_flip_negatives(bits & ~1) & ~1) | positive


def _sorted(keys: Array) -> Array:
    return jax.lax.sort(keys, dimension=1, is_stable=False)


def _sorted_with_labels(scores: Array, positive: Array) -> tuple[Array, Array]:
    """Scores (count, n) in rising order with their labels, both as (n, count)."""
    keys = _sorted(_keys(jax.lax.stop_gradient(scores), positive)).T
    values = jax.lax.bitcast_convert_type(_flip_negatives(keys) & ~1, jnp.float64)
    return values, (keys & 1).astype(jnp.float64)


def misordered_pairs(scores: Array, positive: Array) -> Array:
    """How many (positive, negative) pairs each row of scores puts in the wrong order; ties ½."""

    def step(carry: Array, item: tuple[Array, Array]) -> tuple[Array, None]:
        previous, positives_below, tied_negatives, total = carry
        value, is_positive = item
        tied_negatives = jnp.where(value == previous, tied_negatives, 0) + 1 - is_positive
        total += jnp.where(is_positive, tied_negatives / 2, positives_below)
        return (value, positives_below + is_positive, tied_negatives, total), None

    values, labels = _sorted_with_labels(scores, positive)
    zero = jnp.zeros_like(values[0])
    return jax.lax.scan(step, (zero, zero, zero, zero), (values, labels), unroll=_UNROLL)[0][-1]


@jax.custom_jvp
def summed_pair_hinge(scores: Array, positive: Array) -> Array:
    """Σ (1 − s₊ + s₋)₊: for each negative, its height above the lowered positives beneath it."""

    def step(carry: Array, item: tuple[Array, Array]) -> tuple[Array, None]:
        positives_below, their_sum, total = carry
        value, is_positive = item
        total += (1 - is_positive) * (positives_below * value - their_sum)
        return (positives_below + is_positive, their_sum + is_positive * value, total), None

    values, labels = _sorted_with_labels(scores - positive, positive)
    zero = jnp.zeros_like(values[0])
    return jax.lax.scan(step, (zero, zero, zero), (values, labels), unroll=_UNROLL)[0][-1]


@summed_pair_hinge.defjvp
def _hinge_derivative(primals: tuple[Array, Array], tangents: tuple[Array, Array]) -> Array:
    """A score's slope is its number of pairs inside the margin. Integer keys hide that from JAX."""
    scores, positive = primals
    keys = _keys(scores - positive, positive)
    in_order = _sorted(keys)
    places = jax.vmap(jnp.searchsorted)(in_order, keys)
    positives_below = jnp.take_along_axis(jnp.cumsum(in_order & 1, axis=1), places, 1) - positive
    negatives_above = (~positive).sum() - (places - positives_below)
    slopes = jnp.where(positive, -negatives_above, positives_below).astype(scores.dtype)
    return (slopes * (scores - positive)).sum(axis=1), (slopes * tangents[0]).sum(axis=1)
