"""Classification: predict the positive class when the score is not negative."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from ...outputs.two_classes import TwoClasses
from ..assembly.problem import Choice
from ..assembly.two_classes import TwoClassProblem
from .class_weights import checked_class_weight, with_class_weight


class Classification(TwoClassProblem):
    """Classification into two classes, by default linear with the zero-one loss."""

    benchmark: ClassVar[Mapping[str, Any]] = {"data": "breast"}

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        model: Choice = "linear",
        loss: Choice = "zero-one",
        prior: Choice = "gaussian",
        lam: float | None = None,
        prior_variance: float | None = None,
        prior_mean: Any = None,
        classes: Any = None,
        input_norm: float | None = None,
        groups: Any = None,
        class_weight: Any = None,
    ) -> None:
        output = TwoClasses(y, classes)
        self._class_weight = checked_class_weight(class_weight, output.pair)
        super().__init__(
            X,
            y,
            model=model,
            loss=loss,
            output=output,
            prior=prior,
            prior_options={"prior_mean": prior_mean, "prior_variance": prior_variance},
            lam=lam,
            groups=groups,
            input_norm=input_norm,
        )

    def _fitted_shares(self) -> np.ndarray | None:
        if self._class_weight is None:
            return self.row_shares
        return with_class_weight(self.row_shares, self._targets > 0, self._class_weight)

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
        weighted = self.output.metrics(scores, self._targets, self.fitted.shares)
        return {"test_error_weighted": weighted["test_error_mean"]} | metrics
