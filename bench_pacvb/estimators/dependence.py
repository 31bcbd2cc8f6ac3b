"""Signs in an estimator's X that its rows are not independent, as `bench-pacvb fit` reads them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._support.sparse_tables import Rows, tidy
from ..data.groups import Groups
from ..data.reading.columns import Column
from ..data.reading.dates import are_in_order
from ..data.reading.dependence import repeat_beyond_chance, row_keys, time_order
from ..data.reading.features import is_mostly_distinct
from ..data.reading.frames import frame_table
from ..data.reading.identifiers import is_identifier, repeated_identifier
from ..data.reading.table import Table
from ..problems.overlap import refuse_shared_groups


class Dependence(NamedTuple):
    #: None if each row stands alone.
    groups: Groups | None = None
    #: Where those came from, unless the user gave them.
    notes: tuple[str, ...] = ()
    #: The DataFrame's column that names the groups, which is no feature.
    identifiers: tuple[Any, ...] = ()
    #: Why no bound holds. It completes "there is no certificate, as ...".
    refusal: str | None = None

    def with_hidden(self, earlier: "Dependence") -> "Dependence":
        """With the signs in an earlier form of the same rows."""
        found = self._replace(refusal=earlier.refusal or self.refusal)
        if earlier.groups is None:
            return found
        return found._replace(groups=earlier.groups, notes=earlier.notes)

    def with_one_row_a_group(self, seed: int) -> tuple[np.ndarray, "Dependence"]:
        """The rows that are kept, which are independent, and the signs that are left."""
        assert self.groups is not None
        notes = (*self.notes, "One row of each group is used, chosen at random.")
        return self.groups.one_row_of_each(seed), self._replace(groups=None, notes=notes)

    def refuse_its_ids_in(self, X: Any) -> None:
        """Rows that should be new may not name a group that was found here."""
        if self.identifiers and self.groups is not None:
            [column] = frame_table(X[list(self.identifiers)]).columns.values()
            if ids := list(filter(None, column.ids)):
                refuse_shared_groups("X", Groups.of(ids, len(ids)), self.groups.keys)


def dependence_in(X: Any, labels: np.ndarray, groups: Any = None) -> Dependence:
    """A user who gives each row a group of its own has said that they are independent."""
    given = None if groups is None else Groups.of(groups, len(labels))
    if given is not None and given.count == len(labels):
        return Dependence()
    if not isinstance(X, pd.DataFrame):
        if given is not None:
            return Dependence(given)
        return _copies(tidy("X", X) if sparse.issparse(X) else X, labels)
    table = frame_table(X)
    names = list(table.columns)
    if given is not None:
        found = Dependence(given)
    elif (name := repeated_identifier(table, table.columns.values())) is not None:
        note = f"Rows with the same {name!r} are one group."
        ids = [key or f"unnamed row {row}" for row, key in enumerate(table.columns[name].ids)]
        found = Dependence(Groups.of(ids, len(X)), (note,), (X.columns[names.index(name)],))
    else:
        found = _copies(_comparable(table), labels)
    if (dates := time_order(table)[0] or _ordering_index(X.index)) is None:
        return found
    return found._replace(
        refusal=f"the rows are in the order of {dates!r}, so later ones may differ from them. If "
        "they are independent all the same, shuffle them or pass groups=range(len(X))"
    )


def _ordering_index(index: pd.Index) -> str | None:
    if not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return None
    is_ordered = are_in_order(pd.Series(index).rank().to_numpy())
    return str(index.name or "the index") if is_ordered else None


def _copies(table: Rows, labels: np.ndarray) -> Dependence:
    if not repeat_beyond_chance(table, labels):
        return Dependence()
    note = "Equal rows are one group, since rows repeat far more than by chance."
    return Dependence(Groups.of(row_keys(table), len(labels)), (note,))


def _comparable(table: Table) -> np.ndarray:
    """Numbers that are equal where the cells are. A copy may have an identifier of its own."""
    compared = (each for each in table.columns.values() if not _names_rows(table, each))
    codes = [pd.factorize(each.cells if each.is_numeric else each.written)[0] for each in compared]
    return np.column_stack(codes or [np.arange(len(table.cells))]).astype(float)


def _names_rows(table: Table, column: Column) -> bool:
    return is_identifier(table, column) if column.is_numeric else is_mostly_distinct(column)
