"""Classification: predict the positive class when the score is not negative."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ...outputs.two_classes import TwoClasses
from ..assembly.class_weights import with_class_weight
from ..assembly.two_classes import TwoClassProblem


class Classification(TwoClassProblem):
    """Classification into two classes, by default linear with the zero-one loss."""

    benchmark: ClassVar[Mapping[str, Any]] = {"data": "breast"}
    output_kind = TwoClasses

    def _fitted_shares(self) -> np.ndarray | None:
        if self._class_weight is None:
            return self.row_shares
        return with_class_weight(self.row_shares, self.targets > 0, self._class_weight)

    def _why_unplantable(self) -> str | None:
        if self._class_weight is not None:
            return "with class weights, the normaliser of the labels' law depends on θ"
        return super()._why_unplantable()

    @property
    def assumptions(self) -> tuple[str, ...]:
        loss, *others = super().assumptions
        if self._class_weight is not None:
            loss = "The certified loss is the zero-one loss, without the class weights of the fit."
        return (loss, *others)

    def prediction_metrics(self, scores: np.ndarray) -> dict[str, float]:
        metrics = super().prediction_metrics(scores)
        if self._class_weight is None:
            return metrics
        weighted = self.output.metrics(scores, self.targets, self.fitted.shares)
        return {"test_error_weighted": weighted["test_error_mean"]} | metrics
