"""The classifier."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from ..bounds.certificate import NoBound
from ..data.splits import Rows
from ..outputs.labels import class_indices
from ..problems.assembly.class_weights import checked_class_weight, with_class_weight
from .calibration import by_class, fitted_temperature
from .certificates import Bound
from .dependence import Dependence
from .on_classes import OnClasses


@dataclass(repr=False, eq=False, kw_only=True)
class GibbsClassifier(OnClasses):
    """A classifier for two classes or more, with a bound on its true error rate.

    Parameters
    ----------
    backend, settings, effort
        What approximates the Gibbs posterior, a dict of its settings, and a factor on its work.
        By default it is the VB that suits the model. VB informs the prior and tries values of λ.
    model
        A name such as "kernel", an instance such as `bp.Network(hidden=(32,))`, or a dict of the
        name and settings. It gets the standardised columns. A search varies it by `model__gamma`.
    deploy, holdout_fraction
        "draw" predicts with one draw from the posterior, under a PAC-Bayes bound. "mean" predicts
        with its mean score, and bounds that on `holdout_fraction` of the rows, which the fit omits.
        The bound of a draw is the lower of "kl", and "catoni" at t = 10√N, at ε/2 each.
    transformer
        A step that learns from the data, such as feature selection or a whole Pipeline. It gets X
        as you gave it, and is fitted on the prior rows alone.
    loss
        For the fit: "zero-one", "hinge" or "cross-entropy", by default as suits the model and the
        classes. The certificate is about the error rate.
    class_weight
        "balanced", or a dict of label: weight. It changes the fit and `predict_proba`, while the
        bounds stay unweighted.
    lam
        λ, or a rule: "bound", "cv" or "theory". None is "bound" for a draw, and n for the mean.
    prior_variance
        Of the prior before it is informed.
    prior_fraction
        The share of the rows that prepare the features and inform the prior. With 0 nothing is
        scaled, imputed or informed. Give 0.1 with `lam="theory"`, which cannot be informed.
    eps
        The chance that the certificate is false.
    random_state
        The split follows it alone. The fit and the draw follow the data too, so that no two folds
        share their noise.

    Attributes
    ----------
    certificate_, why_no_certificate_
        The bound on the deployed predictor, or None and the reason. A backend that only estimates
        the KL certifies no draw. Among three classes or more, each needs two rows.
    same_rows_holdout_, why_no_same_rows_holdout_
        Beside a draw's certificate, the holdout bound of another predictor from the same rows.
        It is often lower. To keep the lower of the two, halve `eps`. It holds out
        `holdout_fraction` of the rows, and is None, with the reason, if a part would lack a class.
    class_certificates_
        For each label, the bound on the error on that class. Each spends all of ε, so divide `eps`
        among those that you state together.
    coef_, intercept_, coef_names_
        The deployed predictor in the units of X, or of the transformer's output, if it is linear.
        Three classes or more have a row each.
    posterior_, predictor_
        The posterior, and what is deployed of it. Both predict from your own rows. `sample` is on
        the prepared scale, while `summary` and `to_arviz` are in your units.
    temperature_
        What `predict_proba` divides the scores by, before the logistic function or the softmax. It
        moves no prediction, and is fitted on the prior rows, or on all rows if there are none.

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

    def _split(self, targets: np.ndarray, seed: int, found: Dependence) -> tuple[Rows, Dependence]:
        lone = self.classes_[np.bincount(class_indices(targets, self.classes_)) == 1].tolist()
        if lone and len(self.classes_) > 2 and found.refusal is None:
            refusal = f"the class {lone[0]!r} has one row only, so y may lack other classes"
            found = found._replace(refusal=refusal)
        return super()._split(targets, seed, found)

    def _finish(
        self, inputs: np.ndarray, targets: np.ndarray, prior_rows: np.ndarray, bound: Bound | None
    ) -> None:
        if (coefficients := self._coefficients()) is not None:
            self.intercept_, self.coef_ = coefficients[:, 0], coefficients[:, 1:]
        known = prior_rows if len(prior_rows) else slice(None)
        scores, indices = self._scores(inputs[known]), class_indices(targets[known], self.classes_)
        class_weight = checked_class_weight(self.class_weight, self.classes_)
        weights = with_class_weight(None, indices, class_weight or (1.0,) * len(self.classes_))
        self.temperature_ = fitted_temperature(by_class(scores), indices, weights)
        self.class_certificates_ = {}
        if bound is not None:
            for label in self.classes_.tolist():
                with suppress(NoBound):  # none of the certified rows has it
                    self.class_certificates_[label] = bound(on_class=label)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The softmax of the scores over `temperature_`, which for one score is the logistic."""
        return softmax(by_class(self.decision_function(X)) / self.temperature_, axis=1)
