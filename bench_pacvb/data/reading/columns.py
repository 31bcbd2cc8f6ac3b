"""One column, as numbers, as categories or as dates."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from .dates import in_days, readings_as_days
from .values import each, folded, is_missing, is_no_number, number_in, spelling

#: What a file says of a column. "codes" are typed by hand, like "unknown" cells, but are no
#: numbers. "text" and a listed "category" mean just what they say: NA is no gap, and A is not a.
Kind = Literal["unknown", "codes", "number", "boolean", "date", "text", "category"]

# A column with fewer words than this among its numbers has typing mistakes, not categories.
_STRAY_SHARE = 0.3
# Several such as KX 41101 or V45 make the numbers around them codes too.
_CODE = re.compile(r"[A-Z].*\d")
_FEWEST_CODES, _CODE_SHARE = 3, 0.03
_WITH_DECIMALS = re.compile(r"-?\d+[.,]\d+(e[+-]\d+)?")
_FIX = "Mend it, or give the column to --text, --missing or --drop."


@dataclass(eq=False)
class Column:
    """The fields after `kind` are those of its `Table`."""

    name: str
    cells: pd.Series
    kind: Kind
    source: str
    row_word: str
    decimal: str
    missing: Sequence[str]
    _keys: dict[bool, np.ndarray] = field(default_factory=dict)

    @property
    def is_literal(self) -> bool:
        return self.kind in ("text", "category", "date")

    @cached_property
    def written(self) -> np.ndarray:
        """The cells as text."""
        if self.kind in ("unknown", "codes"):
            return self.cells.to_numpy()
        if self.cells.dtype == object:  # it may hold lists, which have no hash
            return np.array(list(map(spelling, self.cells)), dtype=object)
        return each(self.cells, spelling, object)

    @cached_property
    def values(self) -> np.ndarray:
        """The cells as numbers, and NaN where they are none. Dates and durations are in days."""
        if self.kind == "date" or self.cells.dtype.kind == "m":
            values = in_days(self.cells)
        elif self.kind in ("number", "boolean"):
            values = self.cells.to_numpy(dtype=float, na_value=np.nan)
        else:
            values = each(self.written, self._number, float)
        return np.where(np.isin(values, list(map(self._number, self.missing))), np.nan, values)

    @cached_property
    def _words(self) -> np.ndarray:
        """Which cells are neither a number nor missing."""
        words = np.isnan(self.values) & (self.kind != "number")
        if words.any():
            gaps = each(self.written[words], lambda text: is_no_number(text) or self._is_code(text))
            words[words] = ~gaps
        return words

    @cached_property
    def is_numeric(self) -> bool:
        if self.kind != "unknown":
            return self.kind == "number"
        words = self.written[self._words]
        filled = len(words) + (~np.isnan(self.values)).sum()
        codes = list(filter(_CODE.match, words))
        has_codes = len(set(codes)) >= _FEWEST_CODES and len(codes) >= _CODE_SHARE * filled
        return len(words) <= _STRAY_SHARE * filled and not has_codes

    @cached_property
    def date_readings(self) -> list[np.ndarray]:
        """Each way to read the cells as days. There is none if they are no dates."""
        if self.is_numeric:
            return []
        return readings_as_days(np.where(self.keys() == "", "", self.written))

    def numbers(self, fix: str = _FIX) -> np.ndarray:
        """NaN where a cell is missing."""
        self.refuse(self._words, f"that is not a number. {fix}")
        self.refuse(np.isinf(self.values), "values must be finite.")
        return self.values

    def days(self) -> np.ndarray:
        """Since 1970, and NaN where a cell is missing."""
        readings = self.date_readings or [np.full(len(self.cells), np.nan)]
        days, fix = readings[0], "Write dates as 2024-01-31."
        is_odd = np.isnan(days) & (self.keys() != "")
        self.refuse(is_odd, f"that is not a date like the others. {fix}")
        self.refuse(abs(days - readings[-1]) > 0, f"the day or the month may come first. {fix}")
        return days

    def key(self, text: str, *, exact: bool = False) -> str:
        """Equal for texts that mean the same. If `exact`, case and leading zeros count."""
        if exact and not _WITH_DECIMALS.fullmatch(text):
            return text
        number = self._number(text)
        if exact:  # a program that meets a gap in a column of ids writes 4 as 4.0
            return f"{number:.0f}" if number.is_integer() else text
        return folded(text) if np.isnan(number) else repr(number + 0.0).removesuffix(".0")

    def keys(self, *, exact: bool = False) -> np.ndarray:
        """Each cell's key, and empty text where it is missing."""
        is_literal = exact and self.is_literal

        def key(text: str) -> str:
            if self._is_code(text) or (is_missing(text) and not is_literal):
                return ""
            return text if is_literal else self.key(text, exact=exact)

        if exact not in self._keys:
            self._keys[exact] = each(self.written, key, object)
        return self._keys[exact]

    @cached_property
    def ids(self) -> np.ndarray:
        """Exact keys. The user 99 is not missing where 99 is the code for a missing value."""

        def key(text: str) -> str:
            return "" if is_missing(text) and not self.is_literal else self.key(text, exact=True)

        return each(self.written, key, object)

    def spellings(self, *, exact: bool) -> dict[str, str]:
        """How each key is most often written."""
        counts = Counter(zip(self.written, self.keys(exact=exact), strict=True))
        rarest_first = sorted(counts, key=lambda pair: (counts[pair], pair))
        return {key: text for text, key in rarest_first if key}

    def about(self, rows: np.ndarray, complaint: str) -> str:
        """A message that shows the first of these rows."""
        first, *others = np.flatnonzero(rows)
        cell = float(self.values[first]) if self.kind == "number" else self.written[first]
        more = f", and {len(others)} more" if others else ""
        return (
            f"In {self.source}, {self.row_word} {self.cells.index[first]} has {cell!r} in the "
            f"column {self.name!r}{more}: {complaint}"
        )

    def refuse(self, rows: np.ndarray, complaint: str) -> None:
        if rows.any():
            raise ValueError(self.about(rows, complaint))

    def _number(self, text: str) -> float:
        return number_in(text, self.decimal)

    def _is_code(self, text: str) -> bool:
        """One of the user's codes for a missing cell."""
        return any(self.key(text) == self.key(code) for code in self.missing)
