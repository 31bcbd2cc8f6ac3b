"""Run a compiled kernel on blocks of particles of one fixed size.

The pilot, the frozen run and every effort then share one compilation, and a block fits the cache.
"""

from collections.abc import Callable, Sequence

import numpy as np

from bench_pacvb._support.numerics import Array, padded


def in_blocks(
    kernel: Callable[..., Sequence[Array]], length: int, *arrays: np.ndarray
) -> list[np.ndarray]:
    """The kernel's results, each with a row a particle, as have `arrays`."""
    count = len(arrays[0])
    # All blocks are dispatched before any is awaited, so the host draws noise while XLA works.
    results = [
        kernel(*(padded(array[start : start + length], length) for array in arrays))
        for start in range(0, count, length)
    ]
    return [np.concatenate(parts)[:count] for parts in zip(*results, strict=True)]
