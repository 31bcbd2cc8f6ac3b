"""Aggregation in a suite: where its predictors come from, and its oracle bound."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.assessment import Assessment, Baseline
from ...data.dataset import Dataset
from ...data.scaling import prepared
from ...data.splits import Rows
from ...data.stumps import stump_votes
from ...outputs.labels import two_classes
from ...posteriors.base import Posterior
from ..evaluation import Evaluation, Halves
from .problem import Aggregation


class AggregationEvaluation(Evaluation, of=Aggregation):
    file_task = "classes"

    def split(self, dataset: Dataset, rows: Rows, **options: Any) -> Halves:
        """A prepared set is the matrix itself. Any other gets decision stumps."""
        table, labels = np.asarray(dataset.inputs), np.asarray(dataset.labels)
        if "loss_bound" in options:
            return self.halves(table, None, dataset, rows, options)
        if dataset.is_prepared and (ends := options.get("label_range", dataset.label_range)):
            return self.halves(table, labels, dataset, rows, options | {"label_range": ends})
        classes, _ = two_classes(dataset.labels, options.get("classes"))
        if not dataset.is_prepared:
            table = classes[stump_votes(prepared(dataset, rows.prior), rows.prior).astype(int)]
        return self.halves(table, labels, dataset, rows, options | {"classes": classes})

    def baselines(self) -> Mapping[str, Baseline]:
        from ...baselines.combiners import COMBINERS

        return COMBINERS

    def assessment(self, posterior: Posterior, dataset: Dataset, eps: float) -> Assessment:
        train = posterior.problem
        assert isinstance(train, Aggregation)
        if train.tuning_history.notes:
            return Assessment(notes=("no oracle bound, λ was chosen on the data",))
        return Assessment({"oracle_excess_risk": train.oracle_bound(eps) / train.loss_bound})
