"""Where a risk is computed: under the caller's trace, on the host, or compiled for a device."""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import numpy as np

from .numerics import Array, block_length, full_precision, padded, theta_blocks

_HOST_TEMPORARIES = 2
# NumPy gets through about so many scores in the time that a call of compiled code takes to start.
_FEW_CELLS = 2**13
_compiled = cache(jax.jit)


def host_is_the_device() -> bool:
    return jax.default_backend() == "cpu"


def risk_of_each(
    theta: Array,
    owner: Any,
    in_jax: Callable[[Any, Array], Array],
    on_host: Callable[[np.ndarray], np.ndarray] | None,
    cells_per_theta: int,
    in_numpy: Callable[[np.ndarray], np.ndarray] | None = None,
    *,
    stays_on_host: bool = False,
) -> Array:
    """For θ of shape (..., d), from some ways to compute it for an array (count, d).

    Under a trace it is `in_jax(owner, θ)`. Concrete values give NumPy, in float64 and bounded
    memory. With no accelerator that is by `on_host` if there is one, or by `in_numpy` for one θ or
    a few. Otherwise it is by `in_jax`, compiled.
    """
    is_traced = type(theta) is not np.ndarray and isinstance(theta, jax.core.Tracer)
    if not is_traced:
        theta = np.asarray(theta, dtype=np.float64)
    dimension, shape = owner.dimension, theta.shape
    if shape[-1:] != (dimension,):
        raise ValueError(f"θ must have shape (..., {dimension}), not {shape}.")
    rows = theta.reshape(-1, dimension)
    if is_traced:
        return in_jax(owner, rows).reshape(shape[:-1])
    is_few = len(rows) == 1 or 0 < len(rows) * cells_per_theta <= _FEW_CELLS
    if on_host is not None and (stays_on_host or host_is_the_device()):
        values = on_host(rows)
    elif in_numpy is not None and is_few and host_is_the_device():
        values = _unwarned(in_numpy, rows)
    else:
        values = _compiled_in_blocks(rows, owner, in_jax, cells_per_theta)
    return values[0] if len(shape) == 1 else values.reshape(shape[:-1])


@np.errstate(all="ignore")  # as under XLA, the caller judges the result
def _unwarned(function: Callable[[np.ndarray], np.ndarray], theta: np.ndarray) -> np.ndarray:
    return function(theta)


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
    if len(theta) == 1:
        return _unwarned(function, theta)
    values = np.empty(len(theta))
    for block in theta_blocks(len(theta), _HOST_TEMPORARIES * examples):
        values[block] = _unwarned(function, theta[block])
    return values
