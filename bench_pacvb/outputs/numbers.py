"""A score that predicts a number."""

from typing import Any

import numpy as np

from .._support import checks
from .._support.numerics import Array
from ..data.shares import mean_over_rows
from ..losses.clipped import Clipped
from .base import Output

# In widths of the range.
_FARTHEST_RANGE = 1e11


class Numbers(Output):
    """Certified in the clipped squared loss, if the range is declared."""

    task = "numbers"

    def __init__(self, label_range: Any, centre: float = 0.0) -> None:
        """`centre` is the constant that scores will start from."""
        self.range = None if label_range is None else _checked_range(label_range, centre)

    def targets(self, name: str, labels: Any) -> np.ndarray:
        values = checks.finite_array(name, labels, ndim=1)
        if self.range is not None:
            outside = (values < self.range[0]) | (values > self.range[1])
            ends = tuple(self.range.tolist())
            checks.refuse_where(outside, f"Some values lie outside label_range {ends}")
        return values

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return scores if self.range is None else scores.clip(*self.range)

    @property
    def certified_loss(self) -> Clipped:
        if self.range is None:
            raise ValueError(f"There is no certified risk: {self.certificate_refusal}.")
        return Clipped(self.range)

    @property
    def certificate_refusal(self) -> str | None:
        if self.range is None:
            return "the squared loss is unbounded unless label_range=(low, high) is declared"
        return None

    @property
    def assumption(self) -> str:
        low, high = self.certified_loss.label_range
        return (
            f"The certified loss is (y − prediction)² / {(high - low) ** 2:g}, with the prediction "
            f"clipped to the label range [{low:g}, {high:g}], which was declared in advance."
        )

    def constant_risk(self, targets: np.ndarray, shares: Array = None) -> float | None:
        if self.range is None:
            return None
        deviations = targets - mean_over_rows(targets, shares)
        return float(mean_over_rows(deviations**2, shares) / self.certified_loss.width**2)

    def metrics(
        self, scores: np.ndarray, targets: np.ndarray, shares: Array = None
    ) -> dict[str, float]:
        error = float(mean_over_rows((self.predictions(scores) - targets) ** 2, shares))
        metrics = {"test_rmse": error**0.5}
        if self.range is not None:
            metrics["test_error_mean"] = float(error / self.certified_loss.width**2)
        return metrics

    def for_any_target(self) -> "Numbers":
        return Numbers(None)

    def without_examples(self) -> tuple[np.ndarray, dict[str, Any]]:
        return np.zeros(2) if self.range is None else self.range, {"label_range": self.range}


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
