"""What the classifier and the ranker share."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target

from ..core.problem import Problem, problem
from .base import GibbsEstimator
from .tables import checked_labels


@dataclass(repr=False, eq=False, kw_only=True)
class TwoClasses(ClassifierMixin, GibbsEstimator):
    _problem_name: ClassVar[str]

    loss: str = "zero-one"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit, deploy one predictor and certify it.

        Parameters
        ----------
        X
            An array, a sparse matrix or a DataFrame, which may hold text. Cells may be missing.
        y
            Labels of two classes.
        groups
            An id for each row, where only the patients, users or queries are independent.

        Returns
        -------
        self
        """
        y = checked_labels(self, y)
        check_classification_targets(y)
        if (kind := type_of_target(y, input_name="y")) != "binary":
            raise ValueError(f"Only binary classification is supported, but y is {kind}.")
        self.classes_ = np.unique(y)
        if len(self.classes_) < 2:
            raise ValueError("y has one class only, but two classes are needed.")
        self._fit(X, y, groups)
        return self

    def _targets(self, y: np.ndarray) -> np.ndarray:
        return np.where(y == self.classes_[1], 1.0, -1.0)

    def _problem(
        self, inputs: np.ndarray, y: np.ndarray, groups: Any, prior_labels: np.ndarray
    ) -> Problem:
        return problem(self._problem_name, inputs, y, groups=groups, **self._options())

    def _options(self) -> dict[str, Any]:
        return {"loss": self.loss, "prior_variance": self.prior_variance, "classes": self.classes_}

    def decision_function(self, X: Any) -> np.ndarray:
        """The deployed predictor's score."""
        return self._scores(self._inputs(X))

    def predict(self, X: Any) -> np.ndarray:
        is_positive = self.decision_function(X) >= 0
        return self.classes_[is_positive.astype(int)]
