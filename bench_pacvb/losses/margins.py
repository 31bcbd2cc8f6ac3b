"""The zero-one and the hinge loss of a margin, which is a score times a target of ±1."""

from typing import ClassVar

import numpy as np
from jax.scipy.special import ndtr
from scipy.special import expit

from .._support.numerics import Array
from .base import ExpectedLoss, Loss, register_loss
from .many_classes import ManyClassZeroOne
from .normal_margins import fill_losses

_LEAST_VARIANCE = 1e-12


class MarginLoss(Loss):
    """One of the two losses that the compiled loops over margins know."""

    task = "classes"
    #: The switch that those loops take.
    is_hinge: ClassVar[bool]

    def of_normal_margins(self, mean: np.ndarray, variance: np.ndarray, tie: Array) -> ExpectedLoss:
        """`tie` is the zero-one loss of a zero margin: one number, or one for each."""
        out = np.empty((3, len(mean)))
        ties = tie if isinstance(tie, np.ndarray) else np.full(len(mean), tie)
        fill_losses(self.is_hinge, mean, variance, ties, out)
        return ExpectedLoss(out[0], out[1], out[2])


@register_loss("zero-one")
class ZeroOne(MarginLoss):
    """1 for a wrong class. A score of zero predicts the positive class, and NaN is always wrong."""

    is_hinge = False

    def with_outputs(self, count: int) -> Loss:
        if type(self) is not ZeroOne:  # a subclass may have a formula of its own
            return super().with_outputs(count)
        return ManyClassZeroOne(self, count)

    def value(self, scores: Array, targets: Array) -> Array:
        is_right = ((scores >= 0) & (targets > 0)) | ((scores < 0) & (targets <= 0))
        return (~is_right).astype(scores.dtype)

    def smoothed(self, scores: Array, targets: Array, width: Array) -> Array:
        margins = (targets * scores / width).clip(-1, 1)
        return 0.5 - margins + margins * abs(margins) / 2

    def fitting_mean_under_normal(self, mean: Array, variance: Array, targets: Array) -> Array:
        """In JAX, the mean loss of a score N(mean, variance)."""
        return ndtr(-targets * mean / (variance + _LEAST_VARIANCE) ** 0.5)

    def random_targets(
        self, scores: np.ndarray, weights: Array, rng: np.random.Generator
    ) -> np.ndarray:
        is_wrong = rng.random(len(scores)) < expit(-weights)
        return np.where((scores >= 0) != is_wrong, 1.0, -1.0)


@register_loss("hinge")
class Hinge(MarginLoss):
    """(1 − margin)₊."""

    is_hinge = is_differentiable = is_convex = True

    def value(self, scores: Array, targets: Array) -> Array:
        return (1 - targets * scores).clip(min=0)

    def _in_numpy(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.maximum(1.0 - targets * scores, 0.0)

    def squared_bound(self, mean: Array, variance: Array, targets: Array) -> tuple[Array, Array]:
        """Values and weights with loss ≤ weight·(value − score)², tightest for these moments.

        For any ξ > 0, u₊ ≤ (u + ξ)²/4ξ, and the mean of that is least at ξ² = E u².
        """
        xi = ((1 - targets * mean) ** 2 + variance).clip(min=1e-12) ** 0.5
        return targets * (1 + xi), 1 / (4 * xi)
