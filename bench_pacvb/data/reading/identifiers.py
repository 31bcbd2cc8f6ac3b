"""Columns that name rows, or name the patient, user or query that several rows share."""

import re

import numpy as np
import pandas as pd

from .columns import Columns
from .features import is_mostly_distinct
from .layout import ROW_NAMES
from .values import each

_NUMBER = r"(?:number|num|nbr|no\.?|nr\.?|code|#)"
_COUNTER = re.compile(rf"(?i:index|idx|row ?(?:names?|number)?|unnamed: 0|#|{ROW_NAMES})")
_ID = re.compile(
    rf"(?i:(?:.*[ _.-])?(?:id|uuid|identifier)(?:[ _.-]?{_NUMBER})?|id[ _.-].*)|.*[a-z]I[Dd]"
)
_WHO = "patient|subject|participant|respondent|user|customer|client|speaker|query"
_CONTACT = rf"e-?mail(?:[ _.-]?address)?|(?:tele)?phone(?:[ _.-]?{_NUMBER})?|(?:full[ _.-]?)?name"
_SUBJECT = re.compile(
    rf"{_WHO}|{_CONTACT}|person|employee|student|author|account|ssn|[psu]id", re.I
)
_ADDRESS = re.compile(r"[^@\s]+@[^@\s]+\.\w+")
_SUBJECT_ID = re.compile(
    rf"(?:{_WHO}|person|household)[ _.-]?(?:id|name|{_NUMBER})|qid|mrn", re.IGNORECASE
)
_MEASURE = re.compile(r"[+-]?\d[\d.,]* ?[^\W\d]{1,8}")
_FEWEST_SERIALS = 20
# With fewer values, a column such as type_id or patient is a list of categories.
_FEWEST_GROUPS = 10


def is_named_as_identifier(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (_COUNTER, _ID, _SUBJECT_ID))


def is_identifier(columns: Columns, name: str) -> bool:
    table = columns.table
    if table.omits_zeros:
        return name == "qid"
    if is_named_as_identifier(name):
        values = columns.parsed(name)[0]
        is_measured = columns.is_numeric(name) and np.nansum(values[np.isfinite(values)] % 1) > 0
        return not is_measured and 2 * table.cells[name].nunique() > len(table.cells)
    if columns.is_numeric(name):
        return _is_serial(columns, name)
    if not is_mostly_distinct(columns, name):
        return False
    measured = each(table.written(name), lambda text: bool(_MEASURE.fullmatch(text)))
    if measured.mean() > 0.5:
        fix = "Remove the unit from the numbers, or --drop the column."
        raise table.fault(name, measured, f"that is a number with a unit. {fix}")
    return True


def _is_serial(columns: Columns, name: str) -> bool:
    """A first column that counts the rows or, with no header, has nearly distinct integers."""
    if name != columns.table.names[0] or not columns.is_numeric(name):
        return False
    values = columns.parsed(name)[0]
    values = values[np.isfinite(values)]
    if len(values) < _FEWEST_SERIALS or (values % 1).any():
        return False
    is_nearly_unique = pd.Series(values).nunique() > 0.85 * len(values)
    return bool(np.ptp(np.sort(values) - np.arange(len(values))) == 0) or (
        is_nearly_unique and not columns.table.has_header
    )


def _has_addresses(columns: Columns, name: str) -> bool:
    first = columns.table.cells[name].to_numpy()[:_FEWEST_SERIALS]
    found = sum(isinstance(cell, str) and bool(_ADDRESS.fullmatch(cell)) for cell in first)
    return 2 * found > len(first)


def names_an_example(name: str) -> bool:
    """An id that means the same in every file, as a row counter does not."""
    return is_named_as_identifier(name) and not _COUNTER.fullmatch(name)


def repeated_identifier(columns: Columns, names: list[str]) -> str | None:
    """Of several, the one that names a subject, and then the one with the most values."""
    found = []
    for name in names:
        is_subject_id = bool(_SUBJECT_ID.fullmatch(name))
        is_subject = (
            is_subject_id or bool(_SUBJECT.fullmatch(name)) or _has_addresses(columns, name)
        )
        if not _COUNTER.fullmatch(name) and (
            is_subject or _ID.fullmatch(name) or _is_serial(columns, name)
        ):
            keys = [key for key in columns.ids(name) if key]
            count = len(set(keys))
            is_measured = columns.is_numeric(name) and any("." in key for key in keys)
            if (1 if is_subject_id else _FEWEST_GROUPS) <= count < len(keys) and not is_measured:
                found.append((is_subject, count, name))
    return max(found)[-1] if found else None
