"""What one feature is, and how its cells become numbers."""

import re
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from . import limits
from .columns import Columns
from .values import each, folded

_FEWEST_DISTINCT = 20


class Feature(BaseModel):
    name: str
    #: Those of a text column. In a matrix, the identifiers of the rows or of the columns.
    categories: list[str] | None = None
    #: Whether case and leading zeros tell categories apart, and NA can be one.
    exact: bool = False
    #: Its values are days since 1970.
    is_date: bool = False

    def values(self, columns: Columns, name: str, *, is_id: bool = False) -> np.ndarray:
        """Categories become their numbers. One that is new gets the number after the last."""
        if self.categories is None:
            return columns.days(name) if self.is_date else columns.numbers(name)
        exact = is_id or self.exact
        known = {category: number for number, category in enumerate(self.categories)}
        by_key: dict[str, float] = {
            columns.key(category, exact=True) if exact else folded(category): number
            for category, number in known.items()
        }
        by_key |= known | {"": np.nan}
        new = len(self.categories)
        keys = columns.ids(name) if is_id else columns.keys(name, exact=exact)
        codes = each(keys, lambda key: by_key.get(key, new), float)
        if not exact:
            return codes
        as_written = each(columns.table.written(name), lambda text: known.get(text, -1), float)
        return np.where(as_written < 0, codes, as_written)


def categorical(columns: Columns, name: str) -> Feature:
    exact = name in columns.table.declared or case_counts(columns, name)
    spellings = columns.spellings(name, exact=exact)
    limits.check_categories(columns.table.source, name, len(spellings))
    # A number goes by its key, which does not depend on the file's decimal mark.
    shown = [text if folded(text) == key and not exact else key for key, text in spellings.items()]
    return Feature(
        name=name, categories=sorted(shown, key=lambda text: (folded(text), text)), exact=exact
    )


def case_counts(columns: Columns, name: str) -> bool:
    """Yes, yes and YES are one word typed loosely. AA, Aa and aa, or AaBb, are codes."""
    texts = list(columns.spellings(name, exact=True))
    if len({text.casefold() for text in texts}) == len(texts):
        return False
    are_pairs = {sum(map(str.isalpha, text)) for text in texts} == {2}
    return are_pairs or any(re.fullmatch(r"(?:([A-Z])(?i:\1)\W?){2,}", text) for text in texts)


def is_mostly_distinct(columns: Columns, name: str) -> bool:
    """Such text names or describes single rows. A declared list of categories never does."""
    keys = columns.keys(name)
    is_distinct = len(set(keys)) > max(_FEWEST_DISTINCT, (keys != "").sum() / 2)
    return is_distinct and name not in columns.table.nominal


def check_encoded_size(source: str, rows: int, features: Sequence[Feature]) -> None:
    counts = [len(feature.categories or ()) for feature in features]
    width = sum(count if count > 2 else 1 for count in counts)
    limits.check_shape(f"With a column for each category, {source}", rows, width)
