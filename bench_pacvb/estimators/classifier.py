"""The classifier."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from ..bounds.certificate import NoBound
from ..problems.assembly.class_weights import checked_class_weight, with_class_weight
from .calibration import fitted_temperature
from .certificates import Bound
from .two_classes import TwoClasses


@dataclass(repr=False, eq=False, kw_only=True)
class GibbsClassifier(TwoClasses):
    """A linear classifier for two classes, with a bound on its true error rate.

    Parameters
    ----------
    backend, settings, effort
        What approximates the Gibbs posterior, a dict of its settings, and a factor on its work.
    deploy, holdout_fraction
        "draw" predicts with one draw from the posterior, under a PAC-Bayes bound. "mean" predicts
        with its mean, and bounds that on `holdout_fraction` of the rows, which the fit leaves out.
    transformer
        A step that learns from the data, such as feature selection. It sees the prior rows alone.
    loss
        "zero-one" or "hinge", for the fit. The certificate is about the error rate.
    class_weight
        "balanced", or a dict of label: weight, for the fit.
    lam
        λ, or a rule: "bound", "cv" or "theory". None is "bound" for a draw, and n for the mean.
    prior_variance
        Of the prior before it is informed.
    prior_fraction
        The share of the rows that prepare the features and inform the prior. With 0 the numbers
        are used as they are.
    eps
        The chance that the certificate is false.
    random_state
        With the data, it fixes the split, the fit and the draw.

    Attributes
    ----------
    certificate_, why_no_certificate_
        The bound on the deployed predictor, or None and the reason.
    class_certificates_
        For each label, the bound on the error on that class.
    coef_, intercept_, coef_names_
        The deployed predictor, in the units of X.
    posterior_, predictor_
        The posterior, and what is deployed of it.
    temperature_
        What `predict_proba` divides the score by.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> model = bp.GibbsClassifier().fit(X, np.where(X[:, 0] > 0, "yes", "no"))
    >>> model.predict([[2.0, 0.0]]).tolist(), model.certificate_.value < 0.2
    (['yes'], True)
    """

    __module__ = "bench_pacvb"  # where a pickle looks for it
    _problem_name = "classification"

    class_weight: Mapping[Any, float] | str | None = None

    def _options(self) -> dict[str, Any]:
        return super()._options() | {"class_weight": self.class_weight}

    def _finish(self, inputs: np.ndarray, targets: np.ndarray, bound: Bound | None) -> None:
        coefficients = self._coefficients()
        self.intercept_, self.coef_ = coefficients[:1], coefficients[None, 1:]
        class_weight = checked_class_weight(self.class_weight, self.classes_)
        weights = with_class_weight(None, targets > 0, class_weight or (1.0, 1.0))
        self.temperature_ = fitted_temperature(self._scores(inputs), targets > 0, weights)
        self.class_certificates_ = {}
        if bound is not None:
            for label in self.classes_.tolist():
                with suppress(NoBound):  # none of the certified rows has it
                    self.class_certificates_[label] = bound(on_class=label)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The logistic function of the score over `temperature_`, for each class."""
        logits = self.decision_function(X) / self.temperature_
        return expit(np.column_stack([-logits, logits]))
