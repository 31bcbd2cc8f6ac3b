"""Encoding, scaling and imputation that look at the prior rows alone.

A certificate needs a prior that does not depend on the certified rows. These steps change what the
prior means, so they are fitted on rows set aside for that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .. import checks
from .dataset import Dataset

# The prior rows know a rare feature's spread poorly, so its scaled values can be huge.
CLIP = 10.0


@dataclass(frozen=True)
class Scaling:
    """Plain data, so that it can be saved with a posterior."""

    #: For each categorical column, the categories that get an indicator.
    levels: dict[int, list[float]]
    mean: list[float]
    spread: list[float]

    @classmethod
    def of(cls, dataset: Dataset, prior_rows: np.ndarray) -> Self:
        return cls.fitted(_table(dataset.inputs)[prior_rows], dataset.categorical)

    @classmethod
    def fitted(cls, rows: np.ndarray, categorical: Sequence[int] = ()) -> Self:
        levels = {}
        for column in categorical:
            seen = np.unique(rows[~np.isnan(rows[:, column]), column]).tolist()
            levels[column] = seen[1:] if len(seen) == 2 else seen
        seen = np.ma.masked_invalid(_encoded(rows, levels))
        varies = (seen.max(axis=0) > seen.min(axis=0)).filled(False)
        # In a power of two near each column's size, where no square overflows or underflows.
        units = np.ldexp(0.5, np.frexp(np.abs(seen).max(axis=0).filled(1.0))[1])
        seen = np.ma.array(seen.data / units, mask=seen.mask)
        spread = np.where(varies, units * seen.std(axis=0).filled(1.0), 1.0)
        return cls(levels, (units * seen.mean(axis=0).filled(0.0)).tolist(), spread.tolist())

    def __call__(self, inputs: Any) -> np.ndarray:
        """Centre, scale and clip each column. A missing cell gets the mean."""
        scaled = (_encoded(_table(inputs), self.levels) - self.mean) / self.spread
        return np.clip(np.nan_to_num(scaled, nan=0.0), -CLIP, CLIP)


def _table(inputs: Any) -> np.ndarray:
    if isinstance(inputs, tuple):
        raise ValueError("This problem needs a table, but the data set is a matrix's entries.")
    table = np.asarray(inputs, dtype=np.float64)
    if table.ndim != 2:
        raise ValueError(f"The inputs must be a table, but their shape is {table.shape}.")
    checks.refuse_where(np.isinf(table), "The inputs have infinite values")
    return table


def _encoded(table: np.ndarray, levels: dict[int, list[float]]) -> np.ndarray:
    if not levels:
        return table
    parts = [
        np.where(np.isnan(column), np.nan, column == levels[index]) if index in levels else column
        for index, column in enumerate(table.T[..., None])
    ]
    return np.hstack(parts)


def prepared(dataset: Dataset, prior_rows: np.ndarray) -> np.ndarray:
    if dataset.is_prepared:
        return np.asarray(dataset.inputs)
    return Scaling.of(dataset, prior_rows)(dataset.inputs)


def with_ones(table: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(table)), table])
