"""The cross-entropy, with a floor under each probability so that the loss is bounded."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import expit, softmax

from .._support import checks
from .._support.numerics import Array
from .base import Loss, register_loss
from .many_classes import ManyClassLoss, own_numpy_scores, own_scores, random_classes

# Beside a floor this high, a probability that underflows is lost in rounding anyway.
_LEAST_FLOOR = 1e-280


@register_loss("cross-entropy")
class CrossEntropy(Loss):
    """−log(floor + (1 − floor)·p), where p is the probability of the row's own class.

    Of two classes, the positive one has the logistic function of the score. More have the softmax.
    """

    task = "classes"
    is_differentiable = is_smooth = True

    def __init__(self, floor: float = 0.01) -> None:
        self.floor = checks.not_negative("floor", floor)
        if self.floor >= 1:
            raise ValueError(f"floor must be less than 1, not {floor:g}.")

    def with_outputs(self, count: int) -> Loss:
        if type(self) is not CrossEntropy:  # a subclass may have a formula of its own
            return super().with_outputs(count)
        return ManyClassCrossEntropy(self, count)

    def value(self, scores: Array, targets: Array) -> Array:
        return self._of_log_probability(jax.nn.log_sigmoid(jnp.where(targets > 0, scores, -scores)))

    def _in_numpy(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if self.floor < _LEAST_FLOOR:
            return self._of_numpy_log_probability(-np.logaddexp(0.0, -targets * scores))
        return -np.log(self.floor + (1 - self.floor) * expit(targets * scores))

    def _of_numpy_log_probability(self, log_probability: np.ndarray) -> np.ndarray:
        if self.floor >= _LEAST_FLOOR:
            return -np.log(self.floor + (1 - self.floor) * np.exp(log_probability))
        return -(
            np.logaddexp(np.log(self.floor), log_probability) if self.floor else log_probability
        )

    def _of_log_probability(self, log_probability: Array) -> Array:
        floor = jnp.asarray(self.floor, log_probability.dtype)
        return -jnp.logaddexp(jnp.log(floor), jnp.log1p(-floor) + log_probability)

    def random_targets(
        self, scores: np.ndarray, weights: Array, rng: np.random.Generator
    ) -> np.ndarray:
        probabilities = expit(np.column_stack([-scores, scores]))
        return 2.0 * self._random_classes(probabilities, rng) - 1

    def _random_classes(self, probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return random_classes(self.floor + (1 - self.floor) * probabilities, rng)

    def _why_no_law_at(self, weights: Array) -> str | None:
        if np.allclose(weights, 1, rtol=1e-12, atol=0):
            return None
        return (
            "under the cross-entropy, the normaliser of the labels' law depends on θ unless λ is "
            "the number of rows, and any groups are of one size"
        )


class ManyClassCrossEntropy(ManyClassLoss):
    named: CrossEntropy
    is_differentiable = is_smooth = True

    def value(self, scores: Array, targets: Array) -> Array:
        # A shift changes nothing, and this one keeps exp from overflowing.
        shifted = scores - jax.lax.stop_gradient(scores.max(axis=-1, keepdims=True))
        log_probability = own_scores(shifted, targets) - jnp.log(jnp.exp(shifted).sum(axis=-1))
        return self.named._of_log_probability(log_probability)

    def _in_numpy(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        shifted = scores - scores.max(axis=-1, keepdims=True)
        log_probability = own_numpy_scores(shifted, targets) - np.log(np.exp(shifted).sum(axis=-1))
        return self.named._of_numpy_log_probability(log_probability)

    def random_targets(
        self, scores: np.ndarray, weights: Array, rng: np.random.Generator
    ) -> np.ndarray:
        return self.named._random_classes(softmax(scores, axis=1), rng)

    def _why_no_law_at(self, weights: Array) -> str | None:
        return self.named._why_no_law_at(weights)
