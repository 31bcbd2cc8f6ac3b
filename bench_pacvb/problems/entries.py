"""The observed entries of a matrix, and sums over the entries of each of its rows or columns."""

import copy
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from .. import checks
from ..numerics import Array, block_length
from .tracing import Traceable

# A dense product beats gathers while the matrix is small and a twentieth of it is observed.
DENSE_CELLS = 4_000_000
DENSE_CELLS_PER_ENTRY = 20


def checked_indices(inputs: Any, shape: tuple[int, int] | None = None) -> np.ndarray:
    """(rows, cols) as an integer array with a row an entry."""
    if not isinstance(inputs, tuple | list) or len(inputs) != 2:
        raise ValueError("The entries' positions must be a pair (rows, cols) of index arrays.")
    names = ("rows", "cols")
    both = [checks.finite_array(name, part, 1) for name, part in zip(names, inputs, strict=True)]
    checks.same_length(rows=len(both[0]), cols=len(both[1]))
    for side, (name, index) in enumerate(zip(names, both, strict=True)):
        checks.refuse_where(index % 1 != 0, f"{name} has indices that are not whole numbers")
        checks.refuse_where(index < 0, f"{name} has negative indices")
        limit = 2**31 if shape is None else shape[side]
        checks.refuse_where(index >= limit, f"{name} has indices outside 0 to {limit - 1}")
    return np.column_stack(both).astype(np.int32)


def checked_shape(shape: Any) -> tuple[int, int]:
    if np.shape(shape) != (2,):
        raise ValueError(f"shape must be (rows, columns), not {shape!r}.")
    return checks.whole_number("shape[0]", shape[0]), checks.whole_number("shape[1]", shape[1])


def smallest_shape(indices: np.ndarray) -> tuple[int, int]:
    return int(indices[:, 0].max()) + 1, int(indices[:, 1].max()) + 1


class Entries(Traceable):
    """An entry may be observed more than once. Each has a weight of one unless `reweighted`."""

    weights: Array = 1.0
    counts: Array
    totals: Array

    def __init__(self, indices: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> None:
        self.indices = indices
        self.values = values
        self.shape = shape
        self.is_dense = shape[0] * shape[1] <= min(DENSE_CELLS, DENSE_CELLS_PER_ENTRY * len(values))
        if self.is_dense:
            self.counts, self.totals = self.dense_sums()

    def reweighted(self, values: Array, weights: Array) -> Self:
        """The same positions with other values and weights, under a trace."""
        changed = copy.copy(self)
        changed.values, changed.weights = values, weights
        if self.is_dense:
            cells = jnp.zeros(self.shape).at[self.indices[:, 0], self.indices[:, 1]]
            changed.counts, changed.totals = cells.add(weights), cells.add(weights * values)
        return changed

    def dense_sums(self) -> tuple[np.ndarray, np.ndarray]:
        """How often each cell is observed, and the sum of its values."""
        counts, totals = np.zeros(self.shape), np.zeros(self.shape)
        np.add.at(counts, tuple(self.indices.T), 1.0)
        np.add.at(totals, tuple(self.indices.T), self.values)
        return counts, totals

    def sums(self, side: int, features: Array, *, times_value: bool = False) -> Array:
        """For each index on `side`, the weighted sum over its entries of the other side's features.

        `features` has shape (..., m_other) and the result (..., m_side).
        """
        flat = features.reshape(-1, features.shape[-1])
        if self.is_dense:
            weights: Array = self.totals if times_value else self.counts
            summed = flat @ (weights.T if side == 0 else weights)
        else:
            weights = self.weights * (self.values if times_value else jnp.ones_like(self.values))
            summed = self._scattered(side, flat.T, weights).T
        return summed.reshape(*features.shape[:-1], self.shape[side])

    def _scattered(self, side: int, features: Array, weights: Array) -> Array:
        length = min(block_length(features.shape[1]), len(weights))

        def in_blocks(array: Array) -> Array:
            return jnp.pad(array, (0, -len(array) % length)).reshape(-1, length)

        def add(total: Array, block: tuple[Array, Array, Array]) -> tuple[Array, None]:
            own, other, weight = block
            return total.at[own].add(features[other] * weight[:, None]), None

        columns = self.indices[:, side], self.indices[:, 1 - side], weights
        empty = jnp.zeros((self.shape[side], features.shape[1]))
        return jax.lax.scan(add, empty, tuple(map(in_blocks, columns)))[0]
