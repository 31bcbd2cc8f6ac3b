"""Numbers and missing cells, as people write them."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

_MISSING = frozenset({"", "?", "na", "n/a", "n.a.", "nan", "null", "#n/a", "<na>"})
# These can be categories, so they are missing only among numbers.
_MISSING_AMONG_NUMBERS = _MISSING | {"none", "-", "--", "–", "—", ".", "missing", "unknown"}
_DRESSING = re.compile(r"[$€£¥%'’\s]")


def _grammar(point: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:{re.escape(group)}\d{{3}})+|\d+)"
    point = re.escape(point)
    return re.compile(
        rf"[+-]?(?:(?:{whole}(?:{point}\d*)?|{point}\d+)(?:e[+-]?\d+)?|inf(?:inity)?)"
    )


_GROUP = {".": ",", ",": "."}
_NUMBER = {point: _grammar(point, group) for point, group in _GROUP.items()}
_PLAIN = {".": re.compile(r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?"), ",": re.compile(r"-?\d+")}


class Numeral(str):
    """A workbook's number among its text. It has a decimal point, whatever the text has."""


def key_of(text: str) -> str:
    """What is left of a name when case and spacing are set aside."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def folded(text: str) -> str:
    """The same for a category or a label. Some test files end each label in a full stop."""
    return key_of(text).rstrip(".") or "."


def is_missing(text: str) -> bool:
    return key_of(text) in _MISSING


def is_no_number(text: str) -> bool:
    return key_of(text) in _MISSING_AMONG_NUMBERS


def number_in(text: str, decimal: str) -> float:
    """NaN if there is none. Signs of currency and of percent are dropped, and (5) is −5."""
    if isinstance(text, Numeral) or _PLAIN[decimal].fullmatch(text):
        return float(text)
    bare = _DRESSING.sub("", unicodedata.normalize("NFKC", text).replace("−", "-").lower())
    if bare.startswith("(") and bare.endswith(")"):
        bare = f"-{bare[1:-1]}"
    if not _NUMBER[decimal].fullmatch(bare):
        return np.nan
    return float(bare.replace(_GROUP[decimal], "").replace(decimal, "."))


def looks_like_a_number(text: str) -> bool:
    return any(not np.isnan(number_in(text, decimal)) for decimal in _NUMBER)


def each(cells: Any, function: Callable[[Any], object], dtype: Any = bool) -> np.ndarray:
    """Called once for each distinct cell."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return np.array([function(cell) for cell in distinct], dtype=dtype)[codes]


def decimal_mark(texts: Iterable[str], separator: str | None, usual: str | None) -> str:
    """That of most cells which only one mark explains. A doubtful 1,234 needs one, or `usual`."""
    votes, doubtful = {".": 0, ",": 0}, ""
    for text in texts:
        if "," in text or "." in text:
            fitting = [mark for mark in votes if not np.isnan(number_in(text, mark))]
            if len(fitting) == 1:
                votes[fitting[0]] += 1
            elif fitting and "," in text:
                doubtful = text
    if usual is not None and not any(votes.values()):
        return usual
    if doubtful and not any(votes.values()) and separator != ",":
        raise ValueError(
            f"The comma in {doubtful!r} may mark decimals or thousands. "
            "Say which is the decimal mark, with --decimal , or --decimal ."
        )
    return max(votes, key=votes.__getitem__)


def listed(names: list[str], most: int = 30) -> str:
    return ", ".join([*map(repr, names[:most]), "…"][: len(names)])


def spelling(value: Any) -> str:
    """A typed cell as text, in a form that `number_in` reads back exactly."""
    if isinstance(value, str):
        return value.strip()
    if value is None or (np.ndim(value) == 0 and pd.isna(value)):
        return ""
    if isinstance(value, float | np.floating | Decimal):
        return repr(float(value)).removesuffix(".0")
    return str(value)
