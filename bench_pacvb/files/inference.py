"""Work out a file's schema, say what was assumed, and stop where that would be a guess."""

import re
from typing import Any

import numpy as np
import pandas as pd

from .columns import Columns
from .layout import ROW_NAMES
from .reading import Reading
from .schema import Feature, Schema, Task
from .table import key_of
from .values import spelling

_LABEL_NAMES = ("label", "class", "target", "outcome", "y")
_RATING = re.compile("ratings?|score|stars|value", re.IGNORECASE)
_RATER = re.compile("(user|customer|row)[ _.-]?(id)?", re.IGNORECASE)
_MOST_CLASSES = 20
_SHOWN_CLASSES = 6


def infer_schema(columns: Columns, reading: Reading, task: Task | None) -> Schema:
    """What it assumes is added to the table's notes."""
    table = columns.table
    if len(table.names) < 2:
        raise ValueError(f"{table.source} has one column only. Name its --separator.")
    dropped = {table.column_named(name) for name in reading.drop}
    names = [name for name in table.names if name not in dropped]
    if task is None and _holds_ratings(columns, reading, names):
        task = "entries"
        table.notes.append("These are the ratings of a matrix (--problem to read them otherwise).")
    if task == "entries":
        return _of_entries(columns, reading, [name for name in names if name != ROW_NAMES])
    label = _label(columns, reading, names)
    if task is None and not reading.positive and _holds_quantities(columns, label):
        task = "numbers"
        table.notes.append("The labels are real numbers, so this is regression.")
    features = _features(columns, reading, [name for name in names if name != label])
    return Schema(
        task=task or "classes",
        columns=table.names,
        has_header=table.has_header,
        decimal=columns.decimal,
        features=features,
        label=label,
        **{} if task == "numbers" else _classes(columns, label, reading),
    )


def _holds_ratings(columns: Columns, reading: Reading, names: list[str]) -> bool:
    table = columns.table
    if len(names) not in (3, 4) or (
        reading.label and table.column_named(reading.label) != names[2]
    ):
        return False
    is_named = _RATER.fullmatch(names[0]) and _RATING.fullmatch(names[2])
    return table.separator == "::" or bool(is_named and not table.cells[names[0]].is_unique)


def _holds_quantities(columns: Columns, name: str) -> bool:
    if not columns.is_numeric(name):
        return False
    distinct = np.unique(columns.numbers(name))
    return len(distinct) > _MOST_CLASSES and bool(np.nansum(distinct % 1))


def _label(columns: Columns, reading: Reading, names: list[str]) -> str:
    table = columns.table
    if reading.label is not None:
        return table.column_named(reading.label)
    for usual in _LABEL_NAMES:
        # Beside an x, a y is a coordinate.
        is_coordinate = usual == "y" and "x" in map(key_of, names)
        if (found := [name for name in names if key_of(name) == usual]) and not is_coordinate:
            table.notes.append(f"The label is {found[0]!r}, by its name (--label for another).")
            return found[0]
    table.notes.append(f"The label is the last column, {names[-1]!r} (--label for another).")
    return names[-1]


def _features(columns: Columns, reading: Reading, names: list[str]) -> list[Feature]:
    table = columns.table
    texts = {table.column_named(name) for name in reading.text}
    kept = texts | {table.column_named(name) for name in reading.keep}
    if left_out := [name for name in names if name not in kept and columns.is_identifier(name)]:
        listed = ", ".join(map(repr, left_out))
        table.notes.append(f"Left out as identifiers: {listed} (--keep to use one).")
    features = [
        Feature(name=name)
        if name not in texts and columns.is_numeric(name)
        else Feature(name=name, categories=sorted(set(columns.keys(name)) - {""}))
        for name in names
        if name not in left_out
    ]
    if not features:
        raise ValueError(f"{table.source} has no column left to learn from. See --keep and --drop.")
    if categorical := [repr(each.name) for each in features if each.categories is not None]:
        table.notes.append(f"Read as categories: {', '.join(categorical)}.")
    return features


def _classes(columns: Columns, label: str, reading: Reading) -> dict[str, Any]:
    table, keys = columns.table, columns.keys(label)
    written = table.cells[label].map(spelling).groupby(keys)
    is_numeric = not np.isnan(pd.to_numeric(sorted(set(keys) - {""}), errors="coerce")).any()
    shown = {key: key if is_numeric else cells.mode().iloc[0] for key, cells in written if key}
    order = sorted(shown, key=float if is_numeric else str)
    order = order[::-1] if order == ["+", "-"] else order
    listed = ", ".join(repr(shown[key]) for key in order[:_SHOWN_CLASSES])
    found = f"The label column {label!r} of {table.source} has {len(order)} classes ({listed}"
    found += ", …)" if len(order) > _SHOWN_CLASSES else ")"
    positive = {columns.key(value) for value in reading.positive} or set(order[-1:])
    if len(order) < 2:
        raise ValueError(f"{found}, but two are needed. Is it the right --label?")
    if not positive < set(order):
        raise ValueError(f"{found}. --positive must name some of them, and not all.")
    if not reading.positive:
        if len(order) > 2:
            raise ValueError(
                f"{found}. Set one against the rest with --positive, choose another column with "
                "--label, or pass --problem regression, or --problem factorization for ratings."
            )
        table.notes.append(f"The positive class is {shown[order[1]]!r} (--positive to change it).")
    sides = ([shown[key] for key in order if (key in positive) == side] for side in (False, True))
    return {
        "classes": tuple(" or ".join(side) for side in sides),
        "is_positive": {key: key in positive for key in order},
    }


def _of_entries(columns: Columns, reading: Reading, names: list[str]) -> Schema:
    table = columns.table
    if len(names) < 3:
        raise ValueError(f"{table.source} needs three columns: a row id, a column id and a value.")
    if len(names) > 3 and table.cells[names[0]].is_unique and columns.is_identifier(names[0]):
        names = names[1:]
    label = next(filter(_RATING.fullmatch, names[2:]), names[2])
    label = label if reading.label is None else table.column_named(reading.label)
    row, col, *unused = (name for name in names if name != label)
    note = f"Rows are {row!r}, columns {col!r} and values {label!r}."
    table.notes.append(note + f" Not used: {', '.join(map(repr, unused))}." * bool(unused))
    has_classes = reading.positive or len(set(columns.keys(label)) - {""}) == 2
    return Schema(
        task="entries",
        columns=table.names,
        has_header=table.has_header,
        decimal=columns.decimal,
        # In order of appearance, so that renaming the ids changes nothing.
        features=[
            Feature(name=name, categories=list(pd.unique(columns.keys(name, exact=True))))
            for name in (row, col)
        ],
        label=label,
        **_classes(columns, label, reading) if has_classes else {},
    )
