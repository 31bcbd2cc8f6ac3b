"""Signs that a file's rows are not independent: groups, copies and the order of time."""

import re

import numpy as np
import pandas as pd
from pandas.util import hash_array
from scipy import sparse

from ..._support.hashes import cell_hashes, summed_cell_hashes
from ..._support.numerics import random_stream
from ..._support.sparse_tables import Rows
from .dates import are_in_order
from .table import Table

_NUMERIC_DATE = re.compile(r"(.*[ _.-])?(date|datetime|timestamp)([ _.-].*)?|year", re.IGNORECASE)
_FEWEST_REPEATED = 5
_TIMES_CHANCE = 20
# A matrix's two ids depend on each other far less than a table's columns may.
_TIMES_CHANCE_OF_ENTRIES = 2
_FEWEST_MULTIPLES = 12
_DIFFERING_LABELS = 0.1
# So many columns of so many values do not all follow from one another.
_FINE_COLUMNS, _FINE_VALUES = 4, 20
_FOLDED_COLUMNS = 256


def group_codes(keys: np.ndarray) -> np.ndarray:
    """From 0. A row with an empty key is a group of its own."""
    codes, distinct = pd.factorize(pd.Series(keys, dtype=object).mask(keys == ""))
    codes[codes < 0] = len(distinct) + np.arange((codes < 0).sum())
    return codes


def row_keys(inputs: Rows) -> np.ndarray:
    """Text that is equal for equal rows, in any file."""
    return summed_cell_hashes(inputs).astype(str).astype(object)


def _cell_hashes(inputs: np.ndarray) -> np.ndarray:
    """Their sum over any of the columns is a hash of those columns."""
    hashes = np.empty(inputs.shape, np.uint64, order="F")
    for index, column in enumerate(inputs.T):
        hashes[:, index] = cell_hashes(column, index)
    return hashes


def _folded(X: Rows) -> np.ndarray:
    """A narrow dense table whose rows are equal where those of a sparse one are."""
    columns = np.arange(X.shape[1])
    weights = random_stream(0, "folded columns").uniform(1, 2, len(columns))
    return (X @ sparse.csr_array((weights, (columns, columns % _FOLDED_COLUMNS)))).toarray()


def _equal_share(values: np.ndarray) -> float:
    """Of all pairs of rows."""
    counts = np.unique(values, return_counts=True)[1].astype(float)
    return float(counts @ (counts - 1)) / (len(values) * (len(values) - 1))


def repeat_beyond_chance(inputs: Rows, labels: np.ndarray) -> bool:
    """Whether rows are copies of one another, and not merely equal as coarse rows often are."""
    counts = np.unique(summed_cell_hashes(inputs), return_counts=True)[1]
    if (counts > 1).sum() < _FEWEST_REPEATED or inputs.shape[1] < 2:
        return False
    cells = _cell_hashes(_folded(inputs) if sparse.issparse(inputs) else inputs)
    rows = cells.sum(axis=1)
    equal, labels_agree = _equal_share(rows), _labels_agree(rows, labels)
    if _is_repeated_whole(counts):
        return labels_agree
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


def copied_entries(positions: tuple[np.ndarray, ...], values: np.ndarray) -> np.ndarray:
    """Marks each later copy of a matrix's entry, if copies are more common than chance."""
    entries = summed_cell_hashes(np.column_stack(positions))
    counts = np.unique(entries, return_counts=True)[1]
    if (counts > 1).sum() >= _FEWEST_REPEATED and _labels_agree(entries, values):
        chance = _equal_share(positions[0]) * _equal_share(positions[1])
        if _is_repeated_whole(counts) or _equal_share(entries) > _TIMES_CHANCE_OF_ENTRIES * chance:
            return pd.DataFrame({"entry": entries, "value": values}).duplicated().to_numpy()
    return np.zeros(len(values), dtype=bool)


def _labels_agree(rows: np.ndarray, labels: np.ndarray) -> bool:
    """Whether rows of equal hashes differ in their labels far less often than other rows do."""
    differing = 1 - _equal_share(rows + hash_array(hash_array(labels))) / _equal_share(rows)
    return differing <= _DIFFERING_LABELS * (1 - _equal_share(labels))


def _is_repeated_whole(counts: np.ndarray) -> bool:
    return len(counts) >= _FEWEST_MULTIPLES and np.gcd.reduce(counts) > 1


def time_order(table: Table) -> tuple[str | None, np.ndarray | None]:
    """The first date column in whose order the rows stand, and each row's time."""
    for name, column in table.columns.items():
        is_numeric_date = _NUMERIC_DATE.fullmatch(name) and column.is_numeric
        for times in [column.values] if is_numeric_date else column.date_readings:
            if are_in_order(times):
                return name, times
    return None, None
