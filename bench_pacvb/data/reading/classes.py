"""The classes of a label column. A third value may be a class, a slip, or a quantity."""

import re
from collections import Counter
from difflib import get_close_matches
from typing import Any, Literal

import numpy as np
import pandas as pd

from .categories import FEWEST_EXAMPLES_OF_A_CATEGORY
from .columns import Column
from .features import case_counts
from .reading import Reading
from .table import Table
from .values import folded, is_no_number, listed

#: Three values or more are "refused"; or classes that are "guessed", with no problem named;
#: "asked for" by the problem; or "kept" by the user, strays and all.
ManyClasses = Literal["refused", "guessed", "asked for", "kept"]

MOST_CLASSES = 1000
#: More whole numbers than this are more often counts or ages than the codes of classes.
MOST_NUMBERED_CLASSES = 20
_SHOWN_CLASSES = 6
# A slip is at most this common beside the label that was meant, and spelt at least this much alike.
_SLIP_RATIO, _LIKENESS = 0.1, 0.65
# If two classes leave the others less than this share of the rows, those are strays.
_STRAY_SHARE = 0.02
_YES_AND_NO = ({"yes", "y", "true", "t", "1"}, {"no", "n", "false", "f", "0"})
_OTHER_READINGS = (
    "Set one against the rest with --positive, choose another column with --label, or pass "
    "--problem regression, or --problem factorization for ratings."
)


def classes_in(table: Table, label: Column, reading: Reading, many: ManyClasses) -> dict[str, Any]:
    """The fields of a `Schema` that describe them."""
    shown, as_written = label.spellings(exact=False), label.spellings(exact=True)
    exact = len(shown) < len(as_written) and (label.is_literal or case_counts(label))
    shown = as_written if exact else shown
    is_numeric = not np.isnan(pd.to_numeric(list(shown), errors="coerce")).any()
    order = sorted(sorted(shown), key=float if is_numeric else folded)
    order = order[::-1] if order == ["+", "-"] else order
    names = listed([shown[key] for key in order], _SHOWN_CLASSES)
    found = f"The label column {label.name!r} of {table.source} has {len(order)} classes ({names})"
    if len(order) < 2:
        raise ValueError(f"{found}, but two are needed. Is it the right --label?")

    if reading.positive or len(order) == 2:
        positive = {label.key(value, exact=exact) for value in reading.positive} or {order[1]}
        if not positive < set(order):
            raise ValueError(f"{found}. --positive must name some of them, and not all.")
        if not reading.positive:
            note = f"The positive class is {shown[order[1]]!r} (--positive to change it)."
            table.notes.append(note)
        index_of = {key: int(key in positive) for key in order}
        sides = ([shown[key] for key in order if index_of[key] == side] for side in (0, 1))
        classes = tuple(" or ".join(side) for side in sides)
        return {"classes": classes, "class_of_key": index_of, "exact_labels": exact}

    may_be_quantities = is_numeric and many == "guessed"
    if many == "refused" or len(order) > MOST_CLASSES:
        most = "two" if many == "refused" else f"at most {MOST_CLASSES:,}"
        raise ValueError(f"{found}, and this problem takes {most}. {_OTHER_READINGS}")
    if may_be_quantities and not _look_like_codes(np.array(order, dtype=float)):
        raise ValueError(
            f"{found}, which may be quantities, or hold a code for a missing label (--missing). If "
            f"they are classes, pass --problem classification. {_OTHER_READINGS}"
        )
    if many != "kept":
        _refuse_strays(label, label.keys(exact=exact), shown, found)
    other_reading = "--problem regression for quantities" if is_numeric else "--positive for two"
    table.notes.append(f"The labels are {len(order)} classes ({other_reading}).")
    index_of = {key: index for index, key in enumerate(order)}
    classes = tuple(shown[key] for key in order)
    return {"classes": classes, "class_of_key": index_of, "exact_labels": exact}


def _look_like_codes(values: np.ndarray) -> bool:
    """Few whole numbers at even steps, with no more of them skipped than are used."""
    if len(values) > MOST_NUMBERED_CLASSES or not (abs(values) < 2**53).all() or (values % 1).any():
        return False
    step = np.gcd.reduce(np.diff(values).astype(np.int64))
    return bool(np.ptp(values) < 2 * len(values) * step)


def _refuse_strays(label: Column, keys: np.ndarray, shown: dict[str, str], found: str) -> None:
    counts = Counter(key for key in keys if key)
    for key, _ in reversed(counts.most_common()):
        if (doubt := _doubt(key, counts, shown)) is not None:
            raise ValueError(
                f"{found}. {label.about(keys == key, doubt)} Mend it, leave those rows out with "
                "--missing and --drop-unlabelled, or set one class against the rest with "
                "--positive. If each value is a class, --keep the label column."
            )


def _doubt(key: str, counts: Counter[str], shown: dict[str, str]) -> str | None:
    """Why this value may be no class of its own."""
    commoner = [other for other in counts if counts[key] <= _SLIP_RATIO * counts[other]]
    if (meant := _meant(key, commoner) or _synonym(key, list(counts))) is not None:
        return f"that may stand for {shown[meant]!r}."
    if is_no_number(key) and commoner:
        return "that looks like a missing label."
    if counts[key] < FEWEST_EXAMPLES_OF_A_CATEGORY:
        return "so few rows make no class."
    two_commonest = dict(counts.most_common(2))
    others = counts.total() - sum(two_commonest.values())
    if key not in two_commonest and others < _STRAY_SHARE * counts.total():
        return f"all but {others} rows are of two classes."
    return None


def _meant(key: str, commoner: list[str]) -> str | None:
    """The label of which this is a misspelling. Those that differ in a number are distinct."""
    alike = {folded(other): other for other in commoner if _digits(other) == _digits(key)}
    closest = get_close_matches(folded(key), alike, n=1, cutoff=_LIKENESS)
    return alike[closest[0]] if closest else None


def _digits(text: str) -> list[str]:
    return re.findall(r"\d+", text)


def _synonym(key: str, keys: list[str]) -> str | None:
    """Files that were joined may say yes and no in two ways."""
    if not {*map(folded, keys)} <= set.union(*_YES_AND_NO):
        return None
    words = next(words for words in _YES_AND_NO if folded(key) in words)
    return next((other for other in keys if other != key and folded(other) in words), None)
