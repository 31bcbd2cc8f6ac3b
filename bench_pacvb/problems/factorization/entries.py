"""The observed entries of a matrix, and sums over the entries of each of its rows or columns."""

import copy
from typing import Any, NamedTuple, Self

import numpy as np

from ..._support import checks
from ..._support.native import native
from ..._support.tracing import Traceable

# Under JAX, a dense product beats gathers while the matrix is small and a twentieth is observed.
DENSE_CELLS = 4_000_000
DENSE_CELLS_PER_ENTRY = 20
# On the host, it beats the loop over the entries while a third is.
_HOST_CELLS_PER_ENTRY = 3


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


class _Lines(NamedTuple):
    """The entries in order of one side's index: line i has those from starts[i] to starts[i+1]."""

    order: np.ndarray
    starts: np.ndarray
    partners: np.ndarray


class Entries(Traceable):
    """An entry may be observed more than once. Each has a weight of one unless `reweighted`."""

    _weights: np.ndarray | float = 1.0

    def __init__(self, indices: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> None:
        self.indices = indices
        self.values = values
        self.shape = shape
        self.mean_square = float(np.mean(values**2))
        self.is_dense = shape[0] * shape[1] <= min(DENSE_CELLS, DENSE_CELLS_PER_ENTRY * len(values))
        if self.is_dense:
            self.counts, self.totals = self.dense_sums()
        self._lines: dict[int, _Lines] = {}
        self._coefficients: dict[tuple[int, bool], np.ndarray] = {}

    def reweighted(self, values: np.ndarray, weights: np.ndarray) -> Self:
        """The same positions with other values and weights, for use on the host."""
        changed = copy.copy(self)
        changed.values, changed._weights, changed._coefficients = values, weights, {}
        changed.is_dense = False
        changed.mean_square = float(np.mean(weights * values**2))
        return changed

    def dense_sums(self) -> tuple[np.ndarray, np.ndarray]:
        """How often each cell is observed, and the sum of its values."""
        counts, totals = np.zeros(self.shape), np.zeros(self.shape)
        np.add.at(counts, tuple(self.indices.T), 1.0)
        np.add.at(totals, tuple(self.indices.T), self.values)
        return counts, totals

    def shares(self, side: int, features: np.ndarray, *, of_values: bool = False) -> np.ndarray:
        """What each index on `side` adds to the entries' mean of weight × the other's features.

        `features` has shape (..., m_other) and the result (..., m_side). With `of_values`, each
        weight is multiplied by the entry's value.
        """
        flat = features.reshape(-1, features.shape[-1])
        if (side, of_values) not in self._coefficients:
            self._coefficients[side, of_values] = self._coefficients_of(side, of_values)
        coefficients = self._coefficients[side, of_values]
        if coefficients.ndim == 2:
            summed = flat @ coefficients
        else:
            _, starts, partners = self._lines[side]
            summed = np.empty((len(flat), self.shape[side]))
            _sum_by_line(starts, partners, coefficients, np.ascontiguousarray(flat.T), summed)
        return summed.reshape(*features.shape[:-1], self.shape[side])

    def _coefficients_of(self, side: int, of_values: bool) -> np.ndarray:
        """A matrix (m_other, m_side) if most cells are observed; else one for each entry."""
        size = len(self.values)
        if self.is_dense and self.counts.size <= _HOST_CELLS_PER_ENTRY * size:
            cells = (self.totals if of_values else self.counts) / size
            return np.ascontiguousarray(cells.T) if side == 0 else cells
        if side not in self._lines:
            order = np.lexsort((self.indices[:, 1 - side], self.indices[:, side]))
            starts = np.searchsorted(self.indices[order, side], np.arange(self.shape[side] + 1))
            partners = self.indices[order, 1 - side].astype(np.uint32)
            self._lines[side] = _Lines(order, starts, partners)
        weights = self._weights * (self.values if of_values else np.ones(size))
        return weights[self._lines[side].order] / size


@native
def _sum_by_line(
    starts: np.ndarray,
    partners: np.ndarray,
    weights: np.ndarray,
    features: np.ndarray,
    summed: np.ndarray,
) -> None:
    """A sparse matrix times features (m_other, f), into `summed` (f, m_side)."""
    width = features.shape[1]
    total = np.empty(width)
    for line in range(len(starts) - 1):
        for f in range(width):
            total[f] = 0.0
        entry, end = starts[line], starts[line + 1]
        while entry + 4 <= end:  # four at a time, so that the total is read and written less often
            a, b = partners[entry], partners[entry + 1]
            c, d = partners[entry + 2], partners[entry + 3]
            wa, wb = weights[entry], weights[entry + 1]
            wc, wd = weights[entry + 2], weights[entry + 3]
            for f in range(width):
                first = wa * features[a, f] + wb * features[b, f]
                total[f] += first + wc * features[c, f] + wd * features[d, f]
            entry += 4
        for rest in range(entry, end):
            a, wa = partners[rest], weights[rest]
            for f in range(width):
                total[f] += wa * features[a, f]
        for f in range(width):
            summed[f, line] = total[f]
