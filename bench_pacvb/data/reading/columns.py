"""A column as numbers, as categories or as dates."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from .dates import readings_as_days
from .table import Table
from .values import decimal_mark, each, folded, is_missing, is_no_number, number_in, numbers_in

# A column with fewer words than this among its numbers has typing mistakes, not categories.
_STRAY_SHARE = 0.3
# Several such as KX 41101 or V45 make the numbers around them codes too.
_CODE = re.compile(r"[A-Z].*\d")
_FEWEST_CODES, _CODE_SHARE = 3, 0.03
_WITH_DECIMALS = re.compile(r"-?\d+[.,]\d+(e[+-]\d+)?")
# Cells that vote on the decimal mark, over all columns.
_WITNESSES = 50_000
_FIX = "Mend it, or give the column to --text, --missing or --drop."


class Columns:
    """Reads the columns of a table, all with one decimal mark and the same `missing` codes."""

    def __init__(
        self,
        table: Table,
        decimal: str | None,
        usual: str | None = None,
        missing: Sequence[str] = (),
    ) -> None:
        self.table, self.missing = table, list(missing)
        texts = (
            text
            for name, column in table.cells.items()
            if column.dtype.kind != "f" and (usual or name not in table.text)
            for text in column.unique()[: 1 + _WITNESSES // len(table.names)]
            if text not in table.typed_numbers
        )
        self.decimal = decimal or decimal_mark(texts, table.separator, usual)
        self._missing_words = set(map(folded, missing))
        self._missing_numbers = [number_in(code, self.decimal) for code in missing]
        self._parsed: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self._keys: dict[tuple[str, bool], np.ndarray] = {}

    def _number(self, text: str) -> float:
        return number_in(text, "." if text in self.table.typed_numbers else self.decimal)

    def _is_coded_missing(self, text: str) -> bool:
        return bool(self.missing) and (
            folded(text) in self._missing_words or self._number(text) in self._missing_numbers
        )

    def parsed(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The numbers, NaN elsewhere, and which cells are neither a number nor missing."""
        if name not in self._parsed:
            cells = self.table.cells[name].to_numpy()
            values = numbers_in(cells, self.decimal, self._number)
            words = np.isnan(values) & (cells.dtype.kind != "f")
            words[words] = each(
                cells[words], lambda text: not (is_no_number(text) or self._is_coded_missing(text))
            )
            values = np.where(np.isin(values, self._missing_numbers), np.nan, values)
            self._parsed[name] = values, words
        return self._parsed[name]

    def is_numeric(self, name: str) -> bool:
        if name in self.table.text:
            return False
        values, words = self.parsed(name)
        if not words.any():
            return True
        filled = words.sum() + (~np.isnan(values)).sum()
        if words.sum() > _STRAY_SHARE * filled:
            return False
        codes = list(filter(_CODE.match, self.table.written(name)[words]))
        return len(set(codes)) < _FEWEST_CODES or len(codes) < _CODE_SHARE * filled

    def numbers(self, name: str, fix: str = _FIX) -> np.ndarray:
        """NaN where a cell is missing."""
        values, words = self.parsed(name)
        if words.any():
            raise self.table.fault(name, words, f"that is not a number. {fix}")
        if np.isinf(values).any():
            raise self.table.fault(name, np.isinf(values), "values must be finite.")
        return values

    def days(self, name: str) -> np.ndarray:
        """Since 1970, and NaN where a cell is missing."""
        cells = self.table.written(name)
        cells[self.keys(name) == ""] = ""
        readings = readings_as_days(cells) or [np.full(len(cells), np.nan)]
        for bad, complaint in [
            (np.isnan(readings[0]) & (cells != ""), "that is not a date like the others"),
            (abs(readings[0] - readings[-1]) > 0, "the day or the month may come first"),
        ]:
            if bad.any():
                raise self.table.fault(name, bad, f"{complaint}. Write dates as 2024-01-31.")
        return readings[0]

    def key(self, text: str, *, exact: bool = False) -> str:
        """Equal for texts that mean the same. If `exact`, case and leading zeros count."""
        if exact and not _WITH_DECIMALS.fullmatch(text):
            return text
        number = self._number(text)
        if exact:  # a program that meets a gap in a column of ids writes 4 as 4.0
            return f"{number:.0f}" if number.is_integer() else text
        return folded(text) if np.isnan(number) else repr(number + 0.0).removesuffix(".0")

    def keys(self, name: str, *, exact: bool = False) -> np.ndarray:
        """Each cell's key, and empty text where it is missing."""
        is_declared = exact and name in self.table.declared

        def key(text: str) -> str:
            if self._is_coded_missing(text) or (is_missing(text) and not is_declared):
                return ""
            return text if is_declared else self.key(text, exact=exact)

        if (name, exact) not in self._keys:
            self._keys[name, exact] = each(self.table.written(name), key, object)
        return self._keys[name, exact]

    def ids(self, name: str) -> np.ndarray:
        """Exact keys. The user 99 is not missing where 99 is the code for a missing value."""
        is_declared = name in self.table.declared

        def key(text: str) -> str:
            return "" if is_missing(text) and not is_declared else self.key(text, exact=True)

        return each(self.table.written(name), key, object)

    def spellings(self, name: str, *, exact: bool) -> dict[str, str]:
        """How each key is most often written."""
        keys, written = self.keys(name, exact=exact), self.table.written(name)
        counts = (
            pd.Series(written, dtype=object).value_counts().sort_index().sort_values(kind="stable")
        )
        key_of_text = dict(zip(written, keys, strict=True))
        return {key_of_text[text]: text for text in counts.index if key_of_text[text]}
