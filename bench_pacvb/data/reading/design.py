"""From a table of numbers and category codes to the rows that a linear model sees."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ..coefficients import Coefficients
from ..scaling import Scaling, with_ones
from .schema import Feature

# Fewer examples teach nothing about a category, and its name may identify them.
FEWEST_EXAMPLES_OF_A_CATEGORY = 3


class Design(BaseModel):
    """Plain data, which holds no example.

    A table for it has a column for each feature. A category is its position in the feature's list,
    any other number is an unknown category, and NaN is a missing cell.
    """

    features: list[Feature]
    scaling: Scaling
    has_intercept: bool

    @classmethod
    def fitted(cls, features: Sequence[Feature], prior: np.ndarray, *, has_intercept: bool) -> Self:
        """Scaled on the table `prior`, or not at all if that has no rows.

        Every listed category gets a column, so drop the rare ones first: `with_shared_categories`.
        """
        levels = {
            index: [float(code) for code in range(len(feature.categories))]
            for index, feature in enumerate(features)
            if feature.categories is not None
        }
        if len(prior):
            scaling = Scaling.unit_free(prior, levels)
        else:
            scaling = Scaling.unscaled(len(features), levels)
        return cls(features=list(features), scaling=scaling, has_intercept=has_intercept)

    def __call__(self, table: Any) -> np.ndarray:
        scaled = self.scaling(table)
        return with_ones(scaled) if self.has_intercept else scaled

    @property
    def names(self) -> list[str]:
        """Of the columns that it gives, and so of the coefficients."""
        columns = [feature.name for feature in self.features]
        names = self.scaling.names(columns, [feature.categories for feature in self.features])
        return ["intercept", *names] if self.has_intercept else names

    def units(self, centre: float) -> Coefficients:
        """`centre` is what the problem adds to each score."""
        matrix = self.scaling.to_original_units(self.has_intercept)
        return Coefficients(self.names, matrix, centre * (np.arange(matrix.shape[0]) == 0))


def with_shared_categories(
    features: Sequence[Feature], table: np.ndarray, rows: np.ndarray, groups: Any = None
) -> tuple[list[Feature], np.ndarray]:
    """Keep the categories that several of `rows` share, and renumber a copy of the table to match.

    `rows` are the prior and the training rows, never the test rows. With `groups`, one for each row
    of the table, several groups must share a category. Any other gets the number after the last.
    """
    if all(feature.categories is None for feature in features):
        return list(features), table
    kept, table = list(features), np.array(table, dtype=np.float64)
    for index, feature in enumerate(features):
        if feature.categories is None:
            continue
        column, count = table[:, index], len(feature.categories)
        is_shared = _examples_of_each(column, count, rows, groups) >= FEWEST_EXAMPLES_OF_A_CATEGORY
        shared = np.flatnonzero(is_shared)
        renumbered = np.full(count + 1, len(shared))
        renumbered[shared] = np.arange(len(shared))
        is_present = ~np.isnan(column)
        column[is_present] = renumbered[column[is_present].astype(int)]
        names = [feature.categories[code] for code in shared]
        kept[index] = feature.model_copy(update={"categories": names})
    return kept, table


def assumptions_on_categories(
    features: Sequence[Feature], table: np.ndarray, prior_rows: np.ndarray, groups: Any = None
) -> tuple[str, ...]:
    """What a certificate must add, if the prior rows alone would not have listed every category."""
    columns = [
        repr(feature.name)
        for column, feature in zip(table.T, features, strict=True)
        if feature.categories
        and _examples_of_each(column, len(feature.categories), prior_rows, groups).min()
        < FEWEST_EXAMPLES_OF_A_CATEGORY
    ]
    if not columns:
        return ()
    return (
        f"The list of categories of {', '.join(columns)} was known in advance, like the list of "
        "columns. Some are too rare for the prior rows to show them.",
    )


def _examples_of_each(column: np.ndarray, count: int, rows: np.ndarray, groups: Any) -> np.ndarray:
    """How many of the rows, or of their groups, have each of `count` categories."""
    examples = rows if groups is None else np.asarray(groups)[rows]
    pairs = pd.DataFrame({"code": column[rows], "example": examples}).drop_duplicates()
    return np.bincount(pairs["code"].dropna().astype(int), minlength=count)[:count]
