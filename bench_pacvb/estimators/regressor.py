"""The regressor."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from .._support import checks
from ..core.problem import Problem, problem
from ..data.splits import Rows
from ..losses.squared import usable_variance
from ..models.base import Model
from ..problems.regression.label_scale import at_label_scale
from .base import GibbsEstimator
from .certificates import Bound
from .dependence import Dependence
from .tables import checked_labels


@dataclass(repr=False, eq=False, kw_only=True)
class GibbsRegressor(RegressorMixin, GibbsEstimator):
    """A predictor of numbers, with a bound on its true squared error if the labels' range is known.

    Its attributes are those of `GibbsClassifier`, without the ones about classes and probabilities.

    Parameters
    ----------
    label_range
        (low, high), known in advance. Predictions are clipped to it. Without it nothing can be
        certified, so no row is set aside and the posterior mean is deployed.
    prior, prior_variance
        The prior is "gaussian" or "sparse". Its variance is `prior_variance` times that of the
        labels: on the prior rows, or else of the range's two ends, or else of all rows. For a
        network or a `bp.Function` it is not so scaled, and a network's `gain` is in units of the
        labels' deviation instead. The sparse prior cannot be informed, so give it a
        `prior_fraction` of 0.1.
    loss
        For the fit, by its name or as an instance. The certificate is about the squared error.
    lam
        For the mean, None is n over the labels' variance.
    backend, settings, effort, model, deploy, holdout_fraction, transformer
        As for `GibbsClassifier`.
    prior_fraction, eps, random_state
        Likewise.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((300, 1))
    >>> model = bp.GibbsRegressor(label_range=(0, 2), lam=1e4).fit(X, 2 * X[:, 0])
    >>> model.coef_.round(), model.certificate_.status
    (array([2.]), 'certified')
    """

    __module__ = "bench_pacvb"  # where a pickle looks for it

    label_range: tuple[float, float] | None = None
    prior: str = "gaussian"
    loss: Any = "squared"

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """As `GibbsClassifier.fit`, for labels that are numbers."""
        self._fit(X, checked_labels(self, y, are_numbers=True).astype(np.float64), groups)
        return self

    def _split(self, targets: np.ndarray, seed: int, found: Dependence) -> tuple[Rows, Dependence]:
        if self.label_range is None:
            return self._prepared_on(np.arange(len(targets))), found
        return super()._split(targets, seed, found)

    def _problem(
        self, model: Model, inputs: np.ndarray, y: np.ndarray, groups: Any, prior_labels: np.ndarray
    ) -> Problem:
        # The training labels may set the scale only where there is no certificate to void.
        known = prior_labels if len(prior_labels) > 1 else self.label_range
        known = checks.finite_array("label_range", y if known is None else known, ndim=1)
        options = {"prior": self.prior, "centre": known.mean(), "label_range": self.label_range}
        model, variance = at_label_scale(model, usable_variance(known))
        options |= {"model": model, "loss": self.loss}
        variance *= checks.positive_number("prior_variance", self.prior_variance)
        return problem("regression", inputs, y, groups=groups, **options).with_prior(variance)

    def _finish(
        self, inputs: np.ndarray, targets: np.ndarray, prior_rows: np.ndarray, bound: Bound | None
    ) -> None:
        if (coefficients := self._coefficients()) is not None:
            self.intercept_, self.coef_ = float(coefficients[0, 0]), coefficients[0, 1:]

    def predict(self, X: Any) -> np.ndarray:
        """The deployed predictor's value for each row, clipped to any `label_range`."""
        scores = self._scores(self._inputs(X))
        return self.predictor_.problem.predictions(scores)
