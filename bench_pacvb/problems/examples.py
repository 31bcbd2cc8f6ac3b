"""A problem that holds its examples, and so can be cut into folds, groups and classes."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np

from ..bounds.certificate import NoBound
from ..core.problem import Problem
from ..data.groups import Groups
from ..outputs.base import Output
from ..outputs.labels import class_indices
from .overlap import overlap, refuse_shared_groups, row_hashes


class OnExamples(Problem):
    """Its `output` says what a score predicts, and how that is judged. It is `Testable`."""

    output: Output
    #: The labels as numbers: ±1 for two classes, and indices into `classes` for more.
    targets: np.ndarray
    #: Each row's share of the certified risk, where groups make the shares differ.
    row_shares: np.ndarray | None = None

    _grouping: Groups | None = None
    _only_class: str | None = None

    def __init__(self, *, prior: Any, size: int, lam: float | None, groups: Any = None) -> None:
        if groups is not None:
            self._group(Groups.of(groups, size))
        super().__init__(prior=prior, size=size, lam=lam)

    def _group(self, grouping: Groups) -> None:
        self._grouping, self.row_shares = grouping, grouping.shares()

    @abstractmethod
    def examples(self) -> tuple[Any, np.ndarray]:
        """The inputs, and the labels as numbers: ±1 for two classes."""

    @abstractmethod
    def _keep(self, indices: np.ndarray) -> None:
        """Drop the inputs of the other examples."""

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return self.output.predictions(scores)

    @property
    def classes(self) -> np.ndarray | None:
        return self.output.classes

    def prediction_metrics(self, scores: np.ndarray) -> dict[str, float]:
        return self.output.metrics(scores, self.targets, self.row_shares)

    @property
    def certificate_refusal(self) -> str | None:
        return self.output.certificate_refusal

    @property
    def constant_risk(self) -> float | None:
        return self.output.constant_risk(self.targets, self.row_shares)

    @property
    def grouping(self) -> Groups | None:
        return self._grouping

    @property
    def has_groups(self) -> bool:
        return self._grouping is not None

    @property
    def example_count(self) -> int:
        return self.size if self._grouping is None else self._grouping.count

    def rows_of_examples(self, chosen: np.ndarray) -> np.ndarray:
        """In order, the rows of some examples, which are numbered from 0 up to `example_count`."""
        return np.sort(chosen) if self._grouping is None else self._grouping.rows_of(chosen)

    def subset(self, indices: np.ndarray) -> Self:
        """The problem on some of its rows, with the same prior and λ per example."""
        if self._grouping is not None and self._grouping.are_cut_by(indices):
            raise ValueError("A subset must have all the rows of a group, or none.")
        return self._at_rows(indices)

    def of_one_class(self, index: int, label: str) -> Self:
        assert self.classes is not None
        rows = np.flatnonzero(class_indices(self.targets, self.classes) == index)
        if not len(rows):
            raise NoBound(f"none of the {self.size} rows has the class {label}")
        return self._at_rows(rows)._changed(_only_class=label)

    def _at_rows(self, indices: np.ndarray) -> Self:
        changed = self._changed(size=len(indices), targets=self.targets[indices])
        if self._grouping is not None:
            changed._group(self._grouping.at(indices))
        changed._keep(indices)
        changed.lam = self.lam * changed.example_count / self.example_count
        return changed

    @property
    def strata(self) -> np.ndarray:
        """A stratum for each row. Folds for cross-validation share out each stratum evenly."""
        return np.zeros(self.size, dtype=bool)

    def telling_groups(self, grouping: Groups) -> np.ndarray:
        """Whether each group is of the kind that every fold needs, so as to have two strata."""
        strata, counts = np.unique(self.strata, return_counts=True)
        second_commonest = strata[np.argsort(counts, kind="stable")[-2:][0]]
        return grouping.having(self.strata == second_commonest)

    def _evenly_spread(self, count: int) -> np.ndarray:
        """The indices of up to `count` examples."""
        count = min(count, self.size)
        return np.arange(count) * self.size // count

    def refuse_as_other_rows(self, name: str, other: Self) -> None:
        self.refuse_shared_examples(name, other)

    def refuse_shared_examples(self, name: str, other: Self) -> None:
        """Catches an overlap of some thirty rows or more, if they were prepared alike."""
        own = () if self._grouping is None else (self._grouping.keys,)
        if keys := own + self.tuning_history.informing_groups:
            refuse_shared_groups(name, other.grouping, np.concatenate(keys))
        self.labelling.refuse_other(name, other.labelling)
        theirs = row_hashes(*other.examples())
        used = row_hashes(*self.examples()), *self.tuning_history.informants
        if any(overlap(ours, theirs) for ours in used):
            raise ValueError(
                f"{name} must be built on other examples than those that the fit or its prior uses."
            )

    @property
    def assumptions(self) -> tuple[str, ...]:
        return (self.output.assumption, *self._independence())

    def _independence(self) -> tuple[str, ...]:
        alike, label = "are independent and identically distributed", self._only_class
        if self._grouping is None and label is None:
            return super().assumptions
        if self._grouping is None:
            return (f"Given the labels, the {self.size} examples of the class {label} {alike}.",)
        which = "" if label is None else f" that have the class {label}"
        own = "" if label is None else " of that class"
        return (
            f"The {self._grouping.count} groups{which} {alike}, and N counts them. Their "
            f"{self.size} rows{own} need not be.",
            f"A group's loss is the mean over its rows{own}. The bound is on that of a new group, "
            "which is not the mean over all rows where groups differ in size.",
        )


def with_examples(problem: Problem) -> OnExamples:
    if not isinstance(problem, OnExamples):
        raise ValueError(f"{type(problem).__name__} cannot be cut into folds or prior rows.")
    return problem
