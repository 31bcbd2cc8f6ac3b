"""The rules of online forecasting. They hold no example, so a forecaster may see them all."""

from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from .._support.numerics import Array
from ..core.problem import Problem
from ..distributions.normal import Normal
from ..losses.clipped import clipped_mean
from ..priors.finite import FinitePrior
from ..problems.aggregation import Aggregation
from ..problems.regression import Regression


@dataclass(frozen=True)
class Game:
    """θ predicts centre + ⟨θ,x⟩, clipped to the label range. For experts, θ is one-hot.

    The Gibbs posterior after t steps is ∝ exp(−learning_rate · the sum of t losses) · prior.
    A `bp.OnlineBackend` is given one in `init`.

    Parameters
    ----------
    prior
        A `bp.GaussianPrior`; if `has_experts`, a prior with `log_weights`.
    learning_rate
        The weight of each loss.
    horizon
        The number of steps.
    label_range
        The least and the greatest label.
    centre
        The prediction of θ = 0.

    Examples
    --------
    >>> game = bp.extend.Game(bp.GaussianPrior(1), 0.5, 100, label_range=(0, 2), centre=1.0)
    >>> game.loss(game.clipped(np.array([0.0, 5.0])), 2.0)
    array([0.25, 0.  ])
    """

    prior: Any
    learning_rate: float
    horizon: int
    label_range: tuple[float, float]
    centre: float

    @property
    def has_experts(self) -> bool:
        return isinstance(self.prior, FinitePrior)

    @property
    def width(self) -> float:
        return self.label_range[1] - self.label_range[0]

    def clipped(self, scores: Array) -> Array:
        """The predictions for scores ⟨θ,x⟩."""
        low, high = self.label_range
        return np.minimum(np.maximum(scores + self.centre, low), high)

    def loss(self, predictions: Array, labels: Array) -> Array:
        """In [0, 1]."""
        return ((predictions - labels) / self.width) ** 2

    def history(self) -> "History":
        """An empty store, with `add(x, y)` and `examples()`."""
        return History(self)

    def mean_prediction(self, normal: Normal, x: np.ndarray) -> float:
        white = normal.whitened_rows(x)
        return float(clipped_mean(self.centre + normal.mean @ x, white @ white, *self.label_range))

    def past(self, inputs: np.ndarray, labels: np.ndarray, length: int = 0) -> Problem:
        """The ordinary problem whose Gibbs posterior is that after these examples.

        For linear predictors, rows that no θ can get wrong pad it to `length`, so that problems of
        many sizes share a compilation.
        """
        if self.has_experts:
            return Aggregation(
                inputs,
                labels,
                lam=self.learning_rate * len(labels),
                label_range=self.label_range,
                prior_weights=np.exp(self.prior.log_weights),
            )
        if (padding := length - len(labels)) > 0:
            inputs = np.pad(inputs, [(0, padding), (0, 0)])
            labels = np.pad(labels, (0, padding), constant_values=self.centre)
        return Regression(
            inputs,
            labels,
            loss="clipped",
            lam=self.learning_rate * len(labels),
            prior_mean=self.prior.mean,
            prior_variance=self.prior.variance,
            centre=self.centre,
            label_range=self.label_range,
        )


class History:
    """The examples seen so far, for a forecaster that goes back to them."""

    def __init__(self, game: Game) -> None:
        self._inputs = np.empty((game.horizon, game.prior.dimension))
        self._labels = np.empty(game.horizon)
        self._count = 0

    def add(self, x: np.ndarray, y: float) -> None:
        self._inputs[self._count], self._labels[self._count] = x, y
        self._count += 1

    def examples(self) -> tuple[np.ndarray, np.ndarray]:
        return self._inputs[: self._count], self._labels[: self._count]


@runtime_checkable
class Sequential(Protocol):
    """A stream of examples, to forecast one at a time."""

    checkpoints: np.ndarray

    def game(self) -> Game:
        """All that a forecaster may know in advance."""

    def examples(self) -> tuple[np.ndarray, np.ndarray]:
        """The inputs and the labels, in the order in which they are revealed."""
