"""A DataFrame of cells, with what its file says about them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype

from ..._support import checks
from ...core.labelling import numbered_repeats
from . import limits
from .columns import Column, Kind
from .sparse_columns import SparseColumns
from .values import key_of

_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_DATES = ("datetime64", "datetime", "date")


@dataclass
class Table:
    source: str
    #: A file's index is the line of each row.
    cells: pd.DataFrame
    #: Of the columns whose kind is known. The others hold text, as it was written.
    kinds: dict[str, Kind] = field(default_factory=dict)
    has_header: bool = True
    #: What was assumed, in words.
    notes: list[str] = field(default_factory=list)
    #: True for a format that leaves out zeros, and so whole columns.
    omits_zeros: bool = False
    #: Further columns, which are not among the cells.
    sparse: SparseColumns | None = None
    separator: str | None = None
    row_word: str = "line"
    decimal: str = "."
    #: Further codes for a missing cell.
    missing: Sequence[str] = ()

    @cached_property
    def columns(self) -> dict[str, Column]:
        shared = self.source, self.row_word, self.decimal, self.missing
        return {
            name: Column(name, cells, self.kinds.get(name, "unknown"), *shared)
            for name, cells in self.cells.items()
        }

    @property
    def sparse_names(self) -> list[str]:
        return [] if self.sparse is None else self.sparse.names

    def column(self, wanted: str | int) -> Column:
        """By its name in any case, or else by its position from 1."""
        by_position = {str(n): each for n, each in enumerate(self.columns.values(), start=1)}
        by_key = by_position | {key_of(name): each for name, each in self.columns.items()}
        found = self.columns.get(str(wanted)) or by_key.get(key_of(str(wanted)))
        return found or self.columns[checks.known_name("column", wanted, self.columns)]


def typed_table(
    source: str,
    frame: pd.DataFrame,
    listed: Collection[str] | None = None,
    index: pd.Index | None = None,
    **fields: Any,
) -> Table:
    """The `listed` columns have a list of categories; by default, those of that dtype.

    Rows are numbered from 1, unless an `index` names them.
    """
    limits.check(source, rows=len(frame), columns=frame.shape[1])
    if frame.empty:
        raise ValueError(f"{source} has no rows.")
    frame = frame.set_axis(pd.RangeIndex(1, len(frame) + 1) if index is None else index)
    listed = set(frame.select_dtypes("category") if listed is None else listed)
    kinds = {name: "category" if name in listed else _kind(cells) for name, cells in frame.items()}
    table = Table(source, frame, kinds, **fields)
    texts = (each.written for each in table.columns.values() if each.kind in ("text", "category"))
    limits.check(source, size=sum(sum(map(len, cells)) for cells in texts))
    return table


def _kind(cells: pd.Series) -> Kind:
    found = infer_dtype(cells)
    if found == "complex":
        raise ValueError(f"The column {cells.name!r} has complex numbers.")
    if found in _NUMBERS or cells.dtype.kind == "m":
        return "number"
    return "date" if found in _DATES else "boolean" if found == "boolean" else "text"


def unique_names(names: list[str]) -> list[str]:
    """Blank names become `column N`, and repeats get a number."""
    tidied = (" ".join(name.split()) or f"column {n}" for n, name in enumerate(names, start=1))
    return numbered_repeats(tidied)
