"""Metropolis moves of one coordinate at a time, on cached margins: O(n) a move, not O(nd).

The target at β is N(z; 0, I)·exp(−β·potential). The potential is `unit` times the summed loss of
the margins, plus a smooth part that depends on z through three sums, so a move updates it in O(1).
"""

from typing import NamedTuple

import numpy as np

from bench_pacvb.extend import native, next_uniform

from .branch_free import exponential, log, normal

#: Rows come in whole groups of this many, which leaves the vector loops no remainder.
ROW_GROUP = 64
#: A coordinate whose step has grown to this is smooth, and is proposed afresh instead.
FRESH_STEP = 1.3
# Fresh proposals are wider than the start, whose tails are too light.
_FRESH_DEVIATION = 1.3
# The cache reaches this much further than it must, so that it seldom has to grow.
_HEADROOM = 1.2
#: These particles move in step: they fill a vector, and share a column while it is in the cache.
TOGETHER = 8
#: In bytes. A vector that straddles two cache lines takes twice as long to load.
ALIGNMENT = 64


class Margins(NamedTuple):
    """The margins at z are offsets + z·columns. A negative one is lost, by 1 or by its size."""

    columns: np.ndarray
    offsets: np.ndarray
    is_hinge: bool
    unit: float
    #: For each group of rows: no margin from there on changes sign while `_stray` is below this.
    reach: np.ndarray
    #: The unit vector in z along which θ grows at z = 0, and one over the distance back to θ = 0.
    outward: np.ndarray
    nearness: float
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
    return value + smooth.by_log_a * log(a) + smooth.by_log_b * log(b)


@native
def _stray(norm: float, along: float, nearness: float) -> float:
    """‖z‖² at the multiple of θ that lies straight across from z = 0. It has the same signs."""
    across, forward = max(norm - along**2, 0.0), 1 + along * nearness
    return across / forward**2 if forward > 0 else np.inf


@native
def _add(
    cache: np.ndarray, slot: int, columns: np.ndarray, j: int, shift: float, first: int, stop: int
) -> None:
    step = columns.dtype.type(shift)
    for i in range(np.uint64(first * ROW_GROUP), np.uint64(stop * ROW_GROUP)):
        cache[slot, i] += step * columns[j, i]


@native
def _counted(errors: np.int32, margin: float) -> np.int32:
    """By the sign bit, which is quicker than a comparison. A wider count would halve the lanes."""
    return np.int32(errors - (np.float32(margin).view(np.int32) >> 31))


@native
def _losses(
    losses: np.ndarray,
    slots: int,
    cache: np.ndarray,
    columns: np.ndarray,
    j: int,
    shifts: np.ndarray,
    groups: int,
    is_hinge: bool,
    weights: np.ndarray | None,
) -> None:
    """Of the cached rows, if each slot's coordinate j moved by its shift."""
    if weights is None and not is_hinge:
        # Four slots are written out, so that one read of the column serves them all.
        for quartet in range((slots + 3) // 4):
            s = 4 * quartet
            a, b = np.float32(shifts[s]), np.float32(shifts[s + 1])
            c, d = np.float32(shifts[s + 2]), np.float32(shifts[s + 3])
            first = second = third = fourth = np.int32(0)
            for i in range(groups * ROW_GROUP):
                first = _counted(first, cache[s, i] + a * columns[j, i])
                second = _counted(second, cache[s + 1, i] + b * columns[j, i])
                third = _counted(third, cache[s + 2, i] + c * columns[j, i])
                fourth = _counted(fourth, cache[s + 3, i] + d * columns[j, i])
            losses[s], losses[s + 1], losses[s + 2], losses[s + 3] = first, second, third, fourth
        return
    for slot in range(slots):
        step, total = columns.dtype.type(shifts[slot]), 0.0
        for i in range(groups * ROW_GROUP):
            margin = cache[slot, i] + step * columns[j, i]
            if weights is None:
                total -= margin if margin < 0 else 0.0
            else:
                total += weights[i] * (-margin if is_hinge else 1.0) * (margin < 0)
        losses[slot] = total


@native
def _fill(
    cache: np.ndarray,
    slots: tuple[int, int],
    margins: Margins,
    z: np.ndarray,
    groups: int,
    stray: float,
) -> int:
    """Compute the margins of all further groups within reach of `stray`, and count the groups."""
    stop = groups
    while stop < len(margins.reach) and margins.reach[stop] <= stray:
        stop += 1
    for slot in range(slots[0], slots[1]):
        for i in range(np.uint64(groups * ROW_GROUP), np.uint64(stop * ROW_GROUP)):
            cache[slot, i] = margins.offsets[i]
    for j in range(len(z)):
        for slot in range(slots[0], slots[1]):
            _add(cache, slot, margins.columns, j, z[j, slot], groups, stop)
    return stop


@native
def _errors(
    cache: np.ndarray, slot: int, first: int, stop: int, weights: np.ndarray | None
) -> float:
    total = 0.0
    for i in range(np.uint64(first * ROW_GROUP), np.uint64(stop * ROW_GROUP)):
        total += (cache[slot, i] < 0) * (1.0 if weights is None else weights[i])
    return total


@native
def _empty_cache(columns: np.ndarray) -> np.ndarray:
    size = TOGETHER * columns.shape[1]
    space = np.empty(size + ALIGNMENT, columns.dtype)
    skipped = -np.int64(space.ctypes.data) % ALIGNMENT // columns.itemsize
    return space[skipped : skipped + size].reshape(TOGETHER, columns.shape[1])


@native
def sweep(
    margins: Margins,
    smooth: Smooth,
    centre: np.ndarray,
    variances: np.ndarray,
    particles: np.ndarray,
    all_streams: np.ndarray,
    step_sizes: np.ndarray,
    sweeps: int,
    betas: tuple[float, float],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Move the particles in place, each on its own stream, while β rises before each move.

    Returns their potentials, the logs of the factors on their weights, and how many moves of each
    coordinate were accepted.
    """
    count, dimension = particles.shape
    all_potentials, all_log_factors = np.empty(count), np.empty(count)
    columns, _, is_hinge, unit, reach, outward, nearness, loss_beyond, weights = margins
    cache, accepted = _empty_cache(columns), np.zeros(dimension)
    z, movers = np.empty((dimension, TOGETHER)), np.empty(TOGETHER, np.uint64)
    # Rows of one array, so that the compiler sees that they do not overlap.
    state = np.empty((16, TOGETHER))
    norms, a, b, alongs, potentials = state[0], state[1], state[2], state[3], state[4]
    new_norms, new_a, new_b, new_alongs, smooths = state[5], state[6], state[7], state[8], state[9]
    shifts, strays, losses, log_factors = state[10], state[11], state[12], state[13]
    # A move is accepted if β times the rise in potential is below its allowance.
    allowances, is_accepted = state[14], state[15]
    rise = (betas[1] - betas[0]) / max(sweeps * dimension, 1)
    for first in range(0, count, TOGETHER):
        streams = all_streams[first : first + TOGETHER]
        slots = len(streams)
        state[:], cache[slots:] = 0, 0
        for j in range(dimension):
            for slot in range(slots):
                z[j, slot] = value = particles[first + slot, j]
                norms[slot] += value**2
                a[slot] += (value + centre[j]) ** 2
                b[slot] += (value + centre[j]) ** 2 * variances[j]
                alongs[slot] += value * outward[j]
        for slot in range(slots):
            strays[slot] = _stray(norms[slot], alongs[slot], nearness)
        groups = _fill(cache, (0, slots), margins, z, 0, _HEADROOM * strays.max())
        _losses(losses, slots, cache, columns, 0, shifts, groups, is_hinge, weights)
        for slot in range(slots):
            potentials[slot] = _smooth_part(smooth, norms[slot], a[slot], b[slot])
            potentials[slot] += unit * (losses[slot] + loss_beyond[groups])

        for done in range(sweeps):
            for j in range(dimension):
                step, middle, variance, lean = step_sizes[j], centre[j], variances[j], outward[j]
                if step < FRESH_STEP:
                    half_precision = 0.5
                    for slot in range(slots):
                        # Never a very short step, which would cost as much and gain little.
                        noise = 2 * next_uniform(streams, slot) - 1
                        shifts[slot] = step * (noise + np.copysign(0.5, noise))
                else:
                    half_precision = 0.5 - 0.5 / _FRESH_DEVIATION**2
                    for slot in range(slots):
                        shifts[slot] = _FRESH_DEVIATION * normal(streams, slot) - z[j, slot]
                # Once all rows are cached no proposal is far, as nothing compares with NaN.
                next_reach, far = reach[groups] if groups < len(reach) else np.nan, 0
                for slot in range(slots):
                    growth = shifts[slot] * (2 * z[j, slot] + shifts[slot])
                    stretch = growth + 2 * shifts[slot] * middle
                    allowances[slot] = exponential(streams, slot) - half_precision * growth
                    new_norms[slot] = norms[slot] + growth
                    new_a[slot], new_b[slot] = a[slot] + stretch, b[slot] + stretch * variance
                    new_alongs[slot] = alongs[slot] + shifts[slot] * lean
                    smooths[slot] = _smooth_part(smooth, new_norms[slot], new_a[slot], new_b[slot])
                    strays[slot] = _stray(new_norms[slot], new_alongs[slot], nearness)
                    far += strays[slot] >= next_reach
                # A far proposal is seldom accepted, so its further rows are not kept up to date.
                for slot in range(slots if far else 0):
                    if strays[slot] >= next_reach:
                        here = z[j, slot]
                        z[j, slot] = here + shifts[slot]
                        stop = _fill(cache, (slot, slot + 1), margins, z, groups, strays[slot])
                        further = _errors(cache, slot, groups, stop, weights) + loss_beyond[stop]
                        smooths[slot] += unit * (further - loss_beyond[groups])
                        z[j, slot] = here
                _losses(losses, slots, cache, columns, j, shifts, groups, is_hinge, weights)

                beta, beyond = betas[0] + rise * (done * dimension + j + 1), loss_beyond[groups]
                for slot in range(slots):
                    old, new = potentials[slot], smooths[slot] + unit * (losses[slot] + beyond)
                    log_factors[slot] -= rise * old
                    is_accepted[slot] = beta * (new - old) < allowances[slot]
                    if is_accepted[slot]:
                        z[j, slot], potentials[slot] = z[j, slot] + shifts[slot], new
                        norms[slot], alongs[slot] = new_norms[slot], new_alongs[slot]
                        a[slot], b[slot] = new_a[slot], new_b[slot]
                # They are listed first, since a branch on each would often be mispredicted.
                moved = 0
                for slot in range(slots):
                    movers[moved] = slot
                    moved += int(is_accepted[slot])
                for index in range(moved):
                    _add(cache, movers[index], columns, j, shifts[movers[index]], 0, groups)
                accepted[j] += moved
                if far:
                    stray = 0.0
                    for index in range(moved):
                        stray = max(stray, strays[movers[index]])
                    groups = _fill(cache, (0, slots), margins, z, groups, _HEADROOM * stray)

        for slot in range(slots):
            all_potentials[first + slot] = potentials[slot]
            all_log_factors[first + slot] = log_factors[slot]
            for j in range(dimension):
                particles[first + slot, j] = z[j, slot]
    return all_potentials, all_log_factors, accepted
