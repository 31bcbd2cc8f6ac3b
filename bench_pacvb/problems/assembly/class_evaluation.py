"""What classification and ranking share in a suite: their splits, and their baselines."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import issparse

from ...core.assessment import Baseline
from ...data.dataset import Dataset
from ...data.scaling import CLIP, prepared
from ...data.splits import Rows, Selection
from ...posteriors.base import Posterior
from ..evaluation import Evaluation, Halves
from .named_model import wants_intercept, with_learned_model


class ClassEvaluation(Evaluation):
    file_task = "classes"
    #: What the baselines cross-validate, by scikit-learn's name.
    baseline_scoring: ClassVar[str]

    def design(self, table: np.ndarray) -> np.ndarray:
        return table

    def split(self, dataset: Dataset, rows: Rows, **options: Any) -> Halves:
        table, labels = prepared(dataset, rows.prior), np.asarray(dataset.labels)
        # The classes belong to the data set, so a test row may have one that training lacks.
        options["classes"] = self.kind.output_for(dataset.labels, options.get("classes")).labels
        if not dataset.is_prepared:
            design = self.design if wants_intercept(options) else np.asarray
            longest = np.linalg.norm(design(np.full((1, table.shape[1]), CLIP)))
            table, options = design(table), {"input_norm": float(longest), **options}
        options = with_learned_model(options, table, rows.prior)
        return self.halves(table, labels, dataset, rows, options)

    def selected(self, table: np.ndarray, indices: np.ndarray) -> Any:
        return table[indices] if issparse(table) else Selection(table, indices)

    def baselines(self) -> Mapping[str, Baseline]:
        from ...baselines.classifiers import classifiers

        return classifiers(self.baseline_scoring)

    def predictive(self, posterior: Posterior, inputs: Any) -> np.ndarray:
        return posterior.positive_share(inputs)
