"""How a suite splits a data set for a problem, and what it scores beyond risks and bounds."""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import numpy as np

from .._support import checks
from .._support.sparse_tables import row_count
from ..core.assessment import Assessment, Baseline, Predictor
from ..core.capabilities import Testable
from ..core.problem import Problem
from ..data.dataset import Dataset
from ..data.groups import Groups
from ..data.scaling import prepared
from ..data.splits import Rows
from ..posteriors.base import Posterior

#: The problem on the training rows, and on any test rows.
Halves = tuple[Any, Any | None]

_BY_PROBLEM: dict[type, type["Evaluation"]] = {}


class Evaluation:
    """That of a plug-in. `class Its(Evaluation, of=Kind)` gives a problem its own."""

    #: How a file is read for it: as "classes", "numbers" or "entries", or as its labels suggest.
    file_task: ClassVar[Literal["classes", "numbers", "entries"] | None] = None
    #: Whether a file's labels may be three classes or more.
    takes_many_classes: ClassVar[bool] = False
    #: The scores that asv tracks: that of the fit, and its bound.
    tracked_scores: ClassVar[tuple[str, str]] = ("test_risk", "bound_kl")

    def __init_subclass__(cls, of: type[Problem] | None = None) -> None:
        if of is not None:
            _BY_PROBLEM[of] = cls

    def __init__(self, kind: type[Problem]) -> None:
        self.kind: Any = kind

    def split(self, dataset: Dataset, rows: Rows, **options: Any) -> Halves:
        """The features are prepared on the prior rows."""
        labels = np.asarray(dataset.labels)
        return self.halves(prepared(dataset, rows.prior), labels, dataset, rows, options)

    def halves(
        self, table: np.ndarray, labels: Any, dataset: Dataset, rows: Rows, options: dict[str, Any]
    ) -> Halves:
        """`table` and `labels`, if there are any, have all the data set's rows."""
        checks.same_length(inputs=row_count(table), labels=len(dataset.labels))
        grouping = self._grouping(dataset, rows, options)

        def build(part: str, indices: np.ndarray) -> Problem:
            groups = {} if grouping is None else {"groups": grouping.at(indices)}
            chosen = None if labels is None else labels[indices]
            try:
                return self.kind(self.selected(table, indices), chosen, **options, **groups)
            except ValueError as error:
                raise ValueError(f"On the {len(indices)} {part} rows: {error}") from error

        return build("training", rows.train), build("test", rows.test) if len(rows.test) else None

    def selected(self, table: np.ndarray, indices: np.ndarray) -> Any:
        return table[indices]

    def _grouping(self, dataset: Dataset, rows: Rows, options: dict[str, Any]) -> Groups | None:
        if "groups" in options:
            raise ValueError("groups belongs to the data set, so that the split can follow it.")
        if dataset.groups is None:
            return None
        if "groups" not in inspect.signature(self.kind).parameters:
            raise ValueError(f"The data set has groups, and {self.kind.__name__} takes none.")
        grouping = Groups.of(dataset.groups, len(dataset.labels))
        if any(map(grouping.are_cut_by, rows)):
            raise ValueError("The split cuts through a group. Keep the rows of each on one side.")
        return grouping

    def baselines(self) -> Mapping[str, Baseline]:
        """Ordinary predictors to show beside the posteriors. Import them late, for speed."""
        return {}

    def baseline_for(self, problem: Any, name: str) -> Baseline:
        """One of those, whose scores have the shape of this problem's."""
        return self.baselines()[name]

    def predictive(self, posterior: Posterior, inputs: Any) -> np.ndarray:
        """What a posterior predicts, for comparison with the true posterior's prediction."""
        return posterior.decision_function(inputs)

    def test_metrics(self, test: Any, posterior: Posterior) -> dict[str, float]:
        """Further columns of the report, for a posterior fitted on other rows than these."""
        return metrics_of_mean(test, posterior)

    def truth_metrics(self, train: Any, predictor: Predictor, dataset: Dataset) -> dict[str, float]:
        """How far a posterior's mean, or a baseline, is from what generated a synthetic set."""
        return {}

    def assessment(self, posterior: Posterior, dataset: Dataset, eps: float) -> Assessment:
        """Further columns and figures."""
        return Assessment()


def evaluation_of(problem: Problem | type[Problem]) -> Evaluation:
    kind = problem if isinstance(problem, type) else type(problem)
    own = (_BY_PROBLEM[parent] for parent in kind.__mro__ if parent in _BY_PROBLEM)
    return next(own, Evaluation)(kind)


def metrics_of_mean(test: Problem, posterior: Posterior) -> dict[str, float]:
    """Of the posterior's mean score. There are none if the problem cannot judge one."""
    if not test.offers(Testable):
        return {}
    unseen = test.capability(Testable)
    return unseen.prediction_metrics(posterior.decision_function(unseen.examples()[0]))
