"""Each row's share of a mean. Shares add up to 1, and None stands for equal ones."""

import jax.numpy as jnp

from .._support.numerics import Array


def mean_over_rows(values: Array, shares: Array | None) -> Array:
    """Along the last axis, in NumPy or JAX."""
    return values.mean(axis=-1) if shares is None else values @ shares


def mean_over_batch(values: Array, shares: Array | None, chosen: Array) -> Array:
    """Unbiased for the mean over all rows, from the values of rows `chosen` uniformly."""
    if shares is None:
        return values.mean()
    return (values * jnp.asarray(shares)[chosen]).mean() * len(shares)
