"""Weights of the two classes in the fitted risk."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._support import checks
from ...outputs.labels import is_positive_class

#: "balanced", or the weights of the negative and the positive class.
ClassWeight = str | tuple[float, float]


def checked_class_weight(class_weight: Any, classes: np.ndarray) -> ClassWeight | None:
    """A class that a mapping leaves out has a weight of 1."""
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return class_weight
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f'class_weight must be "balanced" or a dict of label: weight, not {class_weight!r}.'
        )
    weights = [1.0, 1.0]
    for label, weight in class_weight.items():
        side = is_positive_class("class_weight", label, classes)
        weights[side] = checks.scale(f"The class_weight of {label!r}", weight)
    return weights[0], weights[1]


def with_class_weight(
    shares: np.ndarray | None, positive: np.ndarray, class_weight: ClassWeight
) -> np.ndarray:
    """Balanced classes have half of the total each."""
    sides, shares = positive.astype(int), np.ones(len(positive)) if shares is None else shares
    if class_weight == "balanced":
        weighted = shares / np.bincount(sides, shares)[sides]
    else:
        weighted = shares * np.array(class_weight)[sides]
    return weighted / weighted.sum()
