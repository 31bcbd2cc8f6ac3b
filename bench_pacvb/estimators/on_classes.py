"""What the classifier and the ranker share."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets, type_of_target

from ..core.problem import Problem, problem
from ..models.base import Model
from ..tuning.usual import usual_loss
from .base import GibbsEstimator
from .tables import checked_labels


@dataclass(repr=False, eq=False, kw_only=True)
class OnClasses(ClassifierMixin, GibbsEstimator):
    _problem_name: ClassVar[str]

    loss: Any = None

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit, deploy one predictor and certify it.

        Parameters
        ----------
        X
            An array, a sparse matrix or a DataFrame, which may hold text. Cells may be missing.
        y
            Labels of two classes or, for the classifier, of more.
        groups
            An id for each row, where only the patients, users or queries are independent.

        Returns
        -------
        self
        """
        y = checked_labels(self, y)
        check_classification_targets(y)
        kind = type_of_target(y, input_name="y")
        if kind != "binary" and not get_tags(self).classifier_tags.multi_class:
            raise ValueError(f"Only binary classification is supported, but y is {kind}.")
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("y has one class only, but two classes are needed.")
        self._fit(X, y, groups)
        return self

    def _targets(self, y: np.ndarray) -> np.ndarray:
        indices = np.searchsorted(self.classes_, y)
        return 2.0 * indices - 1 if len(self.classes_) == 2 else indices

    def _problem(
        self, model: Model, inputs: np.ndarray, y: np.ndarray, groups: Any, prior_labels: np.ndarray
    ) -> Problem:
        loss = usual_loss(model, len(self.classes_)) if self.loss is None else self.loss
        options = {"model": model, "loss": loss, "groups": groups, **self._options()}
        return problem(self._problem_name, inputs, y, **options)

    def _options(self) -> dict[str, Any]:
        return {"prior_variance": self.prior_variance, "classes": self.classes_}

    def decision_function(self, X: Any) -> np.ndarray:
        """The deployed predictor's score or, of three classes or more, its score for each."""
        return self._scores(self._inputs(X))

    def predict(self, X: Any) -> np.ndarray:
        """The class that the deployed predictor gives each row."""
        scores = self.decision_function(X)
        return self.classes_[
            scores.argmax(axis=1) if scores.ndim == 2 else (scores >= 0).astype(int)
        ]
