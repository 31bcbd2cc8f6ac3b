"""Time calls in turn, and beside the machine's rate of float32 products."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import jax
import numpy as np

_ROUNDS = 5
_SQUARE = 1536


def median_seconds(contestants: Sequence[Callable[[], object]]) -> list[float]:
    """They take turns, so that a drift in the machine's speed hits all alike."""
    seconds = np.empty((1 + _ROUNDS, len(contestants)))
    for row in seconds:
        for column, run in enumerate(contestants):
            start = time.perf_counter()
            run()
            row[column] = time.perf_counter() - start
    return np.median(seconds[1:], axis=0).tolist()  # the first round compiles


def beside_products(
    call: Callable[[], object], operations: float, seed: int
) -> tuple[float, float]:
    """The call's GFLOP/s, and the better of NumPy's and XLA's on square matrices."""
    square = np.random.default_rng(seed).standard_normal((2, _SQUARE, _SQUARE), np.float32)
    on_device = jax.device_put(tuple(square))
    product = jax.jit(partial(jax.numpy.matmul, precision="highest"))
    own, *products = median_seconds(
        [call, lambda: square[0] @ square[1], lambda: product(*on_device).block_until_ready()]
    )
    return 1e-9 * operations / own, 2e-9 * _SQUARE**3 / min(products)
