"""Ranking in a suite: the vote on each pair is scored."""

import copy

import numpy as np

from ..._support.numerics import blocks
from ..._support.sparse_tables import cells_per_row
from ...data.shares import mean_over_rows
from ...posteriors.base import Posterior
from ..assembly.class_evaluation import ClassEvaluation
from .pairs import TIE
from .problem import Ranking

VOTED_PAIRS = 100_000


class RankingEvaluation(ClassEvaluation, of=Ranking):
    baseline_scoring = "roc_auc"

    def test_metrics(self, test: Ranking, posterior: Posterior) -> dict[str, float]:
        pairs, shares = test.fitted.differences(min(test.fitted.margin_count, VOTED_PAIRS))
        lost, voter = np.empty(pairs.shape[0]), copy.copy(posterior)
        voter.problem = test.on_features()  # a pair is a difference of features, not of inputs
        for block in blocks(len(lost), cells_per_row(pairs)):
            differs = abs(pairs[block]).sum(axis=1) > 0
            share = np.where(differs, voter.positive_share(pairs[block]), 0.5)
            lost[block] = (share < 0.5) + TIE * (share == 0.5)
        vote = {"test_error_vote": float(mean_over_rows(lost, shares))}
        return super().test_metrics(test, posterior) | vote
