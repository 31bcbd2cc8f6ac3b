"""Signs that a file's rows are not independent: groups, copies and the order of time."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from .columns import Columns
from .dates import are_in_order, readings_as_days

_NUMERIC_DATE = re.compile(r"(.*[ _.-])?(date|datetime|timestamp)([ _.-].*)?|year", re.IGNORECASE)
_FEWEST_REPEATED = 5
_TIMES_CHANCE = 20
_FEWEST_MULTIPLES = 12
# So many columns of so many values do not all follow from one another.
_FINE_COLUMNS, _FINE_VALUES = 4, 20


def group_codes(keys: np.ndarray) -> np.ndarray:
    """From 0. A row with an empty key is a group of its own."""
    codes, distinct = pd.factorize(np.where(keys == "", None, keys))
    codes[codes < 0] = len(distinct) + np.arange((codes < 0).sum())
    return codes


def row_keys(inputs: np.ndarray) -> np.ndarray:
    """Text that is equal for equal rows, in any file."""
    return _hashes(inputs).astype(str).astype(object)


def _hashes(inputs: np.ndarray) -> np.ndarray:
    plain = np.where(np.isnan(inputs), np.nan, inputs + 0.0)  # one NaN and one zero
    return pd.util.hash_pandas_object(pd.DataFrame(plain), index=False).to_numpy()


def _equal_pairs(values: np.ndarray) -> float:
    counts = np.unique(values, return_counts=True)[1].astype(float)
    return float(counts @ (counts - 1)) / 2


def repeat_beyond_chance(inputs: np.ndarray, labels: np.ndarray) -> bool:
    """Whether rows are copies of one another, and not merely equal as coarse rows often are.

    Chance is how often two rows would agree if one half of the columns were shuffled against the
    other. That keeps the dependence within each half. Columns that follow from others also beat
    it, so unless many columns are fine, equal rows must agree on their labels too.
    """
    rows = _hashes(inputs)
    counts = np.unique(rows, return_counts=True)[1]
    if (counts > 1).sum() < _FEWEST_REPEATED:
        return False
    if len(counts) >= _FEWEST_MULTIPLES and np.gcd.reduce(counts) > 1 and inputs.shape[1] > 1:
        return _labels_agree(inputs, labels, rows)
    fineness = pd.DataFrame(inputs).nunique().to_numpy()
    order = np.argsort(fineness, kind="stable")
    if len(order) < 2:
        return False
    first, second = (_equal_pairs(_hashes(inputs[:, order[start::2]])) for start in (0, 1))
    by_chance = first * second / (len(rows) * (len(rows) - 1) / 2)
    return _equal_pairs(rows) > _TIMES_CHANCE * by_chance and (
        (fineness >= _FINE_VALUES).sum() >= _FINE_COLUMNS or _labels_agree(inputs, labels, rows)
    )


def _labels_agree(inputs: np.ndarray, labels: np.ndarray, rows: np.ndarray) -> bool:
    """Equal rows differ in their labels a tenth as often as any two rows do, or less."""
    differing = 1 - _equal_pairs(_hashes(np.column_stack([inputs, labels]))) / _equal_pairs(rows)
    return differing <= 0.1 * (1 - _equal_pairs(labels) / (len(rows) * (len(rows) - 1) / 2))


def dates_in(columns: Columns, name: str) -> list[np.ndarray]:
    """Each way to read a column of text as days. There is none if it holds no dates."""
    if columns.is_numeric(name):
        return []
    cells = columns.table.written(name)
    return readings_as_days(np.where(columns.keys(name) == "", "", cells))


def time_order(columns: Columns) -> tuple[str | None, np.ndarray | None]:
    """The first date column in whose order the rows stand, and each row's time."""
    return next(
        ((name, each) for name, each in _times(columns) if are_in_order(each)), (None, None)
    )


def _times(columns: Columns) -> Iterator[tuple[str, np.ndarray]]:
    for name in columns.table.names:
        if _NUMERIC_DATE.fullmatch(name) and columns.is_numeric(name):
            yield name, columns.parsed(name)[0]
        yield from ((name, days) for days in dates_in(columns, name))
