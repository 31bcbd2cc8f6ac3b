"""Classification: two classes by the sign of one score, and more by the largest of their scores."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ...core.table_capabilities import ClassErrors, ClassTable
from ...losses.many_classes import ManyClassZeroOne
from ...outputs.classes import Classes
from ...outputs.labels import any_classes
from ...outputs.many_classes import ManyClasses
from ...outputs.two_classes import TwoClasses
from ..assembly.class_weights import with_class_weight
from ..assembly.classes import ClassProblem


class Classification(ClassProblem):
    """Classification into two classes or more, by default linear with the zero-one loss."""

    benchmark: ClassVar[Mapping[str, Any]] = {"data": "breast"}

    @staticmethod
    def output_for(labels: Any, classes: Any) -> Classes:
        kind = TwoClasses if len(any_classes(labels, classes)[0]) == 2 else ManyClasses
        return kind(labels, classes)

    def _fitted_shares(self) -> np.ndarray | None:
        if self._class_weight is None:
            return self.row_shares
        return with_class_weight(self.row_shares, self.strata, self._class_weight)

    def class_table(self) -> ClassTable:
        return ClassTable(self.fitted.inputs, self.targets, self.fitted.shares)

    def withholds(self, capability: object) -> str | None:
        if capability is ClassErrors:
            if not (self.is_linear_in_theta and type(self.loss) is ManyClassZeroOne):
                return "this is not the zero-one loss of a linear model of many classes"
            if not self._has_normal_prior:
                return "this problem's prior is not Gaussian"
        return super().withholds(capability)

    def _why_unplantable(self) -> str | None:
        if self._class_weight is not None:
            return "with class weights, the normaliser of the labels' law depends on θ"
        return super()._why_unplantable()

    @property
    def assumptions(self) -> tuple[str, ...]:
        loss, *others = super().assumptions
        if self._class_weight is not None:
            loss = f"{loss.removesuffix('.')}, without the class weights of the fit."
        return (loss, *others)

    def prediction_metrics(self, scores: np.ndarray) -> dict[str, float]:
        metrics = super().prediction_metrics(scores)
        if self._class_weight is None:
            return metrics
        weighted = self.output.metrics(scores, self.targets, self.fitted.shares)
        return {"test_error_weighted": weighted["test_error_mean"]} | metrics
