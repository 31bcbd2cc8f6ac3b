"""Precision, threads, random streams and memory blocks, shared by all numerical code."""

import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import jax
import numpy as np

from .blas_threads import serial_blas as serial_blas
from .compilation_cache import persistent_compilation

# A NumPy array on the host, or a JAX array under a trace.
Array = Any
Seed = int | np.random.Generator

_BLOCK_CELLS = 2**19
_LARGE_SIZE = 2**16
_TRANSFERS = ("host_to_device", "device_to_device", "device_to_host")
_JAX_SETTINGS = {
    "enable_x64": True,
    "default_matmul_precision": "highest",
    "default_prng_impl": "threefry2x32",
    "threefry_partitionable": True,
    "legacy_prng_key": "allow",
    "numpy_rank_promotion": "allow",
    "numpy_dtype_promotion": "standard",
}


@contextmanager
def full_precision() -> Iterator[None]:
    """Float64, JAX's usual rules and the cache of compiled code, for this block only.

    A seed then gives the same result, whatever the user has set for their own JAX code. A fit runs
    within it. A posterior that draws in JAX enters it itself, since it outlives the fit.

    Returns
    -------
    context manager

    Examples
    --------
    >>> import jax.numpy as jnp
    >>> with bp.extend.full_precision():
    ...     print(jnp.asarray(np.ones(1)).dtype)
    float64
    """
    with persistent_compilation(), jax_settings():
        yield


@contextmanager
def jax_settings(*, is_lasting: bool = False) -> Iterator[None]:
    """JAX keeps them for each thread. Lasting ones hold even if the user's change meanwhile."""
    with ExitStack() as settings:
        for name, value in _JAX_SETTINGS.items():
            # Most are JAX's defaults, and to set them all would slow a small fit.
            if is_lasting or getattr(jax.config, f"jax_{name}") != value:
                settings.enter_context(getattr(jax, name)(value))
        guards = (getattr(jax.config, f"jax_transfer_guard_{way}") for way in _TRANSFERS)
        if is_lasting or any(guards):
            settings.enter_context(jax.transfer_guard("allow"))
        yield


def random_stream(seed: Seed, purpose: str) -> np.random.Generator:
    """A stream apart from other purposes' and from `default_rng(seed)`, which made many an X.

    Parameters
    ----------
    seed
        A whole number. A generator is returned as it is.
    purpose
        Any text, such as the backend's name.

    Returns
    -------
    numpy.random.Generator

    Examples
    --------
    >>> from bench_pacvb.extend import random_stream
    >>> random_stream(0, "pilot").random() == random_stream(0, "main run").random()
    False
    """
    if isinstance(seed, np.random.Generator):
        return seed
    key = (zlib.crc32(purpose.encode()),)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def block_length(cells_per_item: int) -> int:
    return max(1, _BLOCK_CELLS // cells_per_item)


def blocks(count: int, cells_per_item: int) -> list[slice]:
    """Slices of range(count), each small enough for its temporaries to stay near the cache.

    Parameters
    ----------
    count
        The number of items, such as particles.
    cells_per_item
        How many numbers the work on one item takes.

    Returns
    -------
    list of slice

    Examples
    --------
    >>> theta, X = np.ones((5000, 2)), np.ones((1000, 2))
    >>> parts = bp.extend.blocks(len(theta), len(X))
    >>> np.concatenate([(theta[part] @ X.T).mean(axis=1) for part in parts]).shape
    (5000,)
    """
    length = block_length(cells_per_item)
    return [slice(start, min(start + length, count)) for start in range(0, count, length)]


def theta_blocks(count: int, examples: int) -> list[slice]:
    """As `blocks`, but data that fit no cache anyway are read for several θ at once."""
    return blocks(count, max(min(examples, _LARGE_SIZE), examples // 8))


def padded(array: np.ndarray, length: int) -> np.ndarray:
    """Repeat the last item up to `length`, so that a short block reuses a compilation."""
    if len(array) == length:
        return array
    return np.concatenate([array, np.repeat(array[-1:], length - len(array), axis=0)])
