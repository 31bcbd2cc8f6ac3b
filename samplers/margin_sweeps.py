"""Metropolis moves of one coordinate at a time, on cached margins: O(n) a move, not O(nd).

The target at β is N(z; 0, I)·exp(−β·potential). The potential is `unit` times the summed loss of
the margins, plus a smooth part that depends on z through three sums, so a move updates it in O(1).
"""

from typing import NamedTuple

import numpy as np

from bench_pacvb.extend import native

#: Rows come in whole groups of this many, which leaves the vector loops no remainder.
ROW_GROUP = 64
#: A coordinate whose step has grown to this is smooth, and is proposed afresh instead.
FRESH_STEP = 1.3
# Fresh proposals are wider than the start, whose tails are too light.
_FRESH_DEVIATION = 1.3
# These particles share each column while it is in the nearest cache.
_TOGETHER = 4


class Margins(NamedTuple):
    """The margins at z are offsets + z·columns. A negative one is lost, by 1 or by its size."""

    columns: np.ndarray
    offsets: np.ndarray
    is_hinge: bool
    unit: float
    #: For each group of rows: no margin in it or after it changes sign while ‖z‖² is below this.
    reach: np.ndarray
    #: For each group, and for none: the loss of the rows from there on, while out of reach.
    loss_beyond: np.ndarray
    #: What each row's loss is multiplied by. None compiles to loops that have no weights.
    weights: np.ndarray | None = None


class Smooth(NamedTuple):
    """With x = z + centre, a = ‖x‖² and b = Σ variances·x², the potential's smooth part is

    constant − ‖z‖²/2 + by_a·a + by_log_a·log a + by_b·b + by_log_b·log b.
    """

    constant: float
    by_a: float
    by_log_a: float
    by_b: float
    by_log_b: float


@native
def _smooth_part(smooth: Smooth, norm: float, a: float, b: float) -> float:
    value = smooth.constant - norm / 2 + smooth.by_a * a + smooth.by_b * b
    if smooth.by_log_a:
        value += smooth.by_log_a * np.log(a) + smooth.by_log_b * np.log(b)
    return value


@native
def _add(
    cache: np.ndarray, slot: int, columns: np.ndarray, j: int, shift: float, first: int, stop: int
) -> None:
    step = columns.dtype.type(shift)
    for i in range(np.uint64(first * ROW_GROUP), np.uint64(stop * ROW_GROUP)):
        cache[slot, i] += step * columns[j, i]


@native
def _loss(
    cache: np.ndarray,
    slot: int,
    columns: np.ndarray,
    j: int,
    shift: float,
    groups: int,
    is_hinge: bool,
    weights: np.ndarray | None,
) -> float:
    step = columns.dtype.type(shift)
    if weights is not None:
        total = 0.0
        for i in range(groups * ROW_GROUP):
            margin = cache[slot, i] + step * columns[j, i]
            total += weights[i] * (-margin if is_hinge else 1.0) * (margin < 0)
        return total
    if is_hinge:
        total = 0.0
        for i in range(groups * ROW_GROUP):
            margin = cache[slot, i] + step * columns[j, i]
            total -= margin if margin < 0 else 0.0
        return total
    errors = np.int32(0)  # a wider count would halve the lanes of each vector
    for i in range(groups * ROW_GROUP):
        errors = np.int32(errors + np.int32(cache[slot, i] + step * columns[j, i] < 0))
    return float(errors)


@native
def _extend(
    cache: np.ndarray, slot: int, margins: Margins, z: np.ndarray, groups: int, norm: float
) -> int:
    """Cache further groups, up to all that are within reach of `norm`, and count them."""
    stop = groups
    while stop < len(margins.reach) and margins.reach[stop] <= norm:
        stop += 1
    for i in range(np.uint64(groups * ROW_GROUP), np.uint64(stop * ROW_GROUP)):
        cache[slot, i] = margins.offsets[i]
    for j in range(len(z)):
        _add(cache, slot, margins.columns, j, z[j], groups, stop)
    return stop


@native
def sweep(
    margins: Margins,
    smooth: Smooth,
    centre: np.ndarray,
    variances: np.ndarray,
    z: np.ndarray,
    step_sizes: np.ndarray,
    sweeps: int,
    betas: tuple[float, float],
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Move the rows of `z` in place, while β rises a little before each move.

    Returns their potentials, the logs of the factors on their weights, and how many moves of each
    coordinate were accepted.
    """
    count, dimension = z.shape
    potentials, log_factors, accepted = np.empty(count), np.zeros(count), np.zeros(dimension)
    columns, _, is_hinge, unit, reach, loss_beyond, weights = margins
    cache = np.empty((_TOGETHER, columns.shape[1]), columns.dtype)
    cached = np.empty(_TOGETHER, np.int64)
    # ‖z‖², a and b of each particle, now and as proposed.
    sums, new_sums = np.empty((3, _TOGETHER)), np.empty((3, _TOGETHER))
    # A move is accepted if β times the rise in potential is below its allowance.
    shifts, allowances, proposed = np.empty(_TOGETHER), np.empty(_TOGETHER), np.empty(_TOGETHER)
    rise = (betas[1] - betas[0]) / max(sweeps * dimension, 1)
    for first in range(0, count, _TOGETHER):
        slots = min(_TOGETHER, count - first)
        for slot in range(slots):
            p, norm, a, b = first + slot, 0.0, 0.0, 0.0
            for j in range(dimension):
                square = (z[p, j] + centre[j]) ** 2
                norm, a, b = norm + z[p, j] ** 2, a + square, b + square * variances[j]
            sums[0, slot], sums[1, slot], sums[2, slot] = norm, a, b
            cached[slot] = groups = _extend(cache, slot, margins, z[p], 0, norm)
            loss = _loss(cache, slot, columns, 0, 0.0, groups, is_hinge, weights)
            potentials[p] = unit * (loss + loss_beyond[groups]) + _smooth_part(smooth, norm, a, b)

        # Each part of a move is made for all slots in turn, so that the processor overlaps them.
        for move in range(sweeps * dimension):
            j, beta = move % dimension, betas[0] + rise * (move + 1)
            for slot in range(slots):
                old = z[first + slot, j]
                if step_sizes[j] < FRESH_STEP:
                    # Never a very short step, which would cost as much and gain little.
                    noise = 2 * rng.random() - 1
                    shift, half_precision = step_sizes[j] * (noise + np.copysign(0.5, noise)), 0.5
                else:
                    shift = _FRESH_DEVIATION * rng.standard_normal() - old
                    half_precision = 0.5 - 0.5 / _FRESH_DEVIATION**2
                growth = shift * (2 * old + shift)
                stretch = growth + 2 * shift * centre[j]
                shifts[slot] = shift
                allowances[slot] = rng.standard_exponential() - half_precision * growth
                new_sums[0, slot] = sums[0, slot] + growth
                new_sums[1, slot] = sums[1, slot] + stretch
                new_sums[2, slot] = sums[2, slot] + stretch * variances[j]
            for slot in range(slots):
                norm, a, b = new_sums[0, slot], new_sums[1, slot], new_sums[2, slot]
                proposed[slot] = _smooth_part(smooth, norm, a, b)
                if cached[slot] < len(reach) and reach[cached[slot]] <= norm:
                    cached[slot] = _extend(
                        cache, slot, margins, z[first + slot], cached[slot], norm
                    )
            for slot in range(slots):
                loss = _loss(cache, slot, columns, j, shifts[slot], cached[slot], is_hinge, weights)
                proposed[slot] += unit * (loss + loss_beyond[cached[slot]])
            for slot in range(slots):
                p = first + slot
                log_factors[p] -= rise * potentials[p]
                if beta * (proposed[slot] - potentials[p]) < allowances[slot]:
                    _add(cache, slot, columns, j, shifts[slot], 0, cached[slot])
                    z[p, j], potentials[p] = z[p, j] + shifts[slot], proposed[slot]
                    for part in range(3):
                        sums[part, slot] = new_sums[part, slot]
                    accepted[j] += 1
    return potentials, log_factors, accepted
