"""A score for each of three classes or more, of which the largest is the prediction."""

from typing import Any

import numpy as np

from .._support.numerics import Array
from ..data.shares import mean_over_rows
from ..losses.base import Loss
from ..losses.margins import ZeroOne
from .classes import Classes
from .labels import any_classes


class ManyClasses(Classes):
    """Targets are indices into `classes`. Of equal scores the first wins."""

    def __init__(self, labels: Any, classes: Any) -> None:
        self._classes, indices = any_classes(labels, classes)
        self.width = len(self._classes)
        is_lone = np.bincount(indices, minlength=self.width) == 1
        self._lone_classes = self._classes[is_lone].tolist() if classes is None else []

    def targets(self, name: str, labels: Any) -> np.ndarray:
        return any_classes(labels, self._classes)[1]

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return self._classes[scores.argmax(axis=-1)]

    @property
    def certified_loss(self) -> Loss:
        return ZeroOne().with_outputs(self.width)

    @property
    def certificate_refusal(self) -> str | None:
        if not self._lone_classes:
            return None
        return (
            f"the class {self._lone_classes[0]!r} has one row only, so new rows may have classes "
            "that y lacks (list all that can occur, in classes=)"
        )

    @property
    def assumption(self) -> str:
        return f"The certified loss is the zero-one loss of {self.width} classes known in advance."

    def constant_risk(self, targets: np.ndarray, shares: Array = None) -> float:
        totals = np.bincount(targets, shares)
        return float(1 - totals.max() / totals.sum())

    def metrics(
        self, scores: np.ndarray, targets: np.ndarray, shares: Array = None
    ) -> dict[str, float]:
        is_wrong = (scores.argmax(axis=-1) != targets) | np.isnan(scores).any(axis=-1)
        return {"test_error_mean": float(mean_over_rows(is_wrong, shares))}
