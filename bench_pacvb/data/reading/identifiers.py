"""Columns that name rows, or name the patient, user or query that several rows share."""

import re
from collections.abc import Iterable

import numpy as np

from .columns import Column
from .features import is_mostly_distinct
from .layout import ROW_NAMES
from .table import Table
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


def names_an_example(name: str) -> bool:
    """An id that means the same in every file, as a row counter does not."""
    return is_named_as_identifier(name) and not _COUNTER.fullmatch(name)


def is_identifier(table: Table, column: Column) -> bool:
    if table.omits_zeros:
        return column.name == "qid"
    if is_named_as_identifier(column.name):
        return not has_fractions(column) and 2 * len(set(column.written)) > len(column.cells)
    if column.is_numeric:
        return _is_serial(table, column)
    if not is_mostly_distinct(column):
        return False
    if (measured := each(column.written, _MEASURE.fullmatch)).mean() > 0.5:
        fix = "Remove the unit from the numbers, or --drop the column."
        column.refuse(measured, f"that is a number with a unit. {fix}")
    return True


def has_fractions(column: Column) -> bool:
    return column.is_numeric and bool((column.values[np.isfinite(column.values)] % 1).any())


def _is_serial(table: Table, column: Column) -> bool:
    """A first column that counts the rows or, with no header, has nearly distinct integers."""
    if column.name != next(iter(table.columns)) or not column.is_numeric or has_fractions(column):
        return False
    values = np.sort(column.values[np.isfinite(column.values)])
    if len(values) < _FEWEST_SERIALS:
        return False
    counts_rows = np.ptp(values - np.arange(len(values))) == 0
    return bool(counts_rows) or (not table.has_header and len(set(values)) > 0.85 * len(values))


def _has_addresses(column: Column) -> bool:
    first = column.cells.iloc[:_FEWEST_SERIALS]
    return 2 * sum(bool(_ADDRESS.fullmatch(str(cell))) for cell in first) > len(first)


def repeated_identifier(table: Table, candidates: Iterable[Column]) -> str | None:
    """Of several, the one that names a subject, and then the one with the most values."""
    found = []
    for column in candidates:
        is_subject_id = _SUBJECT_ID.fullmatch(name := column.name)
        is_subject = bool(is_subject_id or _SUBJECT.fullmatch(name) or _has_addresses(column))
        is_id = is_subject or _ID.fullmatch(name) or _is_serial(table, column)
        if is_id and not _COUNTER.fullmatch(name) and not has_fractions(column):
            keys = list(filter(None, column.ids))
            if (1 if is_subject_id else _FEWEST_GROUPS) <= len(set(keys)) < len(keys):
                found.append((is_subject, len(set(keys)), name))
    return max(found)[-1] if found else None
