"""The table that `predict` writes, and how to know it again."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .schema import Schema
from .table import unique_names

UNKNOWN = "unknown"
_OWN_NAMES = ("line", "prediction", "score", "positive_share", "vote_share", UNKNOWN)
_RESULTS = (
    ["prediction", "score", "positive_share"],
    ["prediction", "score", "vote_share"],
    ["prediction"],
    ["score"],
)


def unknown_values(schema: Schema, inputs: Any, source: str) -> tuple[np.ndarray | None, list[str]]:
    """For each row the columns in which the model knows not its id or category, and their counts.

    None where the model has no categories.
    """
    parts = inputs if schema.task == "entries" else inputs.T
    if not any(feature.categories for feature in schema.features):
        return None, []
    marks, notes = np.full(len(parts[0]), "", dtype=object), []
    kind = "id" if schema.task == "entries" else "category"
    for feature, codes in zip(schema.features, parts, strict=True):
        name, known = feature.name, feature.categories
        if not known or not (is_new := codes == len(known)).any():
            continue
        if (is_new | np.isnan(codes)).all():
            raise ValueError(
                f"The model knows no value of the column {name!r} in {source}, so its predictions "
                f"would ignore it. It knows values such as {known[:5]}."
            )
        marks[is_new] += np.where(marks[is_new] == "", "", "; ").astype(object) + name
        notes.append(f"{is_new.sum()} of {len(marks)} rows have an unknown {kind} in {name!r}.")
    return marks, notes


def prediction_table(
    results: Mapping[str, np.ndarray], unknown: np.ndarray | None, identifiers: pd.DataFrame
) -> pd.DataFrame:
    """Indexed by line: the results, any marks of unknown values, and the rows' identifiers."""
    table = pd.DataFrame(results, index=identifiers.index.rename("line"))
    if unknown is not None:
        table[UNKNOWN] = unknown
    for shown, name in zip(_apart(list(identifiers)), identifiers, strict=True):
        table[shown] = identifiers[name].to_numpy()
    return table


def _apart(names: list[str]) -> list[str]:
    """A user's column that has one of our names gets a number."""
    return unique_names([*_OWN_NAMES, *names])[len(_OWN_NAMES) :]


def is_predictions(schema: Schema | None, path: Path) -> bool:
    """Our columns and this model's identifiers, with rising lines and Python's own numerals.

    The file holds no mark of its own, which would trip its readers.
    """
    identifiers = [] if schema is None else schema.identifying_names
    try:
        with path.open(encoding="utf-8", newline="") as stream:
            if stream.readline().endswith("\r\n"):  # a spreadsheet has saved it since
                return False
            stream.seek(0)
            rows = csv.reader(stream)
            first, *header = next(rows)
            results = next(each for each in _RESULTS if header[: len(each)] == each)
            further = {name.removeprefix("'") for name in header[len(results) :]}
            if first != "line" or not further <= {UNKNOWN, *_apart(identifiers)}:
                return False
            # Of three results, the first is a class.
            numbers, last = slice(1 + (len(results) > 1), 1 + len(results)), -1
            for row in rows:
                if len(row) != 1 + len(header) or int(row[0]) <= last:
                    return False
                if any(repr(float(number)) != number for number in row[numbers]):
                    return False
                last = int(row[0])
    except (ValueError, StopIteration, csv.Error):
        return False
    return True
