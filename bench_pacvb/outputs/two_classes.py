"""A score whose sign predicts one of two classes, or which only puts them in order."""

from typing import Any

import numpy as np

from .._support.numerics import Array
from ..data.shares import mean_over_rows
from ..losses.margins import ZeroOne
from .classes import Classes
from .labels import two_classes


class TwoClasses(Classes):
    """Targets are −1 and +1, and a score that is not negative predicts the positive class."""

    assumption = "The certified loss is the zero-one loss."
    certified_loss = ZeroOne()

    def __init__(self, labels: Any, classes: Any) -> None:
        self._classes, _ = two_classes(labels, classes)

    def targets(self, name: str, labels: Any) -> np.ndarray:
        return np.where(two_classes(labels, self._classes)[1], 1.0, -1.0)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return self._classes[(scores >= 0).astype(int)]

    def constant_risk(self, targets: np.ndarray, shares: Array = None) -> float:
        share = float(mean_over_rows(targets > 0, shares))
        return max(0.0, min(share, 1 - share))

    def metrics(
        self, scores: np.ndarray, targets: np.ndarray, shares: Array = None
    ) -> dict[str, float]:
        errors = self.certified_loss.value(np.asarray(scores, dtype=float), targets)
        return {"test_error_mean": float(mean_over_rows(errors, shares))}


class Order(TwoClasses):
    """A positive row should score above a negative one. The scores are the predictions."""

    assumption = "The certified loss is 1 − AUC, with a tie counted as ½."
    classes = None

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def constant_risk(self, targets: np.ndarray, shares: Array = None) -> float:
        return 0.5
