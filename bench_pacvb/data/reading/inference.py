"""Work out a file's schema, say what was assumed, and stop where that would be a guess."""

import re
from typing import Any

import numpy as np
import pandas as pd

from .columns import Columns
from .dependence import dates_in
from .features import Feature, case_counts, categorical, check_encoded_size
from .identifiers import is_identifier, is_named_as_identifier, repeated_identifier
from .layout import ROW_NAMES
from .reading import Reading
from .schema import Schema, Task
from .values import folded, key_of

_LABEL_NAMES = ("label", "class", "target", "outcome", "y")
_RATING = re.compile("ratings?|score|stars|value", re.IGNORECASE)
_RATER = re.compile("(user|customer|row)[ _.-]?(id)?", re.IGNORECASE)
_ITEM = re.compile("(item|movie|film|product|book|song|col|column)[ _.-]?(id)?", re.IGNORECASE)
_MOST_RATINGS_COLUMNS = 5
_MISSING_CODE = re.compile(r"-9+|99+|-?9{2,}[78]|-(7{3,}|8{3,})")
_FEWEST_OTHER_VALUES = 2
_MOST_CLASSES = 20
_SHOWN_CLASSES, _SHOWN_NAMES = 6, 30


def infer_schema(columns: Columns, reading: Reading, task: Task | None) -> Schema:
    """What it assumes is added to the table's notes."""
    table = columns.table
    if len(table.names) < 2:
        raise ValueError(f"{table.source} has one column only. Name its --separator.")
    dropped = {table.column_named(name) for name in reading.drop}
    group = None
    if reading.group is not None and (reading.group != "none" or "none" in table.names):
        group = table.column_named(reading.group)
    names = [name for name in table.names if name not in dropped]
    if len(names) < 2:
        raise ValueError(f"{table.source} has no column left to learn from. See --drop.")
    if task is None and group is None and _holds_ratings(columns, reading, names):
        task = "entries"
        table.notes.append("These are the ratings of a matrix (--problem to read them otherwise).")
    if task == "entries":
        meaning = _of_entries(columns, reading, [name for name in names if name != ROW_NAMES])
    else:
        meaning = _of_table(columns, reading, [name for name in names if name != group], task)
    if group in [meaning["label"], *(feature.name for feature in meaning["features"])]:
        raise ValueError(f"{group!r} cannot be the group: it is the label, or a matrix's ids.")
    meaning.setdefault("group", group)
    meaning["identifiers"] += sorted(filter(is_named_as_identifier, dropped))
    return Schema(
        columns=table.names,
        has_header=table.has_header,
        decimal=columns.decimal,
        missing=reading.missing,
        **meaning,
    )


def _of_table(
    columns: Columns, reading: Reading, names: list[str], task: Task | None
) -> dict[str, Any]:
    table = columns.table
    label = _label(columns, reading, names)
    if task is None and not reading.positive and _holds_quantities(columns, label):
        task = "numbers"
        table.notes.append("The labels are real numbers, so this is regression.")
    meaning: dict[str, Any] = {"task": task or "classes", "label": label}
    texts = {table.column_named(name) for name in reading.text}
    kept = texts | {table.column_named(name) for name in reading.keep}
    open_names = [name for name in names if name != label and name not in kept]
    if reading.group is None:
        # To drop the patient's id does not make the patient's rows independent.
        candidates = [name for name in table.names if name != label and name not in kept]
        meaning["group"] = repeated_identifier(columns, candidates)
    left_out = _left_out(columns, [name for name in open_names if name != meaning.get("group")])
    unused = {label, meaning.get("group"), *left_out}
    features = [_feature(columns, name, name in texts) for name in names if name not in unused]
    if not features:
        raise ValueError(f"{table.source} has no column left to learn from. See --keep and --drop.")
    check_encoded_size(table.source, len(table.cells), features)
    if listed := [each.name for each in features if each.categories is not None]:
        table.notes.append(f"Read as categories: {_listed(listed, _SHOWN_NAMES)}.")
    quantities = [each.name for each in features if each.categories is None and not each.is_date]
    for name in [*quantities, label] if task == "numbers" else quantities:
        if name not in kept:
            _question_missing_code(columns, name)
    meaning |= {"features": features, "identifiers": left_out}
    return meaning if task == "numbers" else meaning | _classes(columns, label, reading)


def _listed(names: list[str], most: int) -> str:
    return ", ".join([*map(repr, names[:most]), "…"][: len(names)])


def _named(pattern: re.Pattern[str], names: list[str]) -> str | None:
    return next(filter(pattern.fullmatch, names), None)


def _holds_ratings(columns: Columns, reading: Reading, names: list[str]) -> bool:
    table = columns.table
    if not 3 <= len(names) <= _MOST_RATINGS_COLUMNS:
        return False
    rater, item, rating = (_named(pattern, names) for pattern in (_RATER, _ITEM, _RATING))
    has_label = any(key_of(name) in _LABEL_NAMES for name in names)
    is_in_place = len(names) <= 4 and (rater, rating) == (names[0], names[2])
    if table.separator == "::" and len(names) <= 4:
        rating = rating or names[2]
    elif (
        not (is_in_place or (rater and item and rating and not has_label))
        or table.cells[rater].is_unique
    ):
        return False
    return not reading.label or table.column_named(reading.label) == rating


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


def _left_out(columns: Columns, names: list[str]) -> list[str]:
    nominal = columns.table.nominal
    dates = [name for name in names if name not in nominal and dates_in(columns, name)]
    identifiers = [name for name in names if name not in dates and is_identifier(columns, name)]
    for kind, found in [("identifiers", identifiers), ("dates", dates)]:
        if found:
            listed = _listed(found, _SHOWN_NAMES)
            columns.table.notes.append(f"Left out as {kind}: {listed} (--keep to use one).")
    return identifiers + dates


def _feature(columns: Columns, name: str, is_text: bool) -> Feature:
    if not is_text and columns.is_numeric(name):
        return Feature(name=name)
    if not is_text and name not in columns.table.nominal and dates_in(columns, name):
        return Feature(name=name, is_date=True)
    feature = categorical(columns, name)
    written = {text.casefold(): text for text in columns.spellings(name, exact=True)}
    for text in () if feature.exact else columns.spellings(name, exact=True):
        if (other := written[text.casefold()]) != text:
            columns.table.notes.append(f"In {name!r}, {text!r} and {other!r} are one category.")
            break
    return feature


def _question_missing_code(columns: Columns, name: str) -> None:
    """A repeated −999 or 99, further from the other values than they are from one another."""
    values = columns.parsed(name)[0]
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) <= _FEWEST_OTHER_VALUES:
        return
    for end in (distinct[0], distinct[-1]):
        if end % 1 or not _MISSING_CODE.fullmatch(code := f"{end:.0f}"):
            continue
        others = [each for each in distinct if not _is_code_near(each, end)] or [end]
        gap = min(abs(end - others[0]), abs(end - others[-1]))
        is_far = gap > np.ptp(others) or (end < 0 <= others[0] and code != "-9")
        if is_far and ((values == end).sum() > 1 or len(code) > 3):
            complaint = (
                f"that looks like a code for a missing cell. If it is, pass --missing {code}"
            )
            if not columns.table.is_typed:
                raise columns.table.fault(name, values == end, f"{complaint}; if not, --keep it.")
            columns.table.notes.append(
                str(columns.table.fault(name, values == end, f"{complaint}."))
            )


def _is_code_near(value: float, end: float) -> bool:
    """Surveys use several codes, such as 997, 998 and 999."""
    return abs(value - end) <= 2


def _classes(columns: Columns, label: str, reading: Reading) -> dict[str, Any]:
    table = columns.table
    shown, as_written = (columns.spellings(label, exact=exact) for exact in (False, True))
    exact = len(shown) < len(as_written) and (
        label in table.declared or case_counts(columns, label)
    )
    shown = as_written if exact else shown
    is_numeric = not np.isnan(pd.to_numeric(list(shown), errors="coerce")).any()
    order = sorted(sorted(shown), key=float if is_numeric else folded)
    order = order[::-1] if order == ["+", "-"] else order
    listed = _listed([shown[key] for key in order], _SHOWN_CLASSES)
    found = f"The label column {label!r} of {table.source} has {len(order)} classes ({listed})"
    positive = {columns.key(value, exact=exact) for value in reading.positive} or set(order[-1:])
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
        "exact_labels": exact,
    }


def _of_entries(columns: Columns, reading: Reading, names: list[str]) -> dict[str, Any]:
    """The header says which column is which. Where it does not, their order does."""
    table = columns.table
    if len(names) < 3:
        raise ValueError(f"{table.source} needs three columns: a row id, a column id and a value.")
    identifiers = []
    if len(names) > 3 and table.cells[names[0]].is_unique and is_identifier(columns, names[0]):
        identifiers, names = names[:1], names[1:]
    label = _named(_RATING, names) if reading.label is None else table.column_named(reading.label)
    others = [name for name in names if name != label]
    named = [_named(_RATER, others), _named(_ITEM, others), label]
    unnamed = (name for name in names if name not in named)
    row, col, label = (name or next(unnamed) for name in named)
    note = f"Rows are {row!r}, columns {col!r} and values {label!r}."
    unused = list(unnamed)
    table.notes.append(f"{note} Not used: {_listed(unused, _SHOWN_NAMES)}." if unused else note)
    # In order of appearance, so that renaming the ids changes nothing.
    ids = {name: pd.unique(columns.ids(name)) for name in (row, col)}
    features = [Feature(name=name, categories=list(filter(None, ids[name]))) for name in ids]
    meaning = {"task": "entries", "label": label, "features": features, "identifiers": identifiers}
    if reading.positive or len(set(columns.keys(label)) - {""}) == 2:
        return meaning | _classes(columns, label, reading)
    if label not in map(table.column_named, reading.keep):
        _question_missing_code(columns, label)
    return meaning
