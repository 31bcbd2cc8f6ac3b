"""A column as numbers or as categories, and whether it merely names the rows."""

import re

import numpy as np
import pandas as pd

from .layout import ROW_NAMES
from .table import Table, key_of
from .values import decimal_mark, each, is_missing, is_no_number, number_in, spelling

_IDENTIFIER = re.compile(
    r"(?i:(?:.*[ _.-])?(?:id|uuid)|index|idx|row ?(?:names?|number)?|unnamed: 0|#)|.*[a-z]I[Dd]"
)
# A column with fewer words than this among its numbers has typing mistakes, not categories.
_STRAY_SHARE = 0.3
_FEWEST_DISTINCT = 20
_WITNESSES_PER_COLUMN = 5000


def _is_measure(text: str) -> bool:
    return re.fullmatch(r"[+-]?\d[\d.,]* ?[^\W\d]{1,8}", text) is not None


class Columns:
    """Reads the columns of a table, all with one decimal mark."""

    def __init__(self, table: Table, decimal: str | None, usual: str | None) -> None:
        self.table = table
        texts = (
            text
            for _, column in table.cells.items()
            if column.dtype.kind != "f"
            for text in column.unique()[:_WITNESSES_PER_COLUMN]
            if text not in table.typed_numbers
        )
        self.decimal = decimal or decimal_mark(texts, table.separator, usual)
        self._parsed: dict[str, np.ndarray] = {}

    def _number(self, text: str) -> float:
        return number_in(text, "." if text in self.table.typed_numbers else self.decimal)

    def _lenient(self, name: str) -> np.ndarray:
        if name not in self._parsed:
            column = self.table.cells[name]
            self._parsed[name] = (
                column.to_numpy() if column.dtype.kind == "f" else each(column, self._number)
            )
        return self._parsed[name]

    def _words(self, name: str) -> np.ndarray:
        """Which cells hold something that is neither a number nor a sign that one is missing."""
        words = np.isnan(self._lenient(name))
        if words.any():
            words[words] = ~each(self.table.cells[name][words].map(spelling), is_no_number)
        return words

    def is_numeric(self, name: str) -> bool:
        numbers, words = int((~np.isnan(self._lenient(name))).sum()), int(self._words(name).sum())
        return name not in self.table.nominal and words <= _STRAY_SHARE * (numbers + words)

    def numbers(
        self, name: str, fix: str = "Mend it, or give the column to --text or --drop."
    ) -> np.ndarray:
        """NaN where a cell is missing."""
        values = self._lenient(name)
        if (words := self._words(name)).any():
            raise self.table.fault(name, words, f"that is not a number. {fix}")
        if np.isinf(values).any():
            raise self.table.fault(name, np.isinf(values), "values must be finite.")
        return values

    def keys(self, name: str, *, exact: bool = False) -> np.ndarray:
        """Text that is equal where the cells mean the same, and empty where they are missing.

        `exact` is for identifiers, in which case and leading zeros count.
        """

        def key(text: str) -> str:
            if is_missing(text):
                return ""
            return text if exact else self.key(text)

        return each(self.table.cells[name].map(spelling), key).astype(object)

    def key(self, text: str) -> str:
        number = self._number(text)
        if np.isnan(number):
            return key_of(text).rstrip(".") or "."  # some test files end each label in a full stop
        return spelling(number + 0.0)

    def is_identifier(self, name: str) -> bool:
        if self.table.omits_zeros or name in self.table.nominal:
            return False
        if name == ROW_NAMES or _IDENTIFIER.fullmatch(name):
            return 2 * self.table.cells[name].nunique() > len(self.table.cells)
        if not self.is_numeric(name):
            keys = self.keys(name)
            is_distinct = len(set(keys)) > max(_FEWEST_DISTINCT, (keys != "").sum() / 2)
            if is_distinct and (measured := each(pd.Series(keys), _is_measure)).mean() > 0.5:
                fix = "Remove the unit from the numbers, or --drop the column."
                raise self.table.fault(name, measured, f"that is a number with a unit. {fix}")
            return is_distinct
        values = self._lenient(name)
        values = values[np.isfinite(values)]
        if name != self.table.names[0] or len(values) < _FEWEST_DISTINCT or (values % 1).any():
            return False
        is_nearly_unique = pd.Series(values).nunique() > 0.85 * len(values)
        return bool(np.ptp(np.sort(values) - np.arange(len(values))) == 0) or (
            is_nearly_unique and not self.table.has_header
        )
