"""A caller's DataFrame of features. It is read as a typed file is."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .features import Feature, categorical, check_encoded_size, is_mostly_distinct
from .table import Table, typed_table


def frame_table(frame: pd.DataFrame, missing: Sequence[str] = ()) -> Table:
    names = frame.columns.map(str)
    if names.has_duplicates:
        raise ValueError(f"The DataFrame has two columns named {names[names.duplicated()][0]!r}.")
    named = frame.set_axis(names, axis=1)
    return typed_table("the DataFrame", named, index=frame.index, row_word="row", missing=missing)


def frame_features(frame: pd.DataFrame) -> list[Feature]:
    """Text that is mostly distinct is left out. Booleans, dates and durations are numbers."""
    table, features = frame_table(frame), []
    for column in table.columns.values():
        if column.kind not in ("text", "category"):
            features.append(Feature(name=column.name))
        elif not is_mostly_distinct(column):
            features.append(categorical(column))
    if not features:
        raise ValueError("The DataFrame has no column to learn from, only text that names rows.")
    check_encoded_size(table, features)
    return features


def frame_inputs(
    frame: pd.DataFrame, features: Sequence[Feature], missing: Sequence[str] = ()
) -> np.ndarray:
    """The `Feature.values` of each feature's column, which is found by its name."""
    names, wanted = frame.columns.map(str), [feature.name for feature in features]
    if absent := set(wanted).difference(names):
        raise ValueError(f"The DataFrame lacks the column {min(absent)!r}.")
    columns, parts = frame_table(frame.loc[:, names.isin(wanted)], missing).columns, []
    for feature in features:
        column = columns[feature.name]
        if feature.categories is None and not (feature.is_date and column.is_literal):
            parts.append(column.numbers("The column held numbers in the fit."))
        else:
            parts.append(feature.values(column))
    return np.column_stack(parts)
