"""scikit-learn estimators that carry a certificate."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.special import ndtri
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from . import checks
from .bounds.certificate import NoBound
from .bounds.certify import certify
from .data.scaling import Scaling, with_ones
from .data.splits import split_rows
from .fitting import fit
from .problems.base import Problem, problem
from .problems.outcomes import usable_variance
from .tuning.tune import tune

_SUREST_SHARE = 1e-15


class _GibbsEstimator(BaseEstimator):
    _has_intercept = True

    def __init__(
        self,
        backend: str = "vb-full",
        *,
        loss: str = "zero-one",
        lam: float | str | None = None,
        prior_variance: float = 1.0,
        prior_fraction: float = 0.0,
        eps: float = 0.05,
        effort: float = 1.0,
        settings: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.backend = backend
        self.loss = loss
        self.lam = lam
        self.prior_variance = prior_variance
        self.prior_fraction = prior_fraction
        self.eps = eps
        self.effort = effort
        self.settings = settings
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _problem(self, X: np.ndarray, y: np.ndarray, prior_labels: np.ndarray) -> Problem:
        raise NotImplementedError

    def _fit(self, X: Any, y: np.ndarray) -> None:
        seed = int(check_random_state(self.random_state).randint(2**31))
        X, prior_labels, self.scaling_ = checks.dense("X", X), y[:0], None
        if self.prior_fraction != 0:
            share = checks.fraction("prior_fraction", self.prior_fraction)
            rows = split_rows(len(y), seed, 0.0, share)
            self.scaling_ = Scaling.fitted(X[rows.prior])
            X, y, prior_labels = X[rows.train], y[rows.train], y[rows.prior]
        built = self._problem(self._design(X), y, prior_labels)
        arguments = {"seed": seed, "effort": self.effort, **(self.settings or {})}
        if isinstance(self.lam, str):
            self.posterior_ = tune(built, self.backend, by=self.lam, eps=self.eps, **arguments)
        else:
            lam = built.usual_lam if self.lam is None else self.lam
            self.posterior_ = fit(built.with_lam(lam), self.backend, **arguments)
        self.certificate_, self.why_no_certificate_ = None, None
        try:
            self.certificate_ = certify(self.posterior_, eps=self.eps, allow_estimate=True)
        except NoBound as error:
            self.why_no_certificate_ = error.reason

    def _design(self, X: np.ndarray) -> np.ndarray:
        X = X if self.scaling_ is None else self.scaling_(X)
        return with_ones(X) if self._has_intercept else X

    def _inputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        return self._design(checks.dense("X", X))


class _TwoClasses(ClassifierMixin, _GibbsEstimator):
    _kind: str

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(y)
        if (kind := type_of_target(y, input_name="y")) != "binary":
            raise ValueError(f"Only binary classification is supported, but y is {kind}.")
        self.classes_, signs = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has one class only, but two classes are needed.")
        self._fit(X, signs)
        return self

    def _problem(self, X: np.ndarray, y: np.ndarray, prior_labels: np.ndarray) -> Problem:
        options = {"loss": self.loss, "prior_variance": self.prior_variance, "classes": (0, 1)}
        return problem(self._kind, X, y, **options)

    def predict(self, X: Any) -> np.ndarray:
        is_positive = self.decision_function(X) > 0
        return self.classes_[is_positive.astype(int)]


class GibbsClassifier(_TwoClasses):
    """The majority vote of a Gibbs posterior over linear classifiers, for two classes.

    `lam` is a number, None for the number of rows, or "bound", "cv" or "theory" to tune it.
    `prior_fraction` of the rows are set aside to scale the features on; with 0 nothing is scaled.
    `settings` are the backend's. `certificate_` is about a predictor drawn from `posterior_`.
    """

    _kind = "classification"

    def predict_proba(self, X: Any) -> np.ndarray:
        """The shares of the vote, which are not calibrated probabilities."""
        inputs = self._inputs(X)
        return self.posterior_.predict_proba(inputs)

    def decision_function(self, X: Any) -> np.ndarray:
        """The probit of the positive share, as scikit-learn wants the two in the same order."""
        return ndtri(self.predict_proba(X)[:, 1].clip(_SUREST_SHARE, 1 - _SUREST_SHARE))


class GibbsRanker(_TwoClasses):
    """A Gibbs posterior over linear scores, fitted for the AUC. Its arguments are the classifier's.

    `predict` cuts the mean score where it best parts the training rows. The certificate is about
    the AUC, not about that cut.
    """

    _kind = "ranking"
    _has_intercept = False

    def fit(self, X: Any, y: Any) -> Self:
        inputs, signs = super().fit(X, y).posterior_.problem.examples()
        false, true, cuts = roc_curve(signs, inputs @ self.posterior_.mean, drop_intermediate=False)
        best = 1 + int(np.argmax((true - false)[1:]))
        self.threshold_ = float(cuts[best : best + 2].mean())
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        inputs = self._inputs(X)
        return self.posterior_.decision_function(inputs) - self.threshold_

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The AUC."""
        return float(roc_auc_score(y, self.decision_function(X), sample_weight=sample_weight))


class GibbsRegressor(RegressorMixin, _GibbsEstimator):
    """The mean of a Gibbs posterior over linear predictors, with the squared loss.

    A certificate needs `label_range`, known in advance. `prior` is "gaussian" or "sparse", with
    `prior_variance` times the labels' variance. None for `lam` means n over that variance.
    """

    def __init__(
        self,
        backend: str = "vb-full",
        *,
        label_range: tuple[float, float] | None = None,
        prior: str = "gaussian",
        lam: float | str | None = None,
        prior_variance: float = 1.0,
        prior_fraction: float = 0.0,
        eps: float = 0.05,
        effort: float = 1.0,
        settings: Mapping[str, Any] | None = None,
        random_state: Any = 0,
    ) -> None:
        self.backend = backend
        self.label_range = label_range
        self.prior = prior
        self.lam = lam
        self.prior_variance = prior_variance
        self.prior_fraction = prior_fraction
        self.eps = eps
        self.effort = effort
        self.settings = settings
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, y_numeric=True)
        self._fit(X, y.astype(np.float64))
        return self

    def _problem(self, X: np.ndarray, y: np.ndarray, prior_labels: np.ndarray) -> Problem:
        # The training labels may set the scale only where there is no certificate to void.
        known = prior_labels if len(prior_labels) > 1 else self.label_range
        known = checks.finite_array("label_range", y if known is None else known, ndim=1)
        options = {"prior": self.prior, "centre": known.mean(), "label_range": self.label_range}
        variance = checks.positive_number("prior_variance", self.prior_variance)
        variance *= usable_variance(known)
        return problem("regression", X, y, **options).with_prior(variance)

    def predict(self, X: Any) -> np.ndarray:
        inputs = self._inputs(X)
        return self.posterior_.predict(inputs)
