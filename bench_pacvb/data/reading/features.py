"""What one feature is, and how its cells become numbers."""

import re
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from . import limits
from .columns import Column
from .table import Table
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

    def values(self, column: Column, *, is_id: bool = False) -> np.ndarray:
        """Categories become their numbers. One that is new gets the number after the last."""
        if self.categories is None:
            return column.days() if self.is_date else column.numbers()
        exact, new = is_id or self.exact, len(self.categories)
        known = {category: number for number, category in enumerate(self.categories)}
        by_key: dict[str, float] = {
            column.key(category, exact=True) if exact else folded(category): number
            for category, number in known.items()
        }
        by_key |= known | {"": np.nan}
        keys = column.ids if is_id else column.keys(exact=exact)
        if exact:  # a category such as NA holds in a later file too
            keys = np.where(each(column.written, known.__contains__), column.written, keys)
        return each(keys, lambda key: by_key.get(key, new), float)


def categorical(column: Column) -> Feature:
    exact = column.is_literal or case_counts(column)
    spellings = column.spellings(exact=exact)
    limits.check_categories(column.source, column.name, len(spellings))
    # A number goes by its key, which does not depend on the file's decimal mark.
    shown = [text if folded(text) == key and not exact else key for key, text in spellings.items()]
    return Feature(name=column.name, categories=sorted(sorted(shown), key=folded), exact=exact)


def case_counts(column: Column) -> bool:
    """Yes, yes and YES are one word typed loosely. AA, Aa and aa, or AaBb, are codes."""
    texts = list(column.spellings(exact=True))
    if len({text.casefold() for text in texts}) == len(texts):
        return False
    are_pairs = {sum(map(str.isalpha, text)) for text in texts} == {2}
    return are_pairs or any(re.fullmatch(r"(?:([A-Z])(?i:\1)\W?){2,}", text) for text in texts)


def is_mostly_distinct(column: Column) -> bool:
    """Such text names or describes single rows. A declared list of categories never does."""
    keys = column.keys()
    is_distinct = len(set(keys)) > max(_FEWEST_DISTINCT, (keys != "").sum() / 2)
    return is_distinct and column.kind != "category"


def categorical_positions(features: Sequence[Feature]) -> tuple[int, ...]:
    return tuple(index for index, each in enumerate(features) if each.categories is not None)


def check_encoded_size(table: Table, features: Sequence[Feature]) -> None:
    counts = [len(feature.categories or ()) for feature in features]
    width = sum(count if count > 2 else 1 for count in counts)
    source = f"With a column for each category, {table.source}"
    limits.check(source, rows=len(table.cells), columns=width)
