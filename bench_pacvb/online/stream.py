"""The `online` problem."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from .._support import checks
from .._support.numerics import Array
from ..core.problem import Problem
from ..data.dataset import Dataset
from ..data.scaling import prepared, with_ones
from ..data.splits import Rows
from ..losses.squared import usable_variance
from ..outputs.numbers import Numbers
from ..priors.finite import FinitePrior
from ..priors.gaussian import GaussianPrior
from ..problems.evaluation import Evaluation, Halves
from .game import Game


class Stream(Problem):
    """Online forecasting with the clipped squared loss, by linear predictors or by experts.

    Parameters
    ----------
    X
        A row for each of the T steps, in order. It holds d features, or the advice of M experts.
    y
        The labels, which are numbers.
    label_range
        The (low, high) of the labels. It must be given.
    experts
        Whether the columns are the predictions of experts.
    learning_rate
        η, which multiplies the sum of past losses. By default it is √(2 log M/T) for experts, and
        √(d log(1 + T)/T) for linear predictors.
    lam
        Tη, since λ multiplies a mean everywhere else. Give this or `learning_rate`.
    prior_variance
        That of a linear predictor's coefficients. By default it is 1.
    prior_weights
        A weight for each expert, in place of the uniform prior.
    centre
        What θ = 0 predicts. By default it is 0 if that is inside the range, or else the middle.
    checkpoints
        At how many steps the VB gap is measured, for the bound on the regret.
    """

    benchmark: ClassVar[Mapping[str, Any]] = {
        "data": "synthetic-regression",
        "data_options": {"rows": 300, "features": 3, "nonzero": 3, "clip": 5.0},
        "options": {"checkpoints": 2},
    }

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        label_range: tuple[float, float] | None = None,
        experts: bool = False,
        learning_rate: float | None = None,
        lam: float | None = None,
        prior_variance: float | None = None,
        prior_weights: Any = None,
        centre: float | None = None,
        checkpoints: int = 40,
    ) -> None:
        if label_range is None:
            raise ValueError("Online learning needs a bounded loss: give label_range=(low, high).")
        if learning_rate is not None and lam is not None:
            raise ValueError("Give learning_rate or lam, not both.")
        output = Numbers(label_range)
        self._inputs, self._labels = checks.finite_array("X", X, ndim=2), output.targets("y", y)
        checks.same_length(X=len(self._inputs), y=len(self._labels))
        low, high = output.certified_loss.label_range
        self._range = low, high
        steps, dimension = self._inputs.shape
        prior: FinitePrior | GaussianPrior
        if checks.flag("experts", experts):
            if prior_variance is not None or centre is not None:
                raise ValueError("Experts take prior_weights, not prior_variance or centre.")
            prior, self._centre = FinitePrior(dimension, prior_weights), 0.0
            complexity = math.log(max(dimension, 2))
        else:
            if prior_weights is not None:
                raise ValueError("prior_weights needs experts=True.")
            prior = GaussianPrior(dimension, 0.0, 1.0 if prior_variance is None else prior_variance)
            self._centre = _checked_centre(centre, *self._range)
            complexity = dimension * math.log(1 + steps) / 2
        if lam is None:  # by default, the rate that makes KL/rate + rate·T/2 least
            rate = math.sqrt(2 * complexity / steps) if learning_rate is None else learning_rate
            lam = steps * checks.positive_number("learning_rate", rate)
        super().__init__(prior=prior, size=steps, lam=lam)
        self.checkpoints = _spread(checks.whole_number("checkpoints", checkpoints, least=0), steps)

    def game(self) -> Game:
        return Game(self.prior, self.lam / self.size, self.size, self._range, self._centre)

    def examples(self) -> tuple[np.ndarray, np.ndarray]:
        return self._inputs, self._labels

    def without_examples(self) -> tuple[Any, Any, dict[str, Any]]:
        kind = {"experts": True} if self.game().has_experts else {"centre": self._centre}
        return np.zeros((1, self.dimension)), [self._range[0]], {"label_range": self._range, **kind}

    def risk(self, theta: Array) -> Array:
        return self.game().past(*self.examples()).risk(theta)

    @property
    def certificate_refusal(self) -> str:
        return "the examples of a stream need not be independent, and regret takes its place"


class StreamEvaluation(Evaluation, of=Stream):
    file_task = "numbers"
    tracked_scores = ("regret", "regret_bound")

    def split(self, dataset: Dataset, rows: Rows, **options: Any) -> Halves:
        """All rows stay in order. As many of the earliest as there are prior rows set the scale."""
        options = {"label_range": dataset.label_range, **options}
        labels = checks.finite_array("y", dataset.labels, ndim=1)
        if dataset.is_prepared or options.get("experts"):
            return self.kind(dataset.inputs, labels, **options), None
        start = len(rows.prior)
        table = with_ones(prepared(dataset, np.arange(start)))
        # Each prior prediction then varies about as much as the early labels did.
        variance = usable_variance(labels[:start]) / table.shape[1]
        defaults: dict[str, Any] = {"centre": labels[:start].mean(), "prior_variance": variance}
        return self.kind(table[start:], labels[start:], **defaults | options), None


def _checked_centre(centre: float | None, low: float, high: float) -> float:
    if centre is None:
        return 0.0 if low < 0 < high else (low + high) / 2
    if not low <= checks.finite_number("centre", centre) <= high:
        raise ValueError(f"centre must lie in the label range [{low:g}, {high:g}], not {centre:g}.")
    return float(centre)


def _spread(count: int, steps: int) -> np.ndarray:
    """`count` steps up to the last, closer together early on, where a posterior changes fast."""
    count = min(count, steps)
    shares = np.linspace(0, 1, count + 1)[1:]
    return np.arange(1, count + 1) + np.round((steps - count) * shares**3).astype(int)
