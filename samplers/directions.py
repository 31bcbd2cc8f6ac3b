"""Importance sampling of the direction of θ, for a zero-one risk under a centred prior.

The line through θ meets the plane that touches the unit sphere at the posterior's mean direction.
Its two halves are summed exactly, so that plane covers every θ. On the plane the proposal is
elliptical, and its radii are stratified, with tails as heavy as the prior's: weights are bounded.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg import null_space
from scipy.special import expit, gammaln, softmax

import bench_pacvb as bp
from bench_pacvb.extend import (
    StoredMargins,
    blocks,
    count_evaluations,
    item_streams,
    spread,
    tracked,
)

from .direction_batches import Integrand, batches
from .population import Draws

# Of the Student's t whose fit gives the ellipse, as a few points lie very far out on the plane.
_DEGREES_OF_FREEDOM = 8
_FITTING_ROUNDS = 3
# The weights vary more at a large radius, so it pays to put more batches there.
_OUTWARD_SHIFT = 0.25
#: Beyond this share of the radii, the proposal's tail is the prior's.
_HEAVY_TAIL = 0.002
# With a shorter axis, rounding would show in the proposal's density.
_SHORTEST_AXIS = 1e-7
# Covers the rounding of products to float32.
_REACH_SAFETY = 1.001
_FARTHEST = 1e18
# Between two steps of the progress bar.
_ROUND_NANOSECONDS = 1e9


class Ellipse(NamedTuple):
    """θ ∝ pole + axes·(centre + scales·w). The log of ‖w‖ is logistic, but for its far tail."""

    pole: np.ndarray
    axes: np.ndarray
    centre: np.ndarray
    scales: np.ndarray
    log_radius: float
    log_scale: float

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
    pole = weights @ theta
    pole /= np.linalg.norm(pole)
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


def suits_directions(problem: bp.Problem) -> bool:
    if not (problem.is_scale_free and problem.offers(StoredMargins)):
        return False
    return problem.capability(StoredMargins).margin_table().shares is None


def drawn_directions(
    problem: bp.Problem, ellipse: Ellipse, count: int, pairs: int, rng: Generator
) -> Draws:
    """Each of `count` draws is picked from so many pairs of points, and has their mean weight."""
    mean, factor = ellipse.pole + ellipse.axes @ ellipse.centre, ellipse.axes * ellipse.scales
    dimension, size = factor.shape
    integrand, unit, log_factor = _integrand(problem, mean, factor, ellipse)
    radii, log_densities = ellipse.radii(count, rng)
    rows = np.searchsorted(np.abs(integrand.offsets), _REACH_SAFETY * radii)
    vectors = rng.standard_normal((size, pairs))
    vectors = (vectors / np.linalg.norm(vectors, axis=0)).astype(np.float32)
    streams = item_streams(rng, count)
    # Large radii take longest, so they go first.
    radii, log_densities, rows = (each[::-1].copy() for each in (radii, log_densities, rows))
    nanoseconds = 3 * size**3 + pairs * (20 + 0.03 * dimension * float(rows.mean()))
    length, results = math.ceil(_ROUND_NANOSECONDS / nanoseconds), []
    for first in tracked(range(0, count, length), "weighted draws"):
        own = [each[first : first + length] for each in (radii, rows, streams)]
        results += spread(partial(_on_part, integrand, vectors, own), len(own[0]), nanoseconds)
    count_evaluations(risk=2 * pairs * count)
    means, points, errors = map(np.concatenate, zip(*results, strict=True))

    # The prior's density of lines on the plane, over the proposal's.
    constant = gammaln(dimension / 2) - gammaln(size / 2) + math.log(2 / math.sqrt(math.pi))
    constant += np.log(ellipse.scales).sum() - dimension * math.log(np.linalg.norm(mean))
    with np.errstate(divide="ignore"):
        log_weights = np.log(means) + size * np.log(radii) - log_densities + constant + log_factor
    theta = mean + points @ factor.T
    is_kept = rng.random(count) < expit(unit * (len(integrand.rows) - 2 * errors))
    lengths = np.sqrt(problem.prior.variance * rng.chisquare(dimension, size=count))
    theta *= (np.where(is_kept, lengths, -lengths) / np.linalg.norm(theta, axis=1))[:, None]
    # Neighbouring shells have nearly the same mean, so their differences show the noise alone.
    return Draws(theta, log_weights, float((np.diff(softmax(log_weights)) ** 2).sum() / 2))


def _on_part(
    integrand: Integrand, vectors: np.ndarray, by_batch: list[np.ndarray], part: slice
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return batches(integrand, vectors, *(each[part] for each in by_batch))


def _integrand(
    problem: bp.Problem, mean: np.ndarray, factor: np.ndarray, ellipse: Ellipse
) -> tuple[Integrand, float, float]:
    """With the cost of an error in nats, and the log of a factor that its values leave out."""
    table = problem.capability(StoredMargins).margin_table()
    parts = blocks(*table.rows.shape)
    lengths = np.concatenate([np.linalg.norm(table.rows[part] @ factor, axis=1) for part in parts])
    margins = table.rows @ mean
    is_zero = (lengths == 0) & (margins == 0)
    lengths = np.maximum(lengths, np.abs(margins) / _FARTHEST)
    kept = np.flatnonzero(~is_zero)
    kept = kept[np.argsort(np.abs(margins[kept]) / lengths[kept], kind="stable")]
    rows = np.empty((len(kept), factor.shape[1]), np.float32)
    for part in blocks(*rows.shape):
        rows[part] = table.rows[kept[part]] @ factor / lengths[kept[part], None]
    offsets = (margins[kept] / lengths[kept]).astype(np.float32)
    errors_beyond = np.append(offsets < 0, 0)[::-1].cumsum()[::-1].astype(np.int32)

    # −θ errs just where θ does not.
    unit = problem.lam / len(table.rows)
    energies = unit * np.arange(len(kept) + 1)
    logs = np.logaddexp(-energies, -energies[::-1]) - math.log(2)
    at_centre = logs[errors_beyond[0]]
    with np.errstate(over="ignore"):
        by_errors = np.exp(logs - at_centre)
    integrand = Integrand(rows, offsets, errors_beyond, by_errors, ellipse.centre, ellipse.scales)
    return integrand, unit, float(at_centre - unit * (is_zero * table.ties).sum())
