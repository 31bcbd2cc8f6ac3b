"""What a score predicts, a number or one of two classes, with the losses that go with each.

Scores and targets are measured from a fixed `centre`.
"""

from typing import Any

import numpy as np

from .._support import checks
from .._support.numerics import Array
from .._support.tracing import Traceable
from ..data.shares import mean_over_rows
from .labels import two_classes

# In widths of the range.
_FARTHEST_RANGE = 1e11


def usable_variance(labels: np.ndarray) -> float:
    """1 for labels that are constant but for rounding."""
    size = float(np.abs(labels).max())
    if size == 0 or (labels / size).std() < 1e-10:
        return 1.0
    return checks.scale("The labels' deviation", size * (labels / size).std()) ** 2


class Numbers(Traceable):
    """Fitted with the squared loss. Certified with its clipped form, if the range is declared."""

    classes = None

    def __init__(self, centre: float, label_range: Any) -> None:
        self.centre = centre
        self.range = None if label_range is None else _checked_range(label_range, centre)

    def targets(self, name: str, labels: Any) -> np.ndarray:
        values = checks.finite_array(name, labels, ndim=1)
        if self.range is not None:
            outside = (values < self.range[0]) | (values > self.range[1])
            ends = tuple(self.range.tolist())
            checks.refuse_where(outside, f"Some values lie outside label_range {ends}")
        return values - self.centre

    def labels(self, targets: np.ndarray) -> np.ndarray:
        return targets + self.centre

    def blank(self) -> tuple[np.ndarray, dict[str, Any]]:
        """Two labels and the options that declare this outcome."""
        return np.zeros(2) if self.range is None else self.range, {"label_range": self.range}

    def loss(self, scores: Array, targets: Array) -> Array:
        return (scores - targets) ** 2

    @property
    def centred_range(self) -> tuple[float, float]:
        if self.range is None:
            raise ValueError(f"There is no certified risk: {self.certificate_refusal}.")
        return self.range[0] - self.centre, self.range[1] - self.centre

    @property
    def width(self) -> float:
        low, high = self.centred_range
        return float(high - low)

    def certified_loss(self, scores: Array, targets: Array) -> Array:
        low, high = self.centred_range
        return ((scores.clip(low, high) - targets) / (high - low)) ** 2

    @property
    def certificate_refusal(self) -> str | None:
        if self.range is None:
            return "the squared loss is unbounded unless label_range=(low, high) is declared"
        return None

    @property
    def assumption(self) -> str:
        assert self.range is not None
        low, high = self.range
        return (
            f"The certified loss is (y − prediction)² / {(high - low) ** 2:g}, with the prediction "
            f"clipped to the label range [{low:g}, {high:g}], which was declared in advance."
        )

    def constant_risk(self, targets: np.ndarray, shares: Array = None) -> float | None:
        if self.range is None:
            return None
        deviations = targets - mean_over_rows(targets, shares)
        return float(mean_over_rows(deviations**2, shares) / self.width**2)

    def usual_lam(self, targets: np.ndarray) -> float:
        """That of a likelihood whose noise has half the labels' variance."""
        return len(targets) / usable_variance(self.labels(targets))

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """`scores` include the centre, here and in `metrics`."""
        return scores if self.range is None else scores.clip(*self.range)

    def metrics(
        self, scores: np.ndarray, targets: np.ndarray, shares: Array = None
    ) -> dict[str, float]:
        error = float(
            mean_over_rows((self.predictions(scores) - self.centre - targets) ** 2, shares)
        )
        metrics = {"test_rmse": error**0.5}
        if self.range is not None:
            metrics["test_error_mean"] = error / self.width**2
        return metrics


class Signs(Traceable):
    """Fitted with the hinge loss on targets ±1. Certified with the zero-one loss."""

    certificate_refusal = None
    assumption = "The certified loss is the zero-one loss."

    def __init__(self, centre: float, labels: Any, classes: Any) -> None:
        self.centre = centre
        self._classes, _ = two_classes(labels, classes)

    @property
    def classes(self) -> np.ndarray:
        return self._classes

    def targets(self, name: str, labels: Any) -> np.ndarray:
        return np.where(two_classes(labels, self._classes)[1], 1.0, -1.0)

    def labels(self, targets: np.ndarray) -> np.ndarray:
        return targets

    def blank(self) -> tuple[np.ndarray, dict[str, Any]]:
        return self._classes, {"classes": self._classes}

    def loss(self, scores: Array, targets: Array) -> Array:
        return (1 - targets * (scores + self.centre)).clip(min=0)

    def certified_loss(self, scores: Array, targets: Array) -> Array:
        return ((scores + self.centre >= 0) != (targets > 0)).astype(scores.dtype)

    def squared_bound(self, mean: Array, variance: Array, targets: Array) -> tuple[Array, Array]:
        """Values and weights with loss ≤ weight·(value − score)², tightest for these moments.

        For any ξ > 0, u₊ ≤ (u + ξ)²/4ξ, and the mean of that is least at ξ² = E u².
        """
        shortfall = 1 - targets * (mean + self.centre)
        xi = (shortfall**2 + variance).clip(min=1e-12) ** 0.5
        return targets * (1 + xi) - self.centre, 1 / (4 * xi)

    def constant_risk(self, targets: np.ndarray, shares: Array = None) -> float:
        return max(0.0, float(1 - abs(mean_over_rows(targets, shares))) / 2)

    def usual_lam(self, targets: np.ndarray) -> float:
        return float(len(targets))

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return self._classes[(scores >= 0).astype(int)]

    def metrics(
        self, scores: np.ndarray, targets: np.ndarray, shares: Array = None
    ) -> dict[str, float]:
        return {"test_error_mean": float(mean_over_rows((scores >= 0) != (targets > 0), shares))}


def _checked_range(label_range: Any, centre: float) -> np.ndarray:
    ends = checks.finite_array("label_range", label_range, ndim=1)
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ValueError(f"label_range must be (low, high) with low < high, not {label_range!r}.")
    width = checks.scale("The width of label_range", ends[1] - ends[0])
    if max(np.abs(ends).max(), abs(centre)) > _FARTHEST_RANGE * width:
        raise ValueError(
            f"label_range is only {width:g} wide, which rounding blurs at the size of its ends or "
            "of the centre. Subtract a constant from the labels."
        )
    return ends
