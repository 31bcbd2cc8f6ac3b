"""The squared error of a score that is clipped to a range, and its closed form."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from .._support.numerics import Array
from .base import ExpectedLoss, Loss, UnderNormal, register_loss
from .squared import usable_variance


@register_loss("clipped")
class Clipped(Loss):
    """The squared error of a clipped score, over the square of the range. It lies in [0, 1]."""

    task = "numbers"
    is_differentiable = True

    def __init__(self, label_range: np.ndarray | None) -> None:
        if label_range is None:
            raise ValueError("The clipped loss needs label_range=(low, high).")
        self.label_range = label_range

    @property
    def width(self) -> Array:
        return self.label_range[1] - self.label_range[0]

    def value(self, scores: Array, targets: Array) -> Array:
        return ((scores.clip(*self.label_range) - targets) / self.width) ** 2

    def usual_lam_per_example(self, targets: np.ndarray) -> float:
        return float(self.width**2 / usable_variance(targets))

    def _under_normal(self) -> UnderNormal:
        return partial(expected_clipped_loss, *self.label_range)


class _Cut(NamedTuple):
    """The chance of each part of the line, and E z and E z² on the middle part."""

    below: Array
    inside: Array
    above: Array
    first: Array
    second: Array


def _cut(mean: Array, deviation: Array, low: float, high: float) -> _Cut:
    a, b = (np.minimum(np.maximum((end - mean) / deviation, -37), 37) for end in (low, high))
    at_a, at_b = np.exp(-a * a / 2) / np.sqrt(2 * np.pi), np.exp(-b * b / 2) / np.sqrt(2 * np.pi)
    below, above = ndtr(a), ndtr(-b)
    inside = np.maximum(1 - below - above, 0)
    return _Cut(below, inside, above, at_a - at_b, inside + a * at_a - b * at_b)


def _deviation(variance: Array) -> Array:
    return np.maximum(np.sqrt(variance), 1e-150)


def clipped_mean(mean: Array, variance: Array, low: float, high: float) -> Array:
    deviation = _deviation(variance)
    cut = _cut(mean, deviation, low, high)
    value = low * cut.below + high * cut.above + mean * cut.inside + deviation * cut.first
    return np.minimum(np.maximum(value, low), high)


def expected_clipped_loss(
    low: float, high: float, mean: np.ndarray, variance: np.ndarray, targets: np.ndarray
) -> ExpectedLoss:
    """The mean of ((clipped score − target) / (high − low))²."""
    deviation, error, unit = _deviation(variance), mean - targets, (high - low) ** 2
    cut = _cut(mean, deviation, low, high)
    along_error = error * cut.inside + deviation * cut.first
    along_noise = error * cut.first + deviation * cut.second
    # For a very wide normal this cancels badly, but little of its mass is then inside.
    middle = np.clip(error * along_error + deviation * along_noise, 0, unit * cut.inside)
    value = (low - targets) ** 2 * cut.below + (high - targets) ** 2 * cut.above + middle
    return ExpectedLoss(value / unit, 2 * along_error / unit, along_noise / deviation / unit)
