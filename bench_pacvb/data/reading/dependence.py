"""Signs that a file's rows are not independent: groups, copies and the order of time."""

import re

import numpy as np
import pandas as pd
from pandas.util import hash_array

from .dates import are_in_order
from .table import Table

_NUMERIC_DATE = re.compile(r"(.*[ _.-])?(date|datetime|timestamp)([ _.-].*)?|year", re.IGNORECASE)
_FEWEST_REPEATED = 5
_TIMES_CHANCE = 20
_FEWEST_MULTIPLES = 12
_DIFFERING_LABELS = 0.1
# So many columns of so many values do not all follow from one another.
_FINE_COLUMNS, _FINE_VALUES = 4, 20


def group_codes(keys: np.ndarray) -> np.ndarray:
    """From 0. A row with an empty key is a group of its own."""
    codes, distinct = pd.factorize(pd.Series(keys, dtype=object).mask(keys == ""))
    codes[codes < 0] = len(distinct) + np.arange((codes < 0).sum())
    return codes


def row_keys(inputs: np.ndarray) -> np.ndarray:
    """Text that is equal for equal rows, in any file."""
    return _cell_hashes(inputs).sum(axis=1).astype(str).astype(object)


def _cell_hashes(inputs: np.ndarray) -> np.ndarray:
    """Their sum over any of the columns is a hash of those columns."""
    hashes = np.empty(inputs.shape, np.uint64, order="F")
    for index, column in enumerate(inputs.T):
        plain = np.where(np.isnan(column), np.nan, column + 0.0)  # one NaN and one zero
        hashes[:, index] = hash_array(hash_array(plain) + np.uint64(index))
    return hashes


def _equal_share(values: np.ndarray) -> float:
    """Of all pairs of rows."""
    counts = np.unique(values, return_counts=True)[1].astype(float)
    return float(counts @ (counts - 1)) / (len(values) * (len(values) - 1))


def repeat_beyond_chance(inputs: np.ndarray, labels: np.ndarray) -> bool:
    """Whether rows are copies of one another, and not merely equal as coarse rows often are."""
    cells = _cell_hashes(inputs)
    rows = cells.sum(axis=1)
    counts = np.unique(rows, return_counts=True)[1]
    if (counts > 1).sum() < _FEWEST_REPEATED or inputs.shape[1] < 2:
        return False
    equal = _equal_share(rows)
    differing = 1 - _equal_share(rows + hash_array(hash_array(labels))) / equal
    labels_agree = differing <= _DIFFERING_LABELS * (1 - _equal_share(labels))
    if len(counts) >= _FEWEST_MULTIPLES and np.gcd.reduce(counts) > 1:
        return labels_agree  # the whole file was repeated
    # Chance is how often rows would agree if half of the columns were shuffled against the rest.
    fineness = np.array([len(pd.unique(column)) for column in cells.T])
    half = cells[:, np.argsort(fineness, kind="stable")[::2]].sum(axis=1)
    if equal <= _TIMES_CHANCE * _equal_share(half) * _equal_share(rows - half):
        return False
    is_fine = (fineness >= _FINE_VALUES).sum() >= _FINE_COLUMNS
    if is_fine and labels_agree:
        return True
    # Columns that depend on one another beat that too. But then rows that differ in one column
    # are common or, if the columns are coarse, equal rows differ in their labels.
    nearly_equal = sum(len(counts) - len(pd.unique(rows - column)) for column in cells.T)
    return (is_fine or labels_agree) and nearly_equal < len(rows) - len(counts)


def time_order(table: Table) -> tuple[str | None, np.ndarray | None]:
    """The first date column in whose order the rows stand, and each row's time."""
    for name, column in table.columns.items():
        is_numeric_date = _NUMERIC_DATE.fullmatch(name) and column.is_numeric
        for times in [column.values] if is_numeric_date else column.date_readings:
            if are_in_order(times):
                return name, times
    return None, None
