"""The observed entries of a matrix, and sums over the entries of each of its rows or columns."""

import copy
import itertools
from typing import Any, NamedTuple, Self

import numpy as np

from ..._support import checks
from ..._support.native import native
from ..._support.spreading import spread
from ..._support.tracing import Traceable

# Under JAX, a dense product beats gathers while the matrix is small and a twentieth is observed.
DENSE_CELLS = 4_000_000
DENSE_CELLS_PER_ENTRY = 20
# On the host, it beats the loop over the entries while a third is.
_HOST_CELLS_PER_ENTRY = 3
# To start a line and write its sums takes as long as so many entries.
_ENTRIES_PER_LINE = 8
# A matrix product for fewer lines spends most of its time reading the features.
_PRODUCT_LINES = 256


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
    #: In entries, the work on all the lines before each.
    work: np.ndarray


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
        self._coefficients: list[tuple[np.ndarray, np.ndarray]] = []

    def reweighted(self, values: np.ndarray, weights: np.ndarray) -> Self:
        """The same positions with other values and weights, for use on the host."""
        changed = copy.copy(self)
        changed.values, changed._weights, changed._coefficients = values, weights, []
        changed.is_dense = False
        changed.mean_square = float(np.mean(weights * values**2))
        return changed

    def dense_sums(self) -> tuple[np.ndarray, np.ndarray]:
        """How often each cell is observed, and the sum of its values."""
        counts, totals = np.zeros(self.shape), np.zeros(self.shape)
        np.add.at(counts, tuple(self.indices.T), 1.0)
        np.add.at(totals, tuple(self.indices.T), self.values)
        return counts, totals

    def shares(self, side: int, plain: np.ndarray, by_value: np.ndarray) -> list[np.ndarray]:
        """What each index on `side` adds to the entries' mean of weight × the other's features.

        The features have shapes (m_other, f), and each result (f, m_side). For the second,
        each weight is multiplied by the entry's value.
        """
        if not self._coefficients:
            self._coefficients = self._coefficients_of_both_sides()
        features, width = (plain, by_value), plain.shape[1] + by_value.shape[1]
        sums = [np.empty((each.shape[1], self.shape[side])) for each in features]
        jobs = list(zip(self._coefficients[side], features, sums, strict=True))

        def by_products(part: slice) -> None:
            for cells, feature, summed in jobs:
                np.matmul(feature.T, cells[:, part], out=summed[:, part])

        def by_lines(part: slice) -> None:
            first, end = (int(lines.work.searchsorted(at)) for at in (part.start, part.stop))
            for weights, feature, summed in jobs:
                _sum_by_line(lines.starts, lines.partners, weights, feature, summed, first, end)

        if self._is_mostly_observed:
            spread(by_products, self.shape[side], len(plain) * width / 20, multiple=_PRODUCT_LINES)
        else:
            # Lines differ widely in length, so the slices are of the work.
            lines = self._lines[side]
            spread(by_lines, int(lines.work[-1]), width / 4)
        return sums

    @property
    def _is_mostly_observed(self) -> bool:
        return self.is_dense and self.counts.size <= _HOST_CELLS_PER_ENTRY * len(self.values)

    def _coefficients_of_both_sides(self) -> list[tuple[np.ndarray, np.ndarray]]:
        def of_sides(part: slice) -> list[tuple[np.ndarray, np.ndarray]]:
            return [self._coefficients_of(side) for side in range(part.start, part.stop)]

        return list(itertools.chain(*spread(of_sides, 2, 5 * len(self.values))))

    def _coefficients_of(self, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Weights, and weights × values: matrices (m_other, m_side), or one for each entry."""
        size = len(self.values)
        if self._is_mostly_observed:
            counts, totals = (
                np.ascontiguousarray(cells.T if side == 0 else cells) / size
                for cells in (self.counts, self.totals)
            )
            return counts, totals
        if side not in self._lines:
            order, starts, partners = _sorted_by_line(self.indices, side, *self.shape)
            work = starts + _ENTRIES_PER_LINE * np.arange(len(starts))
            self._lines[side] = _Lines(order, starts, partners, work)
        order = self._lines[side].order
        weights, values = np.broadcast_to(self._weights / size, size)[order], self.values[order]
        values *= weights
        return weights, values


@native
def _sorted_by_line(
    indices: np.ndarray, side: int, rows: int, cols: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Two counting sorts: by the other side's index, so that it is read in order, then by this."""
    order, spare = np.arange(len(indices), dtype=np.uint32), np.empty(len(indices), np.uint32)
    for key in (1 - side, side):
        counts = np.zeros(1 + (cols if key else rows), np.int64)
        for line in indices[:, key]:
            counts[line + 1] += 1
        starts = np.cumsum(counts)
        places = starts.copy()
        for entry in order:
            spare[places[indices[entry, key]]] = entry
            places[indices[entry, key]] += 1
        order, spare = spare, order
    for place, entry in enumerate(order):
        spare[place] = indices[entry, 1 - side]
    return order, starts, spare


@native
def _sum_by_line(
    starts: np.ndarray,
    partners: np.ndarray,
    weights: np.ndarray,
    features: np.ndarray,
    summed: np.ndarray,
    first_line: int,
    end_line: int,
) -> None:
    """A sparse matrix times features (m_other, f), into those lines of `summed` (f, m_side)."""
    width = features.shape[1]
    total = np.empty(width)
    for line in range(np.uint64(first_line), np.uint64(end_line)):
        for f in range(width):
            total[f] = 0.0
        entry, end = starts[line], starts[line + np.uint64(1)]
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
