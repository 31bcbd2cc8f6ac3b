"""The names that a user gave to a table's columns, or to a matrix's rows and columns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .._support import checks


@dataclass(frozen=True)
class ColumnNames:
    """With none, the inputs are read by position."""

    columns: tuple[str, ...] = ()

    def arranged(self, inputs: Any) -> Any:
        """A DataFrame's columns by name, and anything else as it comes."""
        if not self.columns or not (given := _names_of(inputs)):
            return inputs
        if missing := [name for name in self.columns if name not in given]:
            raise ValueError(f"X lacks the columns {missing} that the model was fitted on.")
        return inputs.iloc[:, [given[name] for name in self.columns]]

    def refuse_other(self, name: str, other: "Labelling") -> None:
        """Refuse a second problem whose inputs mean something else."""
        if isinstance(other, Ids):
            raise ValueError(f"{name} was built on ids, but this problem on positions.")
        if self.columns and other.columns and other.columns != self.columns:
            raise ValueError(
                f"{name} has the columns {list(other.columns)}, but this problem has "
                f"{list(self.columns)}. Give it the same, in the same order."
            )


@dataclass(frozen=True)
class Ids:
    """The ids of a matrix's rows and columns. One more line of each stands for any new id."""

    rows: tuple[str, ...]
    cols: tuple[str, ...]
    #: Of the DataFrame that held them, if it had names.
    columns: tuple[str, ...] = ()

    @classmethod
    def found_in(cls, inputs: Any) -> Self:
        rows, cols = (tuple(sorted(set(side))) for side in _id_texts(inputs))
        return cls(rows, cols, tuple(_names_of(inputs)))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows) + 1, len(self.cols) + 1

    def arranged(self, inputs: Any) -> tuple[np.ndarray, ...]:
        """Ids as positions."""
        if isinstance(inputs, MatrixPositions):
            return inputs
        inputs = ColumnNames(self.columns).arranged(inputs)
        names = self.columns or ("rows", "cols")
        sides = zip(names, (self.rows, self.cols), _id_texts(inputs), strict=True)
        return MatrixPositions(_positions(*side) for side in sides)

    def refuse_other(self, name: str, other: "Labelling") -> None:
        if not isinstance(other, Ids) or (other.rows, other.cols) != (self.rows, self.cols):
            raise ValueError(f"{name} numbers its ids otherwise. Build it with ids=problem.ids.")


class MatrixPositions(tuple[np.ndarray, ...]):
    """(rows, cols) that are known to be positions, though the matrix has ids."""


Labelling = ColumnNames | Ids


def labelling_of(inputs: Any) -> Labelling:
    return ColumnNames(tuple(_names_of(inputs)))


def has_ids(entries: Any) -> bool:
    """A DataFrame holds ids, and so does a pair with text. A pair of numbers holds positions."""
    if isinstance(entries, tuple | list):
        return any(pd.api.types.infer_dtype(np.ravel(side)) == "string" for side in entries)
    return isinstance(entries, pd.DataFrame)


def _positions(name: str, known: tuple[str, ...], given: np.ndarray) -> np.ndarray:
    found = pd.Index(known, dtype=object).get_indexer(given)
    if len(found) and (found < 0).all():
        raise ValueError(
            f"The model knows no id in {name!r}, such as {given[0]!r}, so its predictions would "
            f"ignore them. It knows ids such as {list(known[:5])}."
        )
    return found % (len(known) + 1)


def _names_of(frame: Any) -> dict[str, int]:
    """The place of each named column."""
    # Pandas numbers the columns of a frame that was given no names.
    if not isinstance(frame, pd.DataFrame) or isinstance(frame.columns, pd.RangeIndex):
        return {}
    return {name: place for place, name in enumerate(numbered_repeats(map(str, frame.columns)))}


def numbered_repeats(names: Iterable[str]) -> list[str]:
    """A repeated name gets a number, as in `age (2)`."""
    chosen, repeats = dict[str, None](), Counter[str]()
    for name in names:
        candidate = name
        while candidate in chosen:
            repeats[name] += 1
            candidate = f"{name} ({repeats[name] + 1})"
        chosen[candidate] = None
    return list(chosen)


def _id_texts(entries: Any) -> list[np.ndarray]:
    sides = [side for _, side in entries.items()] if isinstance(entries, pd.DataFrame) else entries
    if not isinstance(sides, tuple | list) or len(sides) != 2:
        raise ValueError("The entries' ids must be two columns: of the rows, and of the columns.")
    texts = []
    for name, side in zip(("rows", "cols"), sides, strict=True):
        codes, distinct = pd.factorize(pd.Series(side, dtype=object))
        checks.refuse_where(codes < 0, f"{name} has missing ids")
        texts.append(np.array([id_text(each) for each in distinct], dtype=object)[codes])
    return texts


def id_text(value: Any) -> str:
    """The same for 7, 7.0 and "7", since two files may be read with different types."""
    if isinstance(value, tuple):
        return repr([id_text(part) for part in value])
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
