"""Refuse a test file that shares examples with the training file."""

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from scipy.special import bdtrc

from ..._support.sparse_tables import Rows, side_by_side
from ...data.reading.dependence import row_keys
from ...data.reading.identifiers import names_an_example
from ...data.reading.loading import Loaded

_IMPLAUSIBLE = 1e-4
# Two rows that agree on so many columns of nearly distinct values are one row.
_FINE_COLUMNS, _FINE_SHARE = 2, 0.9
_ADVICE = "A test on them would flatter the model: remove them from one of the files."


def refuse_overlap(train: Loaded, test: Loaded) -> None:
    if train.group_keys is not None and test.group_keys is not None and train.schema.group:
        is_shared = pd.Series(test.group_keys).isin(train.group_keys) & (test.group_keys != "")
        _refuse(test, is_shared.to_numpy(), f"a {train.schema.group!r}")

    ours, theirs = _table(train), _table(test)
    keys = pd.Series(row_keys(ours)), pd.Series(row_keys(theirs))
    is_fine = _fine_columns(ours) >= _FINE_COLUMNS
    if (is_fine and keys[0].is_unique) or train.schema.groups_equal_rows or _beyond_chance(*keys):
        _refuse(test, keys[1].isin(keys[0]).to_numpy(), "all the values of a row")

    for name in train.identifiers.columns.intersection(test.identifiers.columns):
        cells = [each.identifiers[name] for each in (train, test)]
        is_named = train.schema.task != "entries" and name != train.ordered_by
        given = [each[each != ""] for each in cells]
        is_telling = is_named and not _is_counter(given[1]) and given[0].is_unique
        if is_telling and (names_an_example(name) or _beyond_chance(*given)):
            _refuse(test, cells[1].isin(given[0]).to_numpy(), f"the {name!r} of a row")


def _table(loaded: Loaded) -> Rows:
    inputs = loaded.dataset.inputs
    table = np.column_stack(inputs) if isinstance(inputs, tuple) else inputs
    return side_by_side(table, loaded.dataset.labels[:, None])


def _fine_columns(table: Rows) -> int:
    least = _FINE_SHARE * table.shape[0]
    if issparse(table):
        table = table[:, np.flatnonzero(np.bincount(table.indices) + 1 > least)].toarray()
    return int((pd.DataFrame(table).nunique() > least).sum())


def _beyond_chance(train: pd.Series, test: pd.Series) -> bool:
    """By chance, a test row matches a training row as often as one of those matches another."""
    if np.array_equal(train, test):
        return True
    repeated = int(train.duplicated(keep=False).sum())
    chance = (repeated + 3 * repeated**0.5 + 1) / (len(train) + 1)
    shared = int(test.isin(train).sum())
    return shared > 0 and chance < 1 and bdtrc(shared - 1, len(test), chance) < _IMPLAUSIBLE


def _is_counter(cells: pd.Series) -> bool:
    """Each file may number its own rows from 0 or 1."""
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy()
    return any(np.array_equal(numbers, first + np.arange(len(numbers))) for first in (0, 1))


def _refuse(test: Loaded, is_shared: np.ndarray, what: str) -> None:
    if is_shared.any():
        raise ValueError(
            f"The test file overlaps the training file: {is_shared.sum()} of its rows have {what} "
            f"of that file, the first on line {test.identifiers.index[is_shared][0]}. {_ADVICE}"
        )
