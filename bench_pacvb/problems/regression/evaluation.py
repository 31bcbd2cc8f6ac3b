"""Regression in a suite: its prior follows the labels' scale, and synthetic truth is used."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._support import checks
from ...core.assessment import Assessment, Baseline, Predictor
from ...data.dataset import Dataset
from ...data.scaling import prepared, with_ones
from ...data.shares import mean_over_rows
from ...data.splits import Rows
from ...distributions.normal import KnowsKL
from ...losses.squared import usable_variance
from ...models.base import MODELS
from ...models.single_index import SingleIndex
from ...posteriors.base import Posterior
from ...priors.sparse import USUAL_TAU
from ..assembly.least_squares import LeastSquares
from ..assembly.named_model import wants_intercept, with_learned_model
from ..evaluation import Evaluation, Halves
from .label_scale import at_label_scale
from .problem import Regression
from .sparsity import in_sample_assessment


class RegressionEvaluation(Evaluation, of=Regression):
    file_task = "numbers"

    def split(self, dataset: Dataset, rows: Rows, **options: Any) -> Halves:
        table = prepared(dataset, rows.prior)
        defaults: dict[str, Any] = {"label_range": dataset.label_range}
        if not dataset.is_prepared:
            table = with_ones(table) if wants_intercept(options) else table
            known = checks.finite_array("y", dataset.labels, 1)[rows.prior]
            defaults["centre"] = known.mean()
            variance = usable_variance(known)
            if "model" in options:
                model, variance = at_label_scale(MODELS.build(options["model"]), variance)
                options = options | {"model": model}
            defaults |= _prior_scale(options.get("prior", "gaussian"), variance)
        options = with_learned_model(options, table, rows.prior)
        return self.halves(table, np.asarray(dataset.labels), dataset, rows, defaults | options)

    def baselines(self) -> Mapping[str, Baseline]:
        from ...baselines.regressors import REGRESSORS

        return REGRESSORS

    def test_metrics(self, test: Regression, posterior: Posterior) -> dict[str, float]:
        metrics = super().test_metrics(test, posterior)
        if isinstance(test.model, SingleIndex):  # Alquier and Biau score one draw
            [scores] = test.scores(posterior.sample(1), test.examples()[0])
            metrics["test_mse_draw"] = test.prediction_metrics(scores)["test_mse"]
        return metrics

    def truth_metrics(
        self, train: Regression, predictor: Predictor, dataset: Dataset
    ) -> dict[str, float]:
        if dataset.true_theta is None:
            return {}
        inputs, _ = train.examples()
        misses = predictor(inputs) - inputs @ dataset.true_theta
        metrics = {"in_sample_error": float(mean_over_rows(misses**2, train.row_shares))}
        if not train.has_linear_scores:
            return metrics
        slopes = predictor(np.eye(train.dimension)) - predictor(np.zeros((1, train.dimension)))
        return {"estimation_error": float(((slopes - dataset.true_theta) ** 2).sum())} | metrics

    def assessment(self, posterior: Posterior, dataset: Dataset, eps: float) -> Assessment:
        train, true_theta = posterior.problem, dataset.true_theta
        assert isinstance(train, Regression)
        applies = isinstance(train.fitted, LeastSquares) and isinstance(train.prior, KnowsKL)
        applies = applies and train.has_linear_scores
        if true_theta is None or dataset.noise_variance is None or not applies:
            return Assessment()
        if train.has_groups:
            return Assessment(notes=("no in-sample bound, the rows have groups",))
        noiseless = train.with_labels(train.examples()[0] @ true_theta)
        return in_sample_assessment(posterior, noiseless, true_theta, dataset.noise_variance)


def _prior_scale(prior: Any, variance: float) -> dict[str, float]:
    """For labels of that variance. A user's prior keeps the scale that it was given."""
    given = prior if isinstance(prior, Mapping) else {"name": prior}
    if given.get("name") == "gaussian" and "variance" not in given:
        return {"prior_variance": variance}
    if given.get("name") == "sparse" and "tau" not in given:
        return {"tau": USUAL_TAU * variance**0.5}
    return {}
