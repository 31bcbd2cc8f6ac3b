"""Class labels of any type."""

from typing import Any

import numpy as np
import pandas as pd

from .._support import checks

MOST_CLASSES = 1000
#: More classes than `FEW_CLASSES` must be declared, or have so many rows each on average.
FEW_CLASSES, FEWEST_ROWS_PER_CLASS = 10, 5


def two_classes(labels: Any, classes: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """The (negative, positive) labels, and whether each example is positive.

    Unless `classes` is given, the label that sorts last is the positive one.
    """
    values = _checked_labels(labels)
    if classes is None:
        classes = _classes_found(values)
        if len(classes) != 2:
            raise ValueError(f"y has {_listed(classes)}, but two classes are needed.")
    elif np.shape(classes) != (2,) or classes[0] == classes[1]:
        raise ValueError(f"classes must be two labels, (negative, positive), not {classes!r}.")
    classes = np.array(classes)
    return classes, _indices(values, classes) == 1


def any_classes(labels: Any, classes: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Two labels or more, sorted unless they are given, and each example's index among them."""
    values = _checked_labels(labels)
    if classes is None:
        classes = _classes_found(values)
        _refuse_unlike_classes(classes, len(values))
    elif np.ndim(classes) != 1 or len(classes) < 2 or len(set(classes)) < len(classes):
        raise ValueError(f"classes must be two labels or more, all different, not {classes!r}.")
    classes = np.array(classes)
    if len(classes) > MOST_CLASSES:
        raise ValueError(f"There are {_listed(classes.tolist())}, and the limit is {MOST_CLASSES}.")
    return classes, _indices(values, classes)


def class_index(name: str, label: Any, classes: np.ndarray) -> int:
    """Which class a label names. Text may name a number, as a suite file's keys have to."""
    labels = classes.tolist()
    for known in (labels, [str(each) for each in labels]):
        if np.ndim(label) == 0 and label in known:
            return known.index(label)
    raise ValueError(f"{name} names {label!r}, but the classes are {labels}.")


def class_indices(targets: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each row's place in `classes`. The targets of two classes are ±1, and of more are places."""
    return (targets > 0).astype(int) if len(classes) == 2 else targets


def refuse_other_classes(name: str, classes: Any, wanted: Any) -> None:
    if not np.array_equal(classes, wanted):
        raise ValueError(
            f"{name} has the classes {classes}, not {wanted}. Build both with the same classes=."
        )


def _indices(values: np.ndarray, classes: np.ndarray) -> np.ndarray:
    labels, indices = classes.tolist(), np.full(len(values), -1)
    for index, label in enumerate(labels):
        indices[values == label] = index
    checks.refuse_where(indices < 0, f"y has labels other than {labels}")
    return indices


def _checked_labels(labels: Any) -> np.ndarray:
    if np.ma.is_masked(labels):
        raise ValueError("y has masked (missing) labels. Remove those rows first.")
    # As objects, since NumPy would turn a NaN in a list of strings into the class "nan".
    values = np.asarray(labels, dtype=None if hasattr(labels, "dtype") else object)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"y must be 1-dimensional, but its shape is {values.shape}.")
    if len(values) == 0:
        raise ValueError("y is empty.")
    checks.refuse_where(pd.isna(values), "y has NaN (missing) labels")
    if values.dtype.kind in "fO":
        checks.refuse_where((values == np.inf) | (values == -np.inf), "y has infinite labels")
    return values


def _classes_found(values: np.ndarray) -> list[Any]:
    try:
        found = np.unique(values).tolist()
    except TypeError:
        raise ValueError("y mixes types of labels, such as text and numbers.") from None
    if len(found) == 1:
        raise ValueError(f"y has one class only ({found[0]!r}), but two classes are needed.")
    return found


def _refuse_unlike_classes(found: list[Any], rows: int) -> None:
    advice = "Use regression for a number. If these are classes, list them in classes=."
    if len(found) > 2 and any(isinstance(each, float) and not each.is_integer() for each in found):
        raise ValueError(f"y has {_listed(found)}, and fractions among them. {advice}")
    if len(found) > max(FEW_CLASSES, rows / FEWEST_ROWS_PER_CLASS):
        raise ValueError(
            f"y has {_listed(found)} in {rows} rows, like a number or an identifier: over "
            f"{FEW_CLASSES} classes need {FEWEST_ROWS_PER_CLASS} rows each on average. {advice}"
        )


def _listed(found: list[Any]) -> str:
    shown = ", ".join(map(repr, found[:5])) + (", …" if len(found) > 5 else "")
    return f"{len(found)} classes ({shown})"
