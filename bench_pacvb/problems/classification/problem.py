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
    """Classification into two classes or more, by default linear with the zero-one loss.

    Of two classes, the positive one is predicted when the score ⟨θ,x⟩ is at least 0. Of more
    classes, the one with the largest score is predicted, or the first of several equal ones. The
    linear model's θ then holds the coefficients of one class after another. A NaN score counts as
    an error.

    There may be 1,000 classes. Unless `classes` lists them, labels that look like a quantity or an
    identifier are refused: those with fractions, and over 10 classes that average under 5 rows.
    """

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
        counts_errors = self.is_linear_in_theta and type(self.loss) is ManyClassZeroOne
        if capability is ClassErrors and not counts_errors:
            return "this is not the zero-one loss of a linear model of many classes"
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
