"""Classification in a suite: it gets an intercept, and its vote is scored."""

from typing import Any

import numpy as np

from ...core.assessment import Baseline
from ...data.scaling import with_ones
from ...data.shares import mean_over_rows
from ...posteriors.base import Posterior
from ..assembly.class_evaluation import ClassEvaluation
from .problem import Classification


class ClassificationEvaluation(ClassEvaluation, of=Classification):
    baseline_scoring = "accuracy"
    takes_many_classes = True

    def design(self, table: np.ndarray) -> np.ndarray:
        return with_ones(table)

    def baseline_for(self, problem: Classification, name: str) -> Baseline:
        from ...baselines.classifiers import with_a_score_for_each

        baseline, width = super().baseline_for(problem, name), problem.output.width
        return baseline if width == 1 else with_a_score_for_each(baseline, width)

    def predictive(self, posterior: Posterior, inputs: Any) -> np.ndarray:
        shares = posterior.predict_proba(inputs)
        return shares[:, 1] if shares.shape[1] == 2 else shares

    def test_metrics(self, test: Classification, posterior: Posterior) -> dict[str, float]:
        inputs, targets = test.examples()
        if test.output.width == 1:
            wrong = (posterior.positive_share(inputs) >= 0.5) != (targets > 0)
        else:
            wrong = posterior.predict_proba(inputs).argmax(axis=1) != targets
        vote = {"test_error_vote": float(mean_over_rows(wrong, test.row_shares))}
        return super().test_metrics(test, posterior) | vote
