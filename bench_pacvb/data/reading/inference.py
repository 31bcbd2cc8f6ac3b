"""Work out a file's schema, say what was assumed, and stop where that would be a guess."""

import re
from typing import Any

import numpy as np
import pandas as pd

from .classes import MOST_NUMBERED_CLASSES, ManyClasses, classes_in
from .columns import Column
from .features import Feature, categorical, check_encoded_size
from .identifiers import has_fractions, is_identifier, is_named_as_identifier, repeated_identifier
from .layout import ROW_NAMES
from .reading import Reading
from .schema import Schema, Task
from .table import Table
from .values import key_of, listed

_LABEL_NAMES = ("label", "class", "target", "outcome", "y")
_RATING = re.compile("ratings?|score|stars|value", re.IGNORECASE)
_RATER = re.compile("(user|customer|row)[ _.-]?(id)?", re.IGNORECASE)
_ITEM = re.compile("(item|movie|film|product|book|song|col|column)[ _.-]?(id)?", re.IGNORECASE)
_MOST_RATINGS_COLUMNS = 5
_MISSING_CODE = re.compile(r"-9+|99+|-?9{2,}[78]|-(7{3,}|8{3,})")
_FEWEST_OTHER_VALUES = 2


def infer_schema(table: Table, reading: Reading, task: Task | None, many_classes: bool) -> Schema:
    """What it assumes is added to the table's notes. `many_classes` allows more than two."""
    if len(table.columns) + len(table.sparse_names) < 2:
        raise ValueError(f"{table.source} has one column only. Name its --separator.")
    dropped, group = _names(table, reading.drop), None
    if reading.group is not None and (reading.group != "none" or "none" in table.columns):
        group = table.column(reading.group).name
    names = [name for name in table.columns if name not in dropped]
    if len(names) + len(table.sparse_names) < 2:
        raise ValueError(f"{table.source} has no column left to learn from. See --drop.")
    if task is None and group is None and _holds_ratings(table, reading, names):
        task = "entries"
        table.notes.append("These are the ratings of a matrix (--problem to read them otherwise).")
    if task == "entries":
        meaning = _of_entries(table, reading, [name for name in names if name != ROW_NAMES])
    else:
        names = [name for name in names if name != group]
        meaning = _of_table(table, reading, names, task, many_classes)
    if group in [meaning["label"], *(feature.name for feature in meaning["features"])]:
        raise ValueError(f"{group!r} cannot be the group: it is the label, or a matrix's ids.")
    meaning.setdefault("group", group)
    meaning["identifiers"] += sorted(filter(is_named_as_identifier, dropped))
    meaning |= {"decimal": table.decimal, "missing": reading.missing}
    return Schema(
        columns=[*table.sparse_names, *table.columns], has_header=table.has_header, **meaning
    )


def _of_table(
    table: Table, reading: Reading, names: list[str], task: Task | None, many_classes: bool
) -> dict[str, Any]:
    label = table.column(_label(table, reading, names))
    if task is None and not reading.positive and _holds_quantities(label, reading):
        task = "numbers"
        table.notes.append("The labels are real numbers, so this is regression.")
    meaning: dict[str, Any] = {"task": task or "classes", "label": label.name}
    texts = _names(table, reading.text)
    kept = texts | _names(table, reading.keep)
    undecided = {n: each for n, each in table.columns.items() if n not in kept and each != label}
    if reading.group is None:  # to drop the patient's id does not make the rows independent
        meaning["group"] = repeated_identifier(table, undecided.values())
    names = [name for name in names if name not in (label.name, meaning.get("group"))]
    left_out = _left_out(table, [undecided[name] for name in names if name in undecided])
    features = [_feature(table, name, name in texts) for name in names if name not in left_out]
    if not features and table.sparse is None:
        raise ValueError(f"{table.source} has no column left to learn from. See --keep and --drop.")
    check_encoded_size(table, features)
    if worded := [each.name for each in features if each.categories is not None]:
        table.notes.append(f"Read as categories: {listed(worded)}.")
    quantities = [each.name for each in features if each.categories is None and not each.is_date]
    for name in [*quantities, label.name] if task == "numbers" else quantities:
        if name not in kept:
            _question_missing_code(table, table.columns[name])
    if table.sparse is not None:
        features = [Feature(name=name) for name in table.sparse_names]
    meaning |= {"features": features, "identifiers": left_out}
    if task == "numbers":
        return meaning
    many: ManyClasses = "kept" if label.name in kept else "asked for" if task else "guessed"
    return meaning | classes_in(table, label, reading, many if many_classes else "refused")


def _names(table: Table, wanted: list[str]) -> set[str]:
    return {table.column(each).name for each in wanted}


def _named(pattern: re.Pattern[str], names: list[str]) -> str | None:
    return next(filter(pattern.fullmatch, names), None)


def _holds_ratings(table: Table, reading: Reading, names: list[str]) -> bool:
    if not 3 <= len(names) <= _MOST_RATINGS_COLUMNS:
        return False
    rater, item, rating = (_named(pattern, names) for pattern in (_RATER, _ITEM, _RATING))
    has_label = any(key_of(name) in _LABEL_NAMES for name in names)
    is_in_place = len(names) <= 4 and (rater, rating) == (names[0], names[2])
    is_named = is_in_place or (rater and item and rating and not has_label)
    if table.separator == "::" and len(names) <= 4:
        rating = rating or names[2]
    elif not is_named or table.cells[rater].is_unique:
        return False
    return not reading.label or table.column(reading.label).name == rating


def _holds_quantities(label: Column, reading: Reading) -> bool:
    if not label.is_numeric:
        return False
    values = np.unique(label.numbers())
    if reading.label_range is not None and np.isfinite(values).sum() > 2:
        return True
    return len(values) > MOST_NUMBERED_CLASSES and has_fractions(label)


def _label(table: Table, reading: Reading, names: list[str]) -> str | int:
    if reading.label is not None:
        return reading.label
    for usual in _LABEL_NAMES:
        # Beside an x, a y is a coordinate.
        is_coordinate = usual == "y" and "x" in map(key_of, names)
        if (found := [name for name in names if key_of(name) == usual]) and not is_coordinate:
            table.notes.append(f"The label is {found[0]!r}, by its name (--label for another).")
            return found[0]
    table.notes.append(f"The label is the last column, {names[-1]!r} (--label for another).")
    return names[-1]


def _left_out(table: Table, columns: list[Column]) -> list[str]:
    dates = [each.name for each in columns if _holds_dates(each)]
    ids = [each.name for each in columns if not _holds_dates(each) and is_identifier(table, each)]
    for kind, found in [("identifiers", ids), ("dates", dates)]:
        if found:
            table.notes.append(f"Left out as {kind}: {listed(found)} (--keep to use one).")
    return ids + dates


def _holds_dates(column: Column) -> bool:
    return column.kind != "category" and bool(column.date_readings)


def _feature(table: Table, name: str, is_text: bool) -> Feature:
    column = table.columns[name]
    if not is_text and (column.is_numeric or _holds_dates(column)):
        return Feature(name=name, is_date=not column.is_numeric)
    feature, seen = categorical(column), dict[str, str]()
    for text in () if feature.exact else reversed(column.spellings(exact=True)):
        if (other := seen.setdefault(text.casefold(), text)) != text:
            table.notes.append(f"In {name!r}, {text!r} and {other!r} are one category.")
            break
    return feature


def _question_missing_code(table: Table, column: Column) -> None:
    """A repeated −999 or 99, further from the other values than they are from one another."""
    distinct = np.unique(column.values[np.isfinite(column.values)])
    for end in distinct[[0, -1]] if len(distinct) > _FEWEST_OTHER_VALUES else ():
        if end % 1 or not _MISSING_CODE.fullmatch(code := f"{end:.0f}"):
            continue
        # Surveys use several codes, such as 997, 998 and 999.
        others = distinct[abs(distinct - end) > 2].tolist() or [end]
        gap = min(abs(end - others[0]), abs(end - others[-1]))
        is_far = gap > np.ptp(others) or (end < 0 <= others[0] and code != "-9")
        if is_far and ((rows := column.values == end).sum() > 1 or len(code) > 3):
            doubt = f"that looks like a code for a missing cell. If it is, pass --missing {code}"
            if column.kind == "unknown":
                column.refuse(rows, f"{doubt}; if not, --keep it.")
            table.notes.append(column.about(rows, f"{doubt}."))


def _of_entries(table: Table, reading: Reading, names: list[str]) -> dict[str, Any]:
    """The header says which column is which. Where it does not, their order does."""
    if len(names) < 3:
        raise ValueError(f"{table.source} needs three columns: a row id, a column id and a value.")
    identifiers, first = [], table.columns[names[0]]
    if len(names) > 3 and first.cells.is_unique and is_identifier(table, first):
        identifiers, names = names[:1], names[1:]
    label = _named(_RATING, names) if reading.label is None else table.column(reading.label).name
    others = [name for name in names if name != label]
    named = [_named(_RATER, others), _named(_ITEM, others), label]
    unnamed = (name for name in names if name not in named)
    row, col, label = (name or next(unnamed) for name in named)
    note = f"Rows are {row!r}, columns {col!r} and values {label!r}."
    unused = list(unnamed)
    table.notes.append(f"{note} Not used: {listed(unused)}." if unused else note)
    # In order of appearance, so that renaming the ids changes nothing.
    ids = {name: pd.unique(table.columns[name].ids) for name in (row, col)}
    features = [Feature(name=name, categories=list(filter(None, ids[name]))) for name in ids]
    meaning = {"task": "entries", "label": label, "features": features, "identifiers": identifiers}
    values = table.columns[label]
    if reading.positive or len(set(values.keys()) - {""}) == 2:
        return meaning | classes_in(table, values, reading, "refused")
    if label not in _names(table, reading.keep):
        _question_missing_code(table, values)
    return meaning
