"""The ranker."""

from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from ..data.groups import Groups
from ..data.splits import Rows
from .certificates import Bound
from .dependence import Dependence
from .on_classes import OnClasses


class GibbsRanker(OnClasses):
    """A score that is fitted for the AUC, with a bound on its true 1 − AUC.

    Its attributes are those of `GibbsClassifier`, without the ones about classes and
    probabilities. With `groups`, only the pairs within a group count.

    `predict` cuts the score at `threshold_`, where it best parts the rows of the fit. The
    certificate is not about that cut.

    Parameters
    ----------
    backend, settings, effort, model, deploy, holdout_fraction, transformer, loss
        As for `GibbsClassifier`.
    lam, prior_variance, prior_fraction, eps, random_state
        Likewise.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> model = bp.GibbsRanker(lam=100).fit(X, X[:, 0] > 0)
    >>> 0.7 < 1 - model.certificate_.value < model.score(X, X[:, 0] > 0)
    True
    """

    __module__ = "bench_pacvb"  # where a pickle looks for it
    _problem_name = "ranking"
    _has_intercept = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _split(self, targets: np.ndarray, seed: int, found: Dependence) -> tuple[Rows, Dependence]:
        kept = np.arange(len(targets))
        if found.groups is not None and found.notes:
            # Nobody asked to rank within these groups, and copies of a row make no pair.
            kept, found = found.with_one_row_a_group(seed)
        among_kept, _ = super()._split(targets[kept], seed, found)
        rows = Rows(*(kept[part] for part in among_kept))
        if all(self._can_learn(targets, part, found.groups) for part in rows[1:] if len(part)):
            return rows, found
        refusal = "a class has so few rows that the split leaves no pair to fit or to certify"
        return self._prepared_on(kept), found._replace(refusal=refusal)

    def _can_learn(self, targets: np.ndarray, part: np.ndarray, groups: Groups | None) -> bool:
        """Whether these rows hold a pair."""
        codes = np.zeros(len(part)) if groups is None else groups.codes[part]
        return bool(np.isin(codes[targets[part] > 0], codes[targets[part] < 0]).any())

    def _finish(
        self, inputs: np.ndarray, targets: np.ndarray, prior_rows: np.ndarray, bound: Bound | None
    ) -> None:
        false, true, cuts = roc_curve(targets, self._scores(inputs), drop_intermediate=False)
        best = 1 + int(np.argmax((true - false)[1:]))
        self.threshold_ = float(cuts[best : best + 2].mean())
        if (coefficients := self._coefficients()) is None:
            return
        self.coef_ = coefficients
        # The score has no intercept on centred columns, but it has one in the user's units.
        scaling = self.posterior_.reader.preparation.scaling
        assert scaling is not None
        self.intercept_ = -self.coef_ @ scaling.mean - self.threshold_

    def decision_function(self, X: Any) -> np.ndarray:
        """The deployed predictor's score, less `threshold_`."""
        return super().decision_function(X) - self.threshold_

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The AUC."""
        return float(roc_auc_score(y, self.decision_function(X), sample_weight=sample_weight))
