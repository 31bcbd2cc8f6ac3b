"""A normal score clipped to a range: its mean, and its squared error."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from .._support.numerics import Array
from .margins import ExpectedLoss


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
