"""What the losses of three classes or more share, and the zero-one loss of such classes.

Scores have a last axis of classes, and a target is the index of its row's class on that axis.
"""

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from numpy.polynomial.hermite_e import hermegauss

from .._support.numerics import Array
from .base import Loss

_NODES, _NODE_WEIGHTS = hermegauss(16)
_LEAST_VARIANCE = 1e-12


def is_own_class(scores: Array, targets: Array) -> Array:
    return targets[..., None] == np.arange(scores.shape[-1])


def own_scores(scores: Array, targets: Array) -> Array:
    return jnp.where(is_own_class(scores, targets), scores, 0).sum(axis=-1)


def own_numpy_scores(scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return scores[:, np.arange(len(targets)), targets]


def leads(scores: Array, targets: Array) -> Array:
    """By how much the score of each row's own class exceeds the best of the others."""
    others = jnp.where(is_own_class(scores, targets), -jnp.inf, scores)
    return own_scores(scores, targets) - others.max(axis=-1)


def random_classes(odds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An index for each row, with a probability in proportion to that row's `odds`."""
    return rng.multinomial(1, odds / odds.sum(axis=1, keepdims=True)).argmax(axis=1)


class ManyClassLoss(Loss):
    """What a named loss becomes for so many classes. It goes by that loss's name and settings."""

    task = "classes"

    def __init__(self, named: Loss, outputs: int) -> None:
        self.named, self.outputs = named, outputs

    def _as_named(self) -> Loss:
        return self.named


class ManyClassZeroOne(ManyClassLoss):
    """1 unless the row's own score is the largest. Of equal scores the first wins."""

    def value(self, scores: Array, targets: Array) -> Array:
        own = own_scores(scores, targets)[..., None]
        is_earlier = np.arange(self.outputs) < targets[..., None]
        # A comparison with NaN is false, so a row that has one is wrong.
        is_beaten = jnp.where(is_earlier, scores < own, scores <= own)
        return (~is_beaten.all(axis=-1)).astype(scores.dtype)

    def _in_numpy(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        is_wrong = scores.argmax(axis=-1) != targets
        return (is_wrong | np.isnan(np.maximum.reduce(scores, axis=-1))).astype(np.float64)

    def smoothed(self, scores: Array, targets: Array, width: Array) -> Array:
        return self.named.smoothed(leads(scores, targets), 1, width)

    def fitting_mean_under_normal(self, mean: Array, variance: Array, targets: Array) -> Array:
        """In JAX, about the mean loss of independent scores N(mean, variance).

        It is Gauss-Hermite quadrature over the row's own score, which can be 0.1 off where another
        score is far narrower. So it is for fitting only, and never for a certificate.
        """
        deviation = jnp.sqrt(jnp.maximum(variance, _LEAST_VARIANCE))
        nodes = _NODES.astype(deviation.dtype).reshape(-1, *[1] * (deviation.ndim - 1))
        own = own_scores(mean, targets) + own_scores(deviation, targets) * nodes
        is_below = ndtr((own[..., None] - mean) / deviation)
        is_right = jnp.where(is_own_class(mean, targets), 1, is_below).prod(axis=-1)
        weights = (_NODE_WEIGHTS / _NODE_WEIGHTS.sum()).astype(is_right.dtype)
        return 1 - jnp.tensordot(weights, is_right, axes=1)

    def random_targets(
        self, scores: np.ndarray, weights: Array, rng: np.random.Generator
    ) -> np.ndarray:
        is_predicted = is_own_class(scores, scores.argmax(axis=1))
        return random_classes(np.where(is_predicted, 1, np.exp(-np.reshape(weights, (-1, 1)))), rng)
