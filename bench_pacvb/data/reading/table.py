"""A file's cells, before any column has a meaning."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ..._support import checks
from .values import each, key_of, spelling


@dataclass
class Table:
    """Each column holds floats, or text as it was written. The index is the line of each row."""

    source: str
    cells: pd.DataFrame
    has_header: bool = True
    #: What was assumed, in words.
    notes: list[str] = field(default_factory=list)
    #: Whether the format declares a type for every column.
    is_typed: bool = False
    #: Columns that the file itself says are no numbers.
    text: set[str] = field(default_factory=set)
    #: Those of them whose cells mean just what they say: NA is no gap, and A is not a.
    declared: set[str] = field(default_factory=set)
    #: Those of them for which the file lists the categories.
    nominal: set[str] = field(default_factory=set)
    #: True for a format that leaves out zeros, and so whole columns.
    omits_zeros: bool = False
    separator: str | None = None
    #: How cells that a workbook holds as numbers were spelled, always with a decimal point.
    typed_numbers: frozenset[str] = frozenset()
    #: Where each column stood among the cells of a line, from 0.
    positions: list[int] = field(default_factory=list)
    row_word: str = "line"

    @cached_property
    def names(self) -> list[str]:
        return list(self.cells.columns)

    def written(self, name: str) -> np.ndarray:
        """A column's cells as text."""
        cells = self.cells[name].to_numpy(copy=True)
        return each(cells, spelling, object) if cells.dtype.kind == "f" else cells

    def column_named(self, wanted: str | int) -> str:
        """By its name in any case, or else by its position from 1."""
        by_key = {key_of(name): name for name in self.names}
        if wanted in self.names:
            return str(wanted)
        if key_of(str(wanted)) in by_key:
            return by_key[key_of(str(wanted))]
        if str(wanted).isdecimal() and 1 <= int(wanted) <= len(self.names):
            return self.names[int(wanted) - 1]
        return checks.known_name("column", wanted, self.names)

    def fault(self, name: str, bad: np.ndarray, complaint: str) -> ValueError:
        first = self.cells[name][np.asarray(bad)]
        others = f", and {len(first) - 1} more" * (len(first) > 1)
        value = first.iloc[0] if isinstance(first.iloc[0], str) else float(first.iloc[0])
        place = f"{self.row_word} {first.index[0]} has {value!r} in the column {name!r}{others}"
        return ValueError(f"In {self.source}, {place}: {complaint}")


def unique_names(names: list[str]) -> list[str]:
    """Blank names become `column N`, and repeats get a number."""
    chosen: dict[str, None] = {}
    for position, name in enumerate(names, start=1):
        stem = candidate = " ".join(name.split()) or f"column {position}"
        repeat = 1
        while candidate in chosen:
            repeat += 1
            candidate = f"{stem} ({repeat})"
        chosen[candidate] = None
    return list(chosen)
