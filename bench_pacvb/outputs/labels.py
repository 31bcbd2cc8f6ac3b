"""Two-class labels of any type."""

from typing import Any

import numpy as np
import pandas as pd

from .._support import checks


def two_classes(labels: Any, classes: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """The (negative, positive) labels, and whether each example is positive.

    Unless `classes` is given, the label that sorts last is the positive one.
    """
    values = _checked_labels(labels)
    if classes is None:
        classes = _classes_found(values)
    elif np.shape(classes) != (2,) or classes[0] == classes[1]:
        raise ValueError(f"classes must be two labels, (negative, positive), not {classes!r}.")
    classes = np.array(classes)
    pair = classes.tolist()
    positive = values == pair[1]
    checks.refuse_where(~positive & (values != pair[0]), f"y has labels other than {pair}")
    return classes, positive


def is_positive_class(name: str, label: Any, classes: np.ndarray) -> bool:
    """Which class a label names. Text may name a number, as a suite file's keys have to."""
    pair = classes.tolist()
    for known in (pair, [str(each) for each in pair]):
        if np.ndim(label) == 0 and label in known:
            return known.index(label) == 1
    raise ValueError(f"{name} names {label!r}, but the classes are {pair}.")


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
    if len(found) != 2:
        shown = ", ".join(map(repr, found[:5])) + (", …" if len(found) > 5 else "")
        raise ValueError(f"y has {len(found)} classes ({shown}), but two classes are needed.")
    return found
