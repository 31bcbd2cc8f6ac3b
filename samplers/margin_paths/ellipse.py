"""The proposal for the direction of θ: an ellipse on a plane that touches the unit sphere.

Each line through the origin meets that plane once. The radii have tails as heavy as the prior's,
so the weights are bounded.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg import null_space
from scipy.special import softmax

# Of the Student's t whose fit gives the ellipse, as a few points lie very far out on the plane.
_DEGREES_OF_FREEDOM = 20
_FITTING_ROUNDS = 3
# The weights vary more at a large radius, so it pays to put more batches there.
_OUTWARD_SHIFT = 0.25
# Beyond this share of the radii, the proposal's tail is the prior's.
_HEAVY_TAIL = 0.002
# With a shorter axis, rounding would show in the proposal's density.
_SHORTEST_AXIS = 1e-7


class Ellipse(NamedTuple):
    """θ ∝ pole + axes·(centre + scales·w). The log of ‖w‖ is logistic, but for its far tail."""

    pole: np.ndarray
    axes: np.ndarray
    centre: np.ndarray
    scales: np.ndarray
    log_radius: float
    log_scale: float

    @property
    def mean(self) -> np.ndarray:
        return self.pole + self.axes @ self.centre

    @property
    def factor(self) -> np.ndarray:
        return self.axes * self.scales

    def at(self, w: np.ndarray) -> np.ndarray:
        """θ for each row of w, up to its length and sign."""
        return self.mean + w @ self.factor.T

    def radii(self, count: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """One from each of `count` equally likely shells, and the log density of its logarithm."""
        below = ((np.arange(count) + rng.random(count)) / count).clip(2.0**-53, 1 - 2.0**-53)
        above, rest = 1 - below, 1 - self.log_scale
        logs = self.log_scale * np.log(below / above) + rest * np.log1p(_HEAVY_TAIL / above)
        slopes = (self.log_scale / below + rest * _HEAVY_TAIL / (above + _HEAVY_TAIL)) / above
        return np.exp(self.log_radius + logs), -np.log(slopes)


def fitted_ellipse(theta: np.ndarray, log_weights: np.ndarray) -> Ellipse | None:
    """None if the weighted draws leave some axis too short."""
    weights, theta = softmax(log_weights), theta / np.abs(theta).max(axis=1)[:, None]
    theta /= np.linalg.norm(theta, axis=1)[:, None]
    first = _on_plane(weights @ theta, theta, weights)
    return first and _on_plane(_tilted_pole(first, theta, weights), theta, weights)


def _tilted_pole(ellipse: Ellipse, theta: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The pole of a plane on which the draws are less skewed.

    Tilting the plane by a takes w to w/(1 + a·w). This is one step of Fisher scoring for a in the
    Student's t, jointly with its centre.
    """
    gauges = (ellipse.axes - np.outer(ellipse.pole, ellipse.centre)) / ellipse.scales
    w = theta @ gauges / (theta @ ellipse.pole)[:, None]
    squares, size = (w**2).sum(axis=1), w.shape[1]
    of_centre = (_DEGREES_OF_FREEDOM + size) / (_DEGREES_OF_FREEDOM + squares)
    scores = np.array([of_centre, _DEGREES_OF_FREEDOM * (1 - of_centre) - 1])
    information = (scores * weights * squares) @ scores.T / size
    _, tilt = np.linalg.pinv(information) @ (scores * weights) @ w
    return ellipse.pole + gauges @ tilt


def _on_plane(pole: np.ndarray, theta: np.ndarray, weights: np.ndarray) -> Ellipse | None:
    pole = pole / np.linalg.norm(pole)
    basis = null_space(pole[None])
    points, shares = theta @ basis / (theta @ pole)[:, None], weights * (theta @ pole) ** 2
    size = basis.shape[1]
    for _ in range(_FITTING_ROUNDS):
        centre = shares @ points / shares.sum()
        centred = points - centre
        variances, turn = np.linalg.eigh((centred.T * shares) @ centred)
        if not variances[0] > _SHORTEST_AXIS**2 * max(variances[-1], 1):
            return None
        squares = (centred @ turn) ** 2 @ (1 / variances)
        shares = weights * (_DEGREES_OF_FREEDOM + size) / (_DEGREES_OF_FREEDOM + squares)
    logs = np.log(squares) / 2
    mean = float(weights @ logs)
    deviation = math.sqrt(weights @ (logs - mean) ** 2)
    # Below 1/size the weights near the centre would be unbounded.
    log_scale = min(max(deviation * math.sqrt(3) / math.pi, 1 / size), 1.0)
    log_radius = mean + _OUTWARD_SHIFT * deviation
    return Ellipse(pole, basis @ turn, centre @ turn, np.sqrt(variances), log_radius, log_scale)
