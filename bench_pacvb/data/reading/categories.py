"""Which categories, or which of a matrix's ids, a model keeps."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from .features import Feature

# Fewer examples teach nothing about a category, and its name may identify them.
FEWEST_EXAMPLES_OF_A_CATEGORY = 3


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
        if feature.categories is not None:
            is_shared = _are_shared(feature, table[:, index], rows, groups)
            kept[index], table[:, index] = _keeping(feature, table[:, index], is_shared)
    return kept, table


def with_trained_ids(
    features: Sequence[Feature], positions: tuple[np.ndarray, ...], train: np.ndarray
) -> tuple[list[Feature], tuple[np.ndarray, ...]]:
    """An id without a training entry is as good as new."""
    (first, rows), (second, cols) = (
        _keeping(feature, side, _counts(feature, side[train]) > 0)
        for feature, side in zip(features, positions, strict=True)
    )
    return [first, second], (rows.astype(int), cols.astype(int))


def assumptions_on_categories(
    features: Sequence[Feature], table: np.ndarray, prior_rows: np.ndarray, groups: Any = None
) -> tuple[str, ...]:
    """What a certificate must add, if the prior rows alone would not have listed every category."""
    columns = [
        repr(feature.name)
        for at, feature in enumerate(features)
        if feature.categories and not _are_shared(feature, table[:, at], prior_rows, groups).all()
    ]
    if not columns:
        return ()
    return (
        f"The list of categories of {', '.join(columns)} was known in advance, like the list of "
        "columns. Some are too rare for the prior rows to show them.",
    )


def _are_shared(feature: Feature, column: np.ndarray, rows: np.ndarray, groups: Any) -> np.ndarray:
    """For each category, whether enough of the rows, or of their groups, have it."""
    examples = rows if groups is None else np.asarray(groups)[rows]
    pairs = pd.DataFrame({"code": column[rows], "example": examples}).drop_duplicates()
    return _counts(feature, pairs["code"].dropna().to_numpy()) >= FEWEST_EXAMPLES_OF_A_CATEGORY


def _counts(feature: Feature, codes: np.ndarray) -> np.ndarray:
    known = len(feature.categories or ())
    return np.bincount(codes.astype(int), minlength=known)[:known]


def _keeping(feature: Feature, codes: np.ndarray, kept: np.ndarray) -> tuple[Feature, np.ndarray]:
    """Only the categories that `kept` marks, and the codes renumbered. A gap stays a gap."""
    names = list(compress(feature.categories or (), kept))
    # The position −1, of any other category, becomes the number after the last.
    renumbered = pd.Index(np.flatnonzero(kept)).get_indexer(codes) % (len(names) + 1)
    narrowed = feature.model_copy(update={"categories": names})
    return narrowed, np.where(np.isnan(codes), np.nan, renumbered)
