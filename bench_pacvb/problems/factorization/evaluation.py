"""Factorization in a suite: entries are split, and the size of each column is charted."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np

from ..._support import checks
from ...core.assessment import Assessment, Baseline
from ...data.dataset import Dataset
from ...data.splits import Rows
from ...outputs.labels import two_classes
from ...posteriors.base import Posterior
from ..evaluation import Evaluation, Halves
from .entries import checked_indices, smallest_shape
from .problem import Factorization, refuse_groups
from .solution import TwoColumns

_CHARTED_DRAWS = 20
_FEWEST_CHARTED_COLUMNS = 4


class FactorizationEvaluation(Evaluation, of=Factorization):
    file_task = "entries"

    def split(self, dataset: Dataset, rows: Rows, **options: Any) -> Halves:
        refuse_groups(dataset.groups)
        indices, values = checked_indices(dataset.inputs), np.asarray(dataset.labels)
        checks.same_length(rows=len(indices), values=len(values))
        defaults: dict[str, Any] = {"shape": smallest_shape(indices)}
        if options.get("loss") == "hinge":
            defaults["classes"] = two_classes(values, options.get("classes"))[0]
        else:
            values = checks.finite_array("values", dataset.labels, ndim=1)
            defaults["prior_mean"] = 0.0 if dataset.is_prepared else values[rows.prior].mean()
            defaults["label_range"] = dataset.label_range
        return self.halves(indices, values, dataset, rows, defaults | options)

    def selected(self, table: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(table[indices].T)

    def baselines(self) -> Mapping[str, Baseline]:
        from ...baselines.regressors import MATRIX_BASELINES

        return MATRIX_BASELINES

    def predictive(self, posterior: Posterior, inputs: Any) -> np.ndarray:
        if not isinstance(posterior, TwoColumns):
            return super().predictive(posterior, inputs)
        rows, cols = inputs
        return cast(Factorization, posterior.problem).centre + posterior.mean_product[rows, cols]

    def assessment(self, posterior: Posterior, dataset: Dataset, eps: float) -> Assessment:
        prior = posterior.problem.prior
        if (rank := prior.rank) < _FEWEST_CHARTED_COLUMNS:
            return Assessment()
        rows, cols = prior.blocks(posterior.sample(_CHARTED_DRAWS))
        sizes = np.sqrt((rows[:rank] ** 2).mean(axis=-1) * (cols[:rank] ** 2).mean(axis=-1))
        lines = {
            "column, largest first": np.arange(1, rank + 1),
            "root mean square of its term in a draw": np.sort(sizes, axis=0)[::-1].mean(axis=1),
        }
        return Assessment(charts={"Size of each column": lines})
