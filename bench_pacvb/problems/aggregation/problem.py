"""Exponential weights over M fixed predictors, known by their predictions or their losses."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from ..._support import checks
from ..._support.numerics import Array
from ...core.capabilities import Testable
from ...data.shares import mean_over_rows
from ...outputs.numbers import Numbers
from ...outputs.two_classes import TwoClasses
from ...posteriors.weights import Weights
from ...priors.finite import FinitePrior
from ..examples import OnExamples


class _GivenLosses(Numbers):
    """There are no labels, and nothing to predict."""

    certificate_refusal = None

    def __init__(self, loss_bound: float) -> None:
        super().__init__(label_range=None)
        self._loss_bound = loss_bound

    @property
    def assumption(self) -> str:
        return (
            f"The certified loss is the given one, divided by its bound of {self._loss_bound:g}, "
            "which was declared in advance."
        )


class Aggregation(OnExamples):
    """Exponential weights over fixed predictors, from a matrix of predictions or of losses.

    Fit it with the backend `exact`. θ is one-hot, so the posterior's `mean` holds the weights.
    Predicted classes get the zero-one loss. Predicted numbers get the squared loss, clipped to the
    range and divided by its square.

    For M predictors and a loss of at most B, the problem's `oracle_bound(eps)` is λB²/n + 2(log M +
    log 2/ε)/λ. With probability 1 − ε, a draw's true risk exceeds the best predictor's by no more
    than that, provided that λ was fixed in advance. With `prior_weights`, the smallest weight
    stands for 1/M.

    Parameters
    ----------
    matrix
        A row for each example and a column for each predictor. It holds losses if `y` is None,
        numbers if there is a `label_range`, and otherwise class labels.
    y
        The labels: of two classes, or numbers, or None.
    lam
        λ. By default it is the number of examples, divided by `loss_bound`.
    prior_weights
        A weight for each predictor, in place of the uniform prior.
    loss_bound
        Given losses lie between 0 and this, which is 1 by default.
    label_range
        The (low, high) of labels that are numbers, known in advance.
    classes
        (negative, positive). By default they are the sorted labels.
    groups
        An id for each row. Rows with one id belong together, and the group is then the example.
    """

    has_linear_scores = True
    benchmark: ClassVar[Mapping[str, Any]] = {"data": "spam"}

    def __init__(
        self,
        matrix: Any,
        y: Any = None,
        *,
        lam: float | None = None,
        prior_weights: Any = None,
        loss_bound: float | None = None,
        label_range: tuple[float, float] | None = None,
        classes: Any = None,
        groups: Any = None,
    ) -> None:
        self.loss_bound = checks.positive_number(
            "loss_bound", 1 if loss_bound is None else loss_bound
        )
        if y is None:
            if label_range is not None or classes is not None:
                raise ValueError("A matrix of losses takes loss_bound, not label_range or classes.")
            self.output = _GivenLosses(self.loss_bound)
            table, self.targets = checks.finite_array("losses", matrix, 2), np.zeros(len(matrix))
            outside = (table < 0) | (table > self.loss_bound)
            checks.refuse_where(outside, f"Some losses lie outside 0 to {self.loss_bound:g}")
        elif loss_bound is not None:
            raise ValueError(
                "loss_bound is for given losses, a matrix that takes None for its labels."
            )
        elif label_range is not None and classes is not None:
            raise ValueError("Give label_range for numbers or classes for labels, not both.")
        else:
            self.output = TwoClasses(y, classes) if label_range is None else Numbers(label_range)
            table, self.targets = self._scores_of(matrix), self.output.targets("y", y)
            checks.same_length(predictions=len(table), y=len(self.targets))
        prior = FinitePrior(table.shape[1], prior_weights)
        super().__init__(prior=prior, size=len(table), lam=lam, groups=groups)
        if lam is None:
            self.lam = checks.positive_number("lam (λ)", self.usual_lam)
        self._store(table)

    @property
    def _predicts(self) -> bool:
        return not isinstance(self.output, _GivenLosses)

    def _scores_of(self, predictions: Any) -> np.ndarray:
        """Clipped numbers, or ±1."""
        if not self._predicts:
            raise ValueError("This aggregation was given only losses, so it cannot predict.")
        if self.classes is None:
            return self.output.predictions(checks.finite_array("predictions", predictions, 2))
        if np.ma.is_masked(predictions):
            raise ValueError("predictions has masked (missing) values.")
        table = np.asarray(predictions)
        if table.ndim != 2 or table.size == 0:
            raise ValueError(f"predictions must be a matrix, but its shape is {table.shape}.")
        negative, positive = self.classes.tolist()
        checks.refuse_where(
            (table != negative) & (table != positive),
            f"predictions has values other than the classes {[negative, positive]} "
            "(to aggregate numbers, declare label_range)",
        )
        return np.where(table == positive, 1.0, -1.0)

    def _store(self, table: np.ndarray) -> None:
        self._table = losses = table
        if self._predicts:
            losses = self.output.certified_loss.value(table, self.targets[:, None])
        self.risks = mean_over_rows(losses.T, self.row_shares)

    def _keep(self, indices: np.ndarray) -> None:
        self._store(self._table[indices])

    def examples(self) -> tuple[np.ndarray, np.ndarray]:
        return self._table if self.classes is None else self.predictions(self._table), self.targets

    @property
    def usual_lam(self) -> float:
        return self.example_count / self.loss_bound

    def as_in_theory(self) -> Self:
        log_m = math.log(max(self.dimension, 2))
        return self.with_lam(math.sqrt(2 * self.example_count * log_m) / self.loss_bound)

    def risk(self, theta: Array) -> Array:
        return theta @ self.risks

    def certified_risk(self, theta: Array) -> Array:
        return self.risk(theta) / self.loss_bound

    def solve(self) -> Weights:
        excess = self.risks - self.risks.min()  # a huge λ would round the prior away among the best
        return Weights(self, self.prior.log_weights - self.lam * excess)

    def oracle_bound(self, eps: float = 0.05) -> float:
        """With probability 1 − eps, a draw's true risk exceeds the best predictor's by no more.

        In the fitted loss, and for a λ that was fixed before the data were seen.
        """
        complexity = math.log(2 / checks.fraction("eps (ε)", eps)) - self.prior.log_weights.min()
        return float(self.lam * self.loss_bound**2 / self.example_count + 2 * complexity / self.lam)

    @property
    def assumptions(self) -> tuple[str, ...]:
        return (
            *super().assumptions,
            f"None of the {self.dimension} predictors was fitted or picked on these examples.",
        )

    def checked_inputs(self, inputs: Any) -> np.ndarray:
        return checks.with_columns("predictions", self._scores_of(inputs), self.dimension)

    def scores(self, theta: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return theta @ inputs.T

    def withholds(self, capability: object) -> str | None:
        if capability is Testable and not self._predicts:
            return "this aggregation was given only losses"
        return None

    def without_examples(self) -> tuple[Any, Any, dict[str, Any]]:
        if not self._predicts:
            return np.zeros((1, self.dimension)), None, {}
        labels, options = self.output.without_examples()
        return np.tile(labels[:, None], self.dimension), labels, options
