"""Importance sampling of the direction of θ, for a zero-one risk under a centred prior.

The run draws lines through the origin from an `Ellipse`, in batches of one radius. Each batch gives
one particle. Given the ellipse, Ẑ·Σ W h(θ) is unbiased for every h, for these reasons:

- The radii are stratified, and each point of a batch is uniform on its sphere. So the mean weight
  of all the points is unbiased, however much they depend on each other.
- A batch hands its mean weight to one point, drawn in proportion to the weights.
- Those weights are from rounded scores. The point's weight is then multiplied by its exact
  likelihood over its rounded one, so that the rounded one cancels from the expectation.
- Which half of the line θ lies on, and its length, are drawn from their exact conditional laws.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, gammaln, softmax

import bench_pacvb as bp
from bench_pacvb.extend import count_evaluations, spread, tracked

from ..tempering.population import Draws
from .alignment import aligned_empty
from .direction_batches import pick
from .ellipse import Ellipse
from .line_risks import line_risk_of

# A call of the compiled loops takes about so many pairs of points, which stay in the cache.
_PAIRS_AT_ONCE = 32_768
# Between two steps of the progress bar.
_ROUND_NANOSECONDS = 1e9
# Of a whole run at effort 1. With more pairs, the noise of the radii would be most of what is left.
_USUAL_NANOSECONDS, _MOST_PAIRS = 2e8, 2_360_000
# A whole number of vector registers.
_PAIRS_MULTIPLE = 16


class Spheres:
    """For each of `count` batches, points that are uniform on the unit sphere.

    A batch is one set of vectors, turned by a product of two random rotations. No two batches share
    both, so any two are turned independently, though all need only about 2√count rotations.
    """

    def __init__(self, size: int, count: int, pairs: int, rng: Generator) -> None:
        vectors = rng.standard_normal((size, pairs))
        self._vectors = (vectors / np.linalg.norm(vectors, axis=0)).astype(np.float32)
        self._side = math.isqrt(count - 1) + 1
        rotations, triangles = np.linalg.qr(rng.standard_normal((2, self._side, size, size)))
        # Only with these signs is the rotation uniform.
        self._first, self._second = rotations * np.sign(triangles.diagonal(0, 2, 3))[:, :, None]

    def points(self, batches: np.ndarray, radii: np.ndarray) -> np.ndarray:
        """Of shape (batches, size, pairs)."""
        first, second = np.divmod(batches, self._side)
        turns = radii[:, None, None] * (self._first[first] @ self._second[second])
        points = aligned_empty((len(batches), *self._vectors.shape), np.float32)
        return np.matmul(turns.astype(np.float32), self._vectors, out=points)


class Lines(NamedTuple):
    """A point w from each batch, in order of radius. Both logarithms are from rounded scores."""

    w: np.ndarray
    log_weights: np.ndarray
    log_likelihoods: np.ndarray


class Directions:
    """Draws from one ellipse. The problem must have a `line_risk_of`."""

    def __init__(self, problem: bp.Problem, ellipse: Ellipse) -> None:
        kind = line_risk_of(problem)
        assert kind is not None
        self._prior, self._ellipse = problem.prior, ellipse
        self._risk = kind(problem, ellipse.mean, ellipse.factor)

    def usual_pairs(self, count: int) -> int:
        """For each of `count` batches, at effort 1."""
        nanoseconds = self._risk.nanoseconds(np.exp([self._ellipse.log_radius]))
        affordable = min(_USUAL_NANOSECONDS / nanoseconds, _MOST_PAIRS) / count
        return max(_PAIRS_MULTIPLE * round(affordable / _PAIRS_MULTIPLE), self._risk.fewest_pairs)

    def lines(self, count: int, pairs: int, rng: Generator) -> Lines:
        """Each of `count` is picked from so many pairs of points, and has their mean weight."""
        ellipse, size = self._ellipse, len(self._ellipse.scales)
        # Large radii take longest, so they go first.
        radii, log_densities = (each[::-1] for each in ellipse.radii(count, rng))
        spheres, uniforms = Spheres(size, count, pairs, rng), rng.random(count)

        def picked(own: np.ndarray) -> tuple[np.ndarray, ...]:
            return self._picked(spheres.points(own, radii[own]), radii[own], uniforms[own])

        def on_batches(of_round: np.ndarray, part: slice) -> list[tuple[np.ndarray, ...]]:
            numbers = of_round[part]
            calls = min(math.ceil(len(numbers) * pairs / _PAIRS_AT_ONCE), len(numbers))
            return list(map(picked, np.array_split(numbers, calls)))

        nanoseconds, results = pairs * self._risk.nanoseconds(radii), []
        rounds = min(math.ceil(count * nanoseconds / _ROUND_NANOSECONDS), count)
        for numbers in tracked(np.array_split(np.arange(count), rounds), "weighted draws"):
            parts = spread(partial(on_batches, numbers), len(numbers), nanoseconds)
            results += [each for part in parts for each in part]
        count_evaluations(risk=2 * pairs * count)
        w, means, likelihoods = map(np.concatenate, zip(*results, strict=True))

        # The prior's density of lines on the plane, over the proposal's.
        constant = gammaln((size + 1) / 2) - gammaln(size / 2) + math.log(2 / math.sqrt(math.pi))
        constant += np.log(ellipse.scales).sum() - (size + 1) * np.log(np.linalg.norm(ellipse.mean))
        log_ratios, unit = constant + size * np.log(radii) - log_densities, self._risk.log_unit
        with np.errstate(divide="ignore"):
            return Lines(w, np.log(means) + log_ratios + unit, np.log(likelihoods) + unit)

    def _picked(
        self, points: np.ndarray, radii: np.ndarray, uniforms: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each batch: the point that is drawn, the mean weight, and that point's likelihood."""
        count, _, pairs = points.shape
        likelihoods = self._risk.rounded_likelihoods(points, radii).reshape(count, -1)
        means, places, batches = np.empty(count), np.empty(count, np.int64), np.arange(count)
        plane, work = (self._ellipse.centre, self._ellipse.scales), aligned_empty((2, 2 * pairs))
        pick(means, places, likelihoods, *plane, points, uniforms, work)
        signs = np.where(places < pairs, 1.0, -1.0)[:, None]
        return signs * points[batches, :, places % pairs], means, likelihoods[batches, places]

    def rounding(self, lines: Lines) -> np.ndarray:
        """What rounding adds to the log likelihood of each."""
        return lines.log_likelihoods - self._risk.log_likelihoods(self._risk.energies(lines.w))

    def draws(self, count: int, pairs: int, rng: Generator) -> Draws:
        w, log_weights, rounded = self.lines(count, pairs, rng)
        energies, has_weight = self._risk.energies(w), rounded > -np.inf
        log_weights[has_weight] += (self._risk.log_likelihoods(energies) - rounded)[has_weight]
        theta = self._ellipse.at(w)
        is_kept = rng.random(count) < expit(self._risk.total - 2 * energies)
        lengths = np.sqrt(self._prior.variance * rng.chisquare(theta.shape[1], size=count))
        theta *= (np.where(is_kept, lengths, -lengths) / np.linalg.norm(theta, axis=1))[:, None]
        return Draws(theta, log_weights, stratified_variance(log_weights))


def stratified_variance(log_weights: np.ndarray) -> float:
    """Of log Ẑ. Neighbouring shells have nearly the same mean, so they differ by noise alone."""
    return float((np.diff(softmax(log_weights)) ** 2).sum() / 2)
