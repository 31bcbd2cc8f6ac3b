"""The squared error."""

import numpy as np

from .._support import checks
from .._support.numerics import Array
from ..core.errors import Unsupported
from .base import Loss, register_loss

_MOST_SCORE_PER_NOISE = 1e9


@register_loss("squared")
class Squared(Loss):
    """(score − label)²."""

    task = "numbers"
    is_differentiable = is_smooth = is_convex = True

    def value(self, scores: Array, targets: Array) -> Array:
        return (scores - targets) ** 2

    def random_targets(
        self, scores: np.ndarray, weights: Array, rng: np.random.Generator
    ) -> np.ndarray:
        deviations = 1 / np.sqrt(2 * weights)
        if not np.all(np.abs(scores) < _MOST_SCORE_PER_NOISE * deviations):
            raise Unsupported(
                f"This problem cannot be planted: the prior gave a score of {abs(scores).max():.0e}"
                ", whose rounding would blur the noise. Narrow the prior, or lower λ."
            )
        return scores + deviations * rng.standard_normal(len(scores))

    def usual_lam_per_example(self, targets: np.ndarray) -> float:
        """That of a likelihood whose noise has half the labels' variance."""
        return 1 / usable_variance(targets)


def usable_variance(labels: np.ndarray) -> float:
    """1 for labels that are constant but for rounding."""
    size = float(np.abs(labels).max())
    if size == 0 or (labels / size).std() < 1e-10:
        return 1.0
    return checks.scale("The labels' deviation", size * (labels / size).std()) ** 2
