"""Read a DataFrame by the types that it declares: a caller's own, or a typed file's."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from . import limits
from .columns import Columns
from .features import Feature, categorical, check_encoded_size, is_mostly_distinct
from .table import Table
from .values import spelling

_SOURCE = "the DataFrame"
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_DATES = ("datetime64", "datetime", "date")
_LARGEST_EXACT_FLOAT = 2**53


def frame_features(frame: pd.DataFrame) -> list[Feature]:
    """Describe the columns of a DataFrame of features, as plain data.

    Numbers, booleans, dates and durations are numbers. Text and categories are categories, just
    as they are written. Text that is mostly distinct names the rows, and is left out.

    Parameters
    ----------
    frame
        It holds no label.

    Returns
    -------
    A feature for each column that is used, in order. Its name is the column's, as text.

    Examples
    --------
    >>> features = frame_features(frame)
    >>> table = frame_inputs(later_frame, features)
    >>> scaling = Scaling.fitted(table, categorical_positions(features))
    """
    columns = _columns(frame)
    features = [
        categorical(columns, name) if name in columns.table.text else Feature(name=name)
        for name in columns.table.names
        if not (name in columns.table.text and is_mostly_distinct(columns, name))
    ]
    if not features:
        raise ValueError("The DataFrame has no column to learn from, only text that names rows.")
    check_encoded_size(_SOURCE, len(frame), features)
    return features


def frame_inputs(
    frame: pd.DataFrame, features: Sequence[Feature], missing: Sequence[str] = ()
) -> np.ndarray:
    """Turn a DataFrame into a table of floats, finding each feature's column by its name.

    Parameters
    ----------
    frame
        Its columns may be in any order, and those that are no feature are ignored.
    features
        From `frame_features`, or from a file's schema.
    missing
        Further codes for a missing cell.

    Returns
    -------
    A column for each feature, with NaN where a cell is missing. A category becomes its position
    in `Feature.categories`, and a new one the position after the last.
    """
    names, wanted = frame.columns.map(str), [feature.name for feature in features]
    if absent := set(wanted).difference(names):
        raise ValueError(f"The DataFrame lacks the column {min(absent)!r}.")
    texts = {feature.name for feature in features if feature.categories is not None}
    columns = _columns(frame.loc[:, names.isin(wanted)], texts, missing)
    dates = {feature.name for feature in features if feature.is_date} & set(columns.table.text)
    return np.column_stack(
        [
            columns.numbers(feature.name, "The column held numbers in the fit.")
            if feature.categories is None and feature.name not in dates
            else feature.values(columns, feature.name)
            for feature in features
        ]
    )


def categorical_positions(features: Sequence[Feature]) -> tuple[int, ...]:
    return tuple(index for index, each in enumerate(features) if each.categories is not None)


def _columns(
    frame: pd.DataFrame, texts: Collection[str] = (), missing: Sequence[str] = ()
) -> Columns:
    names = frame.columns.map(str)
    if names.has_duplicates:
        raise ValueError(f"The DataFrame has two columns named {names[names.duplicated()][0]!r}.")
    numbered = frame.set_axis(names, axis=1).reset_index(drop=True)
    plain = {
        name: cells if name in texts else _as_quantity(cells) for name, cells in numbered.items()
    }
    table = typed_table(_SOURCE, pd.DataFrame(plain))
    table.cells.index, table.row_word = frame.index, "row"
    return Columns(table, ".", missing=missing)


def _as_quantity(column: pd.Series) -> pd.Series:
    kind = infer_dtype(column)
    if kind == "complex":
        raise ValueError(f"The column {column.name!r} has complex numbers.")
    if kind in _DATES:
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC").as_unit("s")
    if column.dtype.kind == "m":
        return column / pd.Timedelta(days=1)
    return column.astype("Float64") if kind == "boolean" else column


def typed_table(source: str, frame: pd.DataFrame, nominal: Collection[str] | None = None) -> Table:
    """The `nominal` columns are lists of categories; by default, those of that dtype."""
    limits.check_shape(source, *frame.shape)
    if frame.empty:
        raise ValueError(f"{source} has no rows.")
    kinds = {name: infer_dtype(column) for name, column in frame.items()}
    if nominal is None:
        nominal = [name for name, kind in kinds.items() if kind == "categorical"]
    text = {name for name, kind in kinds.items() if kind not in _NUMBERS}.union(nominal)
    cells = pd.DataFrame(
        {name: _cells(column, name in text, kinds[name]) for name, column in frame.items()}
    )
    limits.check_bytes(source, sum(sum(map(len, cells[name].to_numpy())) for name in text))
    cells.index = pd.RangeIndex(1, len(frame) + 1)
    # A later file may spell True as TRUE.
    declared = {name for name in text if kinds[name] != "boolean"}
    return Table(source, cells, text=text, declared=declared, nominal=set(nominal), is_typed=True)


def _cells(column: pd.Series, is_text: bool, kind: str) -> pd.Series:
    if not is_text:
        values = column.to_numpy(dtype=float, na_value=np.nan)
        if kind != "integer" or not (abs(values) >= _LARGEST_EXACT_FLOAT).any():  # or long ids
            return pd.Series(values)
    # Lists and records have no hash.
    codes, distinct = pd.factorize(column.map(spelling) if "mixed" in kind else column)
    return pd.Series(np.array([*map(spelling, distinct), ""], dtype=object)[codes], dtype=object)
