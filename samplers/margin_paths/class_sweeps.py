"""Metropolis moves under the zero-one loss of many classes: O(n) a move, not O(n·d).

While one class's coefficients move, each row has one margin. A row of that class must beat its best
rival. Any other row must beat that class, unless it loses to a third one anyway. The target at β is
the prior times exp(−β·potential).
"""

from typing import NamedTuple

import numpy as np

from bench_pacvb.extend import native, next_exponential, next_normal, next_uniform

#: In deviations of the prior. A step that has grown to this is a fresh draw instead.
FRESH_STEP = 1.5


class Classes(NamedTuple):
    """A particle is an array w (classes, axes) with the prior N(centre, I) and scores w·columns."""

    columns: np.ndarray
    #: The same in float32, which the moves read.
    short_columns: np.ndarray
    centre: np.ndarray
    #: The rows are in order of their classes. Each class's first, and the end of the last.
    starts: np.ndarray
    #: What an error adds to the potential, and what the rows of zeros add.
    unit: float
    constant: float


@native
def _measure_leads(classes: Classes, scores: np.ndarray, leads: np.ndarray) -> None:
    """By how much each row's own class beats each other. Only these differences are rounded."""
    for own in range(len(scores)):
        rows = range(np.uint64(classes.starts[own]), np.uint64(classes.starts[own + 1]))
        for rival in range(len(scores)):
            for i in rows:
                leads[rival, i] = np.inf if rival == own else scores[own, i] - scores[rival, i]


@native
def _find_gaps(
    starts: np.ndarray, leads: np.ndarray, mover: int, gaps: np.ndarray, signs: np.ndarray
) -> None:
    """A gap is the mover's score less the one that it is set against. A row is right if its gap has
    the sign in `signs`, which is zero for a row that is lost.
    """
    size, own = len(gaps), range(np.uint64(starts[mover]), np.uint64(starts[mover + 1]))
    for i in range(size):
        signs[i] = np.inf
    for rival in range(len(leads)):
        for i in range(size * (rival != mover)):
            lead, least = leads[rival, i], signs[i]
            signs[i] = lead if lead < least else least
    for i in own:  # a class is no rival of its own rows, so this place is free
        leads[mover, i] = -signs[i]
    for i in range(size):
        gaps[i], signs[i] = -leads[mover, i], -np.float32(signs[i] > 0)
    for i in own:
        signs[i] = 1


@native
def _keep_gaps(starts: np.ndarray, leads: np.ndarray, mover: int, gaps: np.ndarray) -> None:
    own = range(np.uint64(starts[mover]), np.uint64(starts[mover + 1]))
    for rival in range(len(leads)):
        if rival != mover:
            for i in own:
                leads[rival, i] += gaps[i] + leads[mover, i]
    for i in range(len(gaps)):
        leads[mover, i] = -gaps[i]
    for i in own:
        leads[mover, i] = np.inf


@native
def _errors(
    gaps: np.ndarray,
    signs: np.ndarray,
    columns: np.ndarray,
    j: int,
    shift: np.float32,
    weights: np.ndarray | None,
) -> float:
    if weights is not None:
        total = 0.0
        for i in range(len(gaps)):
            total += weights[i] * (signs[i] * (gaps[i] + shift * columns[j, i]) <= 0)
        return total
    errors = np.int32(0)  # a wider count would halve the lanes of each vector
    for i in range(len(gaps)):
        errors = np.int32(errors + np.int32(signs[i] * (gaps[i] + shift * columns[j, i]) <= 0))
    return float(errors)


@native
def sweep(
    classes: Classes,
    weights: np.ndarray | None,
    w: np.ndarray,
    steps: np.ndarray,
    sweeps: int,
    betas: tuple[float, float],
    streams: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Move the particles `w` in place, while β rises a little before each move.

    `steps` has a size for each class and axis, and `weights` multiply the rows' errors. Returns the
    potentials, the logs of the factors on the weights, and how many moves by each step were
    accepted.
    """
    count, kinds, axes = w.shape
    _, columns, centre, starts, unit, constant = classes
    potentials, log_factors, accepted = np.empty(count), np.zeros(count), np.zeros(steps.shape)
    size = columns.shape[1]
    # The rows that pad the last vector beat every class.
    scores, leads = np.empty((kinds, size)), np.full((kinds, size), np.inf, np.float32)
    gaps, signs = np.empty(size, np.float32), np.empty(size, np.float32)
    rise = (betas[1] - betas[0]) / max(sweeps * steps.size, 1)
    for p in range(count):
        np.dot(w[p], classes.columns, scores)
        _measure_leads(classes, scores, leads)
        beta, potential = betas[0], np.nan
        for visit in range(max(sweeps * kinds, 1)):
            mover = visit % kinds
            _find_gaps(starts, leads, mover, gaps, signs)
            if visit == 0:
                potential = (
                    unit * _errors(gaps, signs, columns, 0, np.float32(0), weights) + constant
                )
            for j in range(axes if sweeps else 0):
                old, allowance = w[p, mover, j] - centre[mover, j], next_exponential(streams, p)
                if steps[mover, j] < FRESH_STEP:
                    # Never a very short step, which would cost as much and gain little.
                    noise = 2 * next_uniform(streams, p) - 1
                    change = steps[mover, j] * (noise + np.copysign(0.5, noise))
                    allowance -= change * (old + change / 2)
                else:
                    change = next_normal(streams, p) - old
                shift = np.float32(change)
                proposed = unit * _errors(gaps, signs, columns, j, shift, weights) + constant
                beta += rise
                log_factors[p] -= rise * potential
                if beta * (proposed - potential) < allowance:
                    for i in range(size):
                        gaps[i] += shift * columns[j, i]
                    w[p, mover, j] += change
                    potential = proposed
                    accepted[mover, j] += 1
            _keep_gaps(starts, leads, mover, gaps)
        potentials[p] = potential
    return potentials, log_factors, accepted
