"""Weights of the classes in the fitted risk."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._support import checks
from ...outputs.labels import class_index

#: "balanced", or a weight for each class in order.
ClassWeight = str | tuple[float, ...]


def checked_class_weight(class_weight: Any, classes: np.ndarray) -> ClassWeight | None:
    """A class that a mapping leaves out has a weight of 1."""
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return class_weight
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f'class_weight must be "balanced" or a dict of label: weight, not {class_weight!r}.'
        )
    weights = [1.0] * len(classes)
    for label, weight in class_weight.items():
        index = class_index("class_weight", label, classes)
        weights[index] = checks.scale(f"The class_weight of {label!r}", weight)
    return tuple(weights)


def with_class_weight(
    shares: np.ndarray | None, indices: np.ndarray, class_weight: ClassWeight
) -> np.ndarray:
    """`indices` has each row's class. Balanced classes have equal parts of the total."""
    indices, shares = indices.astype(int), np.ones(len(indices)) if shares is None else shares
    if class_weight == "balanced":
        weighted = shares / np.bincount(indices, shares)[indices]
    else:
        weighted = shares * np.array(class_weight)[indices]
    return weighted / weighted.sum()
