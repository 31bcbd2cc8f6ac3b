"""Bipartite ranking: the mean loss of ⟨θ, x₊ − x₋⟩ over the positive-negative pairs.

With groups, only the pairs within a group count, and each group that has some counts alike.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import issparse

from ...data.groups import Groups
from ...losses.base import Loss
from ...losses.margins import Hinge, MarginLoss, ZeroOne
from ...models.base import Model
from ...models.kernel import Kernel
from ...models.linear import Linear
from ...outputs.two_classes import Order
from ..assembly.classes import ClassProblem
from ..assembly.mean_loss import MeanLoss
from .pair_margins import AllPairs, PairMargins
from .queries import Queries
from .sparse_pairs import SparsePairs, numbered_rows


class Ranking(ClassProblem):
    """Linear or kernel ranking, with the zero-one loss (1 − AUC) or the hinge loss.

    The risk is the mean loss of ⟨θ, x₊ − x₋⟩ over all pairs of a positive and a negative row. The
    zero-one loss counts a tie as ½.

    Parameters
    ----------
    y
        The labels, of two classes.
    model
        "linear", "kernel" or a `bp.Kernel`.
    loss
        "zero-one" or "hinge".
    groups
        An id for each row, such as its query. Only the pairs within a group then count.
    class_weight
        Ranking refuses it, since every pair has one row of each class.
    """

    benchmark: ClassVar[Mapping[str, Any]] = {"data": "glass"}
    fitted: PairMargins | SparsePairs

    @staticmethod
    def output_for(labels: Any, classes: Any) -> Order:
        return Order(labels, classes)

    def _mean_loss(self, model: Model, loss: Loss, inputs: np.ndarray, centre: float) -> MeanLoss:
        if issparse(inputs):
            numbered = self._pair_margins(model, loss, numbered_rows(self.targets), centre)
            return SparsePairs(inputs, numbered)
        return self._pair_margins(model, loss, inputs, centre)

    def _in_loss(self, loss: Loss) -> MeanLoss:
        if isinstance(self.fitted, SparsePairs) and isinstance(loss, MarginLoss):
            return self.fitted.in_loss(loss)
        return super()._in_loss(loss)

    def _pair_margins(
        self, model: Model, loss: Loss, inputs: np.ndarray, centre: float
    ) -> PairMargins:
        if self._class_weight is not None:
            raise ValueError("Ranking takes no class_weight: each pair has one row of each class.")
        if type(model) is not Linear:
            raise ValueError("Ranking takes only the linear model or a kernel.")
        if type(loss) not in (ZeroOne, Hinge):
            raise ValueError(
                f"Ranking takes the zero-one or the hinge loss, not {type(loss).__name__}: only "
                "those can be summed without visiting every pair."
            )
        if len(np.unique(self.targets)) == 1:
            raise ValueError("y has one class only, but ranking needs pairs from two classes.")
        if (grouping := self.grouping) is None:
            return AllPairs(model, loss, inputs, self.targets, None, centre)
        queries = np.where(self.telling_groups(grouping)[grouping.codes], grouping.codes, -1)
        return Queries(model, loss, inputs, self.targets, queries)

    def _features(self, kernel: Kernel, inputs: np.ndarray) -> np.ndarray:
        """A matrix product may round equal rows differently, which would break their tie."""
        distinct, positions = np.unique(inputs, axis=0, return_inverse=True)
        return kernel.features(distinct)[positions.ravel()]

    def _why_unplantable(self) -> str:
        return "ranking has a loss for each pair of rows, and so no law for a row's label"

    def telling_groups(self, grouping: Groups) -> np.ndarray:
        has_pairs = grouping.having(self.targets > 0) & grouping.having(self.targets < 0)
        if not has_pairs.any():
            raise ValueError("No group has both classes, but ranking needs pairs within a group.")
        return has_pairs

    @property
    def example_count(self) -> int:
        return self.size if self.grouping is None else int(self.telling_groups(self.grouping).sum())

    def rows_of_examples(self, chosen: np.ndarray) -> np.ndarray:
        """A group that lacks a class has no pairs, and so is no example."""
        if self.grouping is not None:
            chosen = np.flatnonzero(self.telling_groups(self.grouping))[chosen]
        return super().rows_of_examples(chosen)

    @property
    def independent_examples(self) -> int:
        if self.has_groups:
            return self.example_count
        return int(min((self.targets > 0).sum(), (self.targets < 0).sum()))

    @property
    def margin_norm(self) -> float | None:
        return None if (of_rows := super().margin_norm) is None else 2 * of_rows

    @property
    def assumptions(self) -> tuple[str, ...]:
        if self.has_groups:
            return (
                "The certified loss is a group's own 1 − AUC, with a tie counted as ½. Pairs from "
                "two groups are not covered.",
                f"The {self.example_count} groups that have both classes are independent and "
                "identically distributed, and N counts them. Their rows need not be.",
            )
        return (
            self.output.assumption,
            "Given the labels, the examples are independent, and identically distributed within "
            f"each class. N is the size of the smaller class, {self.independent_examples}.",
        )

    def prediction_metrics(self, scores: np.ndarray) -> dict[str, float]:
        error = float(self.fitted.of_scores(ZeroOne(), np.array([scores], dtype=float))[0])
        return {"test_error_mean": error, "test_auc": 1 - error}
