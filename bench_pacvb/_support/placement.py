"""Where a risk is computed: under the caller's trace, on the host, or compiled for a device."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import numpy as np

from .numerics import Array, block_length, full_precision, padded, theta_blocks

_HOST_TEMPORARIES = 2
_compiled = cache(jax.jit)


def host_is_the_device() -> bool:
    return jax.default_backend() == "cpu"


def risk_of_each(
    theta: Array,
    owner: Any,
    in_jax: Callable[[Any, Array], Array],
    on_host: Callable[[np.ndarray], np.ndarray] | None,
    cells_per_theta: int,
) -> Array:
    """For θ of shape (..., d), from two ways to compute it for an array (count, d).

    Under a trace it is `in_jax(owner, θ)`. Concrete values give NumPy, in float64 and bounded
    memory: by `on_host`, if there is one and no accelerator, and else by `in_jax`, compiled.
    """
    is_traced = isinstance(theta, jax.core.Tracer)
    if not is_traced:
        theta = np.asarray(theta, dtype=np.float64)
    if theta.shape[-1:] != (owner.dimension,):
        raise ValueError(f"θ must have shape (..., {owner.dimension}), not {theta.shape}.")
    rows = theta.reshape(-1, owner.dimension)
    if is_traced:
        return in_jax(owner, rows).reshape(theta.shape[:-1])
    if on_host is not None and host_is_the_device():
        values = on_host(rows)
    else:
        values = _compiled_in_blocks(rows, owner, in_jax, cells_per_theta)
    return values.reshape(theta.shape[:-1])[()]


def _compiled_in_blocks(
    rows: np.ndarray, owner: Any, in_jax: Callable[[Any, Array], Array], cells_per_theta: int
) -> np.ndarray:
    length = min(block_length(cells_per_theta), 1 << (len(rows) - 1).bit_length())
    values = np.empty(len(rows))
    with full_precision():
        placed = jax.device_put(owner)
        for start in range(0, len(rows), length):
            block = rows[start : start + length]
            result = np.asarray(_compiled(in_jax)(placed, padded(block, length)))
            values[start : start + length] = result[: len(block)]
    return values


def in_host_blocks(
    function: Callable[[np.ndarray], np.ndarray], theta: np.ndarray, examples: int
) -> np.ndarray:
    """A NumPy function that scores so many examples for each θ, in bounded memory."""
    values = np.empty(len(theta))
    with np.errstate(over="ignore", invalid="ignore"):  # as under XLA, the caller judges the result
        for block in theta_blocks(len(theta), _HOST_TEMPORARIES * examples):
            values[block] = function(theta[block])
    return values
