"""Encoding, scaling and imputation that look at the prior rows alone.

A certificate needs a prior that does not depend on the certified rows. These steps change what the
prior means, so they are fitted on rows set aside for that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._support import checks
from .._support.memory import memory_limit, shortage
from .._support.sparse_tables import Rows, refuse_cells, side_by_side, with_entries
from .dataset import Dataset

# The prior rows know a rare feature's spread poorly, so its scaled values can be huge.
CLIP = 10.0
# So far out that a model stays linear in its user's units, on any but a mistyped value.
_DISTANT_CLIP = 1000.0
_INFINITE = "The inputs have infinite values"

#: For each categorical column, the categories that get an indicator.
Levels = dict[int, list[float]]


@dataclass(frozen=True)
class Scaling:
    """Plain data, so that it can be saved with a posterior."""

    levels: Levels
    mean: list[float]
    spread: list[float]
    #: The output columns that are 0 on every row.
    zeroed: tuple[int, ...] = ()
    clip: float = CLIP

    @classmethod
    def fitted(cls, rows: np.ndarray, categorical: Sequence[int] = ()) -> Self:
        """For suites. A column that is constant on `rows` is centred, and keeps its units."""
        columns = np.arange(rows.shape[1])[list(categorical)].tolist()  # −1 is the last
        seen = {index: np.unique(_present(rows[:, index])).tolist() for index in columns}
        mean, deviation = _moments(rows, seen)
        return cls(seen, mean.tolist(), np.where(deviation > 0, deviation, 1.0).tolist())

    @classmethod
    def unit_free(cls, rows: Rows, levels: Levels) -> Self:
        """Gives the same output after any increasing affine map of a numeric column.

        So a column that is constant on `rows` becomes 0. The exception is the indicator of a
        category in `levels` that `rows` lack, which is scaled as if one of them had it. With no
        rows at all, the numbers stay as they are. Sparse rows are not centred, so of them this
        holds for a change of units alone.
        """
        if not rows.shape[0]:
            return cls.unscaled(rows.shape[1], levels)
        if sparse.issparse(rows):
            return cls._uncentred(_sizes_of_entries(rows))
        mean, deviation = _moments(rows, levels)
        is_indicator = np.isin(_sources(rows.shape[1], levels), list(levels))
        deviation[is_indicator & (mean == 0)] = len(rows) ** -0.5
        zeroed = tuple(np.flatnonzero(deviation == 0).tolist())
        spread = np.where(deviation > 0, deviation, 1.0)
        spread[is_indicator] = spread[is_indicator].clip(min=1 / CLIP)
        return cls(levels, mean.tolist(), spread.tolist(), zeroed, _DISTANT_CLIP)

    @classmethod
    def _uncentred(cls, sizes: np.ndarray) -> Self:
        spread, zeroed = np.where(sizes > 0, sizes, 1.0), np.flatnonzero(sizes == 0)
        return cls({}, [0.0] * len(sizes), spread.tolist(), tuple(zeroed.tolist()), _DISTANT_CLIP)

    @classmethod
    def unscaled(cls, columns: int, levels: Levels) -> Self:
        """Encodes the categories, and leaves every number as it is."""
        width = len(_sources(columns, levels))
        return cls(levels, [0.0] * width, [1.0] * width, clip=float(np.finfo(float).max))

    def __call__(self, inputs: Any) -> Rows:
        """Centre, scale and clip each column. A missing cell gets the mean."""
        if sparse.issparse(inputs) and not self.levels and not any(self.mean):
            return self._of_sparse(inputs)
        scaled = _encoded(_table(inputs), self.levels)
        with np.errstate(over="ignore"):  # it is clipped
            scaled -= self.mean
            scaled /= self.spread
        scaled[np.isnan(scaled)] = 0.0
        scaled[:, self.zeroed] = 0.0
        return scaled.clip(-self.clip, self.clip, out=scaled)

    def _of_sparse(self, table: sparse.csr_array) -> sparse.csr_array:
        refuse_cells(table, np.isinf, _INFINITE)
        with np.errstate(over="ignore"):  # it is clipped
            scaled = table.data / np.array(self.spread)[table.indices]
        scaled[np.isnan(scaled) | np.isin(table.indices, self.zeroed)] = 0.0
        return with_entries(table, scaled.clip(-self.clip, self.clip, out=scaled))

    def to_original_units(self, has_intercept: bool) -> sparse.csr_array:
        """The matrix from coefficients of the output to those of unscaled columns and indicators.

        With `has_intercept`, the first of each is the intercept.
        """
        factors = 1 / np.array(self.spread)
        factors[list(self.zeroed)] = 0.0
        slopes = sparse.diags_array(factors, format="csr")
        if not has_intercept:
            return slopes
        shifts = -(factors * self.mean)[None]
        return sparse.block_array([[np.ones((1, 1)), shifts], [None, slopes]], format="csr")


def _table(inputs: Any) -> np.ndarray:
    if isinstance(inputs, tuple):
        raise ValueError("This problem needs a table, but the data set is a matrix's entries.")
    table = np.asarray(checks.dense("X", inputs), dtype=np.float64)
    if table.ndim != 2:
        raise ValueError(f"The inputs must be a table, but their shape is {table.shape}.")
    checks.refuse_where(np.isinf(table), _INFINITE)
    return table


def _present(column: np.ndarray) -> np.ndarray:
    return column[~np.isnan(column)]


def _sources(columns: int, levels: Levels) -> np.ndarray:
    """For each output column, the input column that it comes from."""
    widths = [len(levels[index]) if index in levels else 1 for index in range(columns)]
    return np.repeat(np.arange(columns), widths)


def _place(index: int, sources: np.ndarray) -> slice:
    return slice(*sources.searchsorted([index, index + 1]))


def _encoded(table: np.ndarray, levels: Levels) -> np.ndarray:
    """A new array."""
    if not levels:
        return table.copy(order="K")
    sources = _sources(table.shape[1], levels)
    if (needed := 8.0 * len(table) * len(sources)) > memory_limit():
        raise ValueError(
            f"With a column for each category, the {len(table):,} × {len(sources):,} table "
            f"{shortage(needed)}. Merge rare categories, or leave such a column out."
        )
    encoded = table.take(sources, axis=1)
    for index, codes in levels.items():
        column = table[:, index, None]
        np.copyto(encoded[:, _place(index, sources)], column == codes, where=~np.isnan(column))
    return encoded


def _moments(rows: np.ndarray, levels: Levels) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation of each output column's present cells. Indicators are only counted."""
    sources = _sources(rows.shape[1], levels)
    mean, deviation = (each[sources] for each in _moments_of_numbers(rows))
    for index, codes in levels.items():
        seen = np.sort(_present(rows[:, index]))
        shares = (seen.searchsorted(codes, "right") - seen.searchsorted(codes)) / max(len(seen), 1)
        place = _place(index, sources)
        mean[place], deviation[place] = shares, np.sqrt(shares * (1 - shares))
    return mean, deviation


def _moments_of_numbers(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    seen = np.ma.masked_invalid(rows)
    varies = (seen.max(axis=0) > seen.min(axis=0)).filled(False)
    # In a power of two near each column's size, where no square overflows or underflows.
    units = np.ldexp(0.5, np.frexp(np.abs(seen).max(axis=0).filled(1.0))[1])
    seen = np.ma.array(seen.data / units, mask=seen.mask)
    deviation = np.where(varies, units * seen.std(axis=0).filled(1.0), 0.0)
    return units * seen.mean(axis=0).filled(0.0), deviation


def _sizes_of_entries(rows: sparse.csr_array) -> np.ndarray:
    """The root mean square of each column's values other than zero.

    A deviation would count the zeros too, and so make a rare word weigh far more than a common one.
    """
    is_seen, width = np.isfinite(rows.data) & (rows.data != 0), rows.shape[1]
    sizes, columns = np.abs(rows.data[is_seen]), rows.indices[is_seen]
    units = np.zeros(width)  # in which no square overflows or underflows
    np.maximum.at(units, columns, sizes)
    squares = np.bincount(columns, (sizes / units[columns]) ** 2, width)
    return units * np.sqrt(squares / np.bincount(columns, minlength=width).clip(min=1))


def prepared(dataset: Dataset, prior_rows: np.ndarray) -> Rows:
    if dataset.is_prepared:
        return dataset.inputs if sparse.issparse(dataset.inputs) else np.asarray(dataset.inputs)
    table = _table(dataset.inputs)
    return Scaling.fitted(table[prior_rows], dataset.categorical)(table)


def with_ones(table: Rows) -> Rows:
    return side_by_side(np.ones((table.shape[0], 1)), table)
