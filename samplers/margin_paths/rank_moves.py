"""Crank-Nicolson moves under a risk of pairs, for many particles at once.

The target at β is N(z; 0, I)·exp(−β·potential). A sorting network compares the same places whatever
they hold, so one vector instruction sorts the scores of many particles: Batcher (1968), Sorting
networks and their applications. Scores are sorted as whole numbers, whose last bit is the label.
"""

from typing import NamedTuple

import numpy as np

from bench_pacvb.extend import native, next_exponential, next_normal

from .alignment import aligned_empty
from .margin_sweeps import Smooth

#: Particles that are sorted together.
LANES = 64
# Twice this, and rounding, still fit in 32 bits.
_LARGEST_SCORE = 2.0**29


class Ranks(NamedTuple):
    """The distinct rows have the scores rows·(z, 1). Each place in a query holds one of them."""

    rows: np.ndarray
    #: What a positive must lead by, under the hinge loss. It is zero under the zero-one loss.
    margin: float
    #: No score is beyond reach·‖(z, 1)‖, even when it is lowered by the margin.
    reach: float
    #: For each place.
    sources: np.ndarray
    is_positive: np.ndarray
    #: Each query's first place, and the end of the last.
    starts: np.ndarray
    #: For each query, what a unit of a pair's loss adds to the potential.
    units: np.ndarray
    #: What the pairs of equal rows add to it, under the zero-one loss.
    of_ties: float
    #: The pairs of places that sort every query.
    comparators: np.ndarray


@native
def _network(starts: np.ndarray, comparators: np.ndarray) -> int:
    """Count the comparators, and list those that fit. A block is merged as soon as its halves are
    sorted, while they are still in the cache.
    """
    count = 0
    for query in range(len(starts) - 1):
        first, size = starts[query], starts[query + 1] - starts[query]
        end = 2
        while end < 2 * size:
            half = 1
            while end % (2 * half) == 0 and half < size:
                base, gap = end - 2 * half, half
                while gap:
                    for low in range(base + gap % half, min(end, size) - gap, 2 * gap):
                        for place in range(low, min(low + gap, size - gap)):
                            if count < len(comparators):
                                comparators[count, 0] = first + place
                                comparators[count, 1] = first + place + gap
                            count += 1
                    gap //= 2
                half *= 2
            end += 2
    return count


def sorting_network(starts: np.ndarray) -> np.ndarray:
    """Odd-even merge sort of the places from each of `starts` to the next."""
    comparators = np.empty((_network(starts, np.empty((0, 2), np.uint32)), 2), np.uint32)
    _network(starts, comparators)
    return comparators


def workspace(ranks: Ranks) -> tuple[np.ndarray, np.ndarray]:
    """The scores of the distinct rows and the keys of the places, for one thread's calls."""
    scores = aligned_empty((len(ranks.rows), LANES), np.float32)
    return scores, aligned_empty((len(ranks.sources) * LANES,), np.int32)


@native
def _sort(keys: np.ndarray, comparators: np.ndarray) -> None:
    for pair in range(len(comparators)):
        low, high = np.uint64(comparators[pair, 0] * LANES), np.uint64(comparators[pair, 1] * LANES)
        for lane in range(np.uint64(LANES)):
            first, second = keys[low + lane], keys[high + lane]
            keys[low + lane], keys[high + lane] = min(first, second), max(first, second)


@native
def _add_losses(
    ranks: Ranks, keys: np.ndarray, scales: np.ndarray, energies: np.ndarray, lanes: int
) -> None:
    """Each negative loses to the positives below it in its query.

    `lanes` is `LANES`. As a constant it would have these loops unrolled and not vectorised.
    """
    below, errors = np.empty(LANES, np.int32), np.empty(LANES, np.int32)
    heights, hinges = np.empty(LANES), np.empty(LANES)
    for query in range(len(ranks.units)):
        for lane in range(LANES):
            below[lane] = errors[lane] = heights[lane] = hinges[lane] = 0
        for place in range(ranks.starts[query], ranks.starts[query + 1]):
            at = np.uint64(place * LANES)
            if ranks.margin:
                for lane in range(np.uint64(lanes)):
                    is_positive, score = keys[at + lane] & 1, float(keys[at + lane] >> 1)
                    hinges[lane] += 0.0 if is_positive else below[lane] * score - heights[lane]
                    heights[lane] += score if is_positive else 0.0
                    below[lane] += is_positive
            else:
                for lane in range(np.uint64(lanes)):
                    is_positive = keys[at + lane] & 1
                    errors[lane] += below[lane] & (is_positive - 1)
                    below[lane] += is_positive
        for lane in range(LANES):
            energies[lane] += ranks.units[query] * (errors[lane] + hinges[lane] / scales[lane])


@native
def _energies(ranks: Ranks, z: np.ndarray, scores: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """λ·risk at each column of z, from rounded scores."""
    dimension = len(z)
    scales, scaled = np.ones(LANES), np.empty((dimension + 1, LANES), np.float32)
    for j in range(dimension):
        for lane in range(LANES):
            scales[lane] += z[j, lane] ** 2
    for lane in range(LANES):
        scaled[dimension, lane] = scales[lane] = _LARGEST_SCORE / ranks.reach / scales[lane] ** 0.5
    for j in range(dimension):
        for lane in range(LANES):
            scaled[j, lane] = scales[lane] * z[j, lane]
    np.dot(ranks.rows, scaled, scores)
    for place in range(len(ranks.sources)):
        at, source, label = np.uint64(place * LANES), ranks.sources[place], ranks.is_positive[place]
        lowering = np.float32(label * ranks.margin)
        for lane in range(np.uint64(LANES)):
            score = scores[source, lane] - lowering * scaled[dimension, lane]
            keys[at + lane] = 2 * np.int32(score) + label
    _sort(keys, ranks.comparators)
    energies = np.full(LANES, ranks.of_ties)
    _add_losses(ranks, keys, scales, energies, scores.shape[1])
    return energies


@native
def fill_energies(
    energies: np.ndarray, ranks: Ranks, points: np.ndarray, scores: np.ndarray, keys: np.ndarray
) -> None:
    """For each batch of `points` (batches, size, pairs): at its columns, then their opposites."""
    _, size, pairs = points.shape
    z = np.zeros((size, LANES))
    for first in range(0, len(energies), LANES):
        lanes = min(LANES, len(energies) - first)
        for lane in range(lanes):
            half, pair = divmod(first + lane, pairs)
            batch, sign = half >> 1, 1 - 2 * (half & 1)
            for j in range(size):
                z[j, lane] = sign * points[batch, j, pair]
        found = _energies(ranks, z, scores, keys)
        for lane in range(lanes):
            energies[first + lane] = found[lane]


@native
def _smooth_parts(
    smooth: Smooth, centre: np.ndarray, variances: np.ndarray, z: np.ndarray
) -> np.ndarray:
    parts, a, b = np.full(LANES, smooth.constant), np.zeros(LANES), np.zeros(LANES)
    for j in range(len(z)):
        shift, variance = centre[j], variances[j]
        for lane in range(LANES):
            square = (z[j, lane] + shift) ** 2
            parts[lane] -= z[j, lane] ** 2 / 2
            a[lane] += square
            b[lane] += square * variance
    for lane in range(LANES):
        parts[lane] += smooth.by_a * a[lane] + smooth.by_b * b[lane]
        if smooth.by_log_a:
            parts[lane] += smooth.by_log_a * np.log(a[lane]) + smooth.by_log_b * np.log(b[lane])
    return parts


@native
def move(
    ranks: Ranks,
    smooth: Smooth,
    centre: np.ndarray,
    variances: np.ndarray,
    z: np.ndarray,
    potentials: np.ndarray,
    steps: np.ndarray,
    betas: tuple[float, float],
    streams: np.ndarray,
    scores: np.ndarray,
    keys: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Move the rows of `z` and their potentials in place, once by each of `steps`, as β rises.

    A step of 1 is a fresh draw of the start. Returns the logs of the factors on the weights, and
    how many moves by each step were accepted.
    """
    count, dimension = z.shape
    log_factors, accepted = np.zeros(count), np.zeros(len(steps))
    proposed = np.zeros((dimension, LANES))
    rise = (betas[1] - betas[0]) / len(steps)
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        for number, step in enumerate(steps):
            beta, kept = betas[0] + rise * (number + 1), np.sqrt(1 - step**2)
            for lane in range(lanes):
                p = first + lane
                for j in range(dimension):
                    proposed[j, lane] = kept * z[p, j] + step * next_normal(streams, p)
            energies = _energies(ranks, proposed, scores, keys)
            energies += _smooth_parts(smooth, centre, variances, proposed)
            for lane in range(lanes):
                p = first + lane
                log_factors[p] -= rise * potentials[p]
                if beta * (energies[lane] - potentials[p]) < next_exponential(streams, p):
                    for j in range(dimension):
                        z[p, j] = proposed[j, lane]
                    potentials[p] = energies[lane]
                    accepted[number] += 1
    return log_factors, accepted
