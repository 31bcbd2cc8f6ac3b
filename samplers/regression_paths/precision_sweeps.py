"""Least squares under the sparse prior, with the coefficients integrated out.

In units of τ, a coefficient is normal with a precision p, whose prior is Gamma(3/2, rate 1/2).
Given all p the model is conjugate, with the evidence Z(p). A particle is x = log p, and the target
at β is start(x)·exp(−β·potential), where the potential is log(start/prior) − log Z(p).
"""

import math
from typing import NamedTuple

import numpy as np

from bench_pacvb.extend import native, next_exponential, next_normal, next_uniform

_LOG_PRIOR_CONSTANT = -1.5 * math.log(2) - math.lgamma(1.5)
# Rows are padded to a multiple of this, which leaves the vector loops no remainder.
_VECTOR = 8
_LEAST_MASS, _BELOW_ONE = 1e-300, 1 - 2.0**-53


class Squares(NamedTuple):
    """λ·risk is ‖rows·u − targets‖²/2, for the coefficients u in units of τ."""

    rows: np.ndarray
    targets: np.ndarray
    #: rowsᵀ·rows and rowsᵀ·targets.
    gram: np.ndarray
    products: np.ndarray


class Start(NamedTuple):
    """Independent x_j, whose log densities are linear on each of some pieces that cover the line.

    A piece goes from its anchor, by its length. The two tails' are infinite, and the rest equal.
    The other arrays have a row for each j and a column for each piece.
    """

    anchors: np.ndarray
    lengths: np.ndarray
    log_densities: np.ndarray
    slopes: np.ndarray
    cumulative_masses: np.ndarray


@native
def _log_ratio(start: Start, j: int, x: float, precision: float) -> float:
    """log(start/prior) of one coordinate."""
    piece = int(min(max(1 + (x - start.anchors[0]) / start.lengths[1], 0), len(start.anchors) - 1))
    height = start.log_densities[j, piece] + start.slopes[j, piece] * (x - start.anchors[piece])
    return height - (_LOG_PRIOR_CONSTANT + 1.5 * x - precision / 2)


@native
def _at_level(start: Start, j: int, level: float) -> float:
    """From a uniform level, a draw of x_j."""
    piece = 0
    for earlier in range(len(start.anchors) - 1):  # with no branch, this beats a bisection
        piece += start.cumulative_masses[j, earlier] < level
    below, slope = start.cumulative_masses[j, piece - 1] if piece else 0.0, start.slopes[j, piece]
    mass = max(start.cumulative_masses[j, piece] - below, _LEAST_MASS)
    share = min((level - below) / mass, _BELOW_ONE) * np.expm1(slope * start.lengths[piece])
    return start.anchors[piece] + np.log1p(share) / slope


@native
def at_levels(start: Start, levels: np.ndarray) -> np.ndarray:
    x = np.empty_like(levels)
    for p in range(len(x)):
        for j in range(x.shape[1]):
            x[p, j] = _at_level(start, j, levels[p, j])
    return x


@native
def _subtract_rows(out: np.ndarray, rows: np.ndarray, j: int, factors: np.ndarray) -> None:
    """From out[j:], each earlier row times its factor. Four at a time write it less often."""
    first, stop = np.uint64(j), np.uint64(len(out))
    for k in range(0, j - 3, 4):
        a, b, c, d = factors[k], factors[k + 1], factors[k + 2], factors[k + 3]
        for i in range(first, stop):
            out[i] -= a * rows[k, i] + b * rows[k + 1, i] + c * rows[k + 2, i] + d * rows[k + 3, i]
    for k in range(j - j % 4, j):
        for i in range(first, stop):
            out[i] -= factors[k] * rows[k, i]


@native
def _precision_matrix(squares: Squares, x: np.ndarray) -> np.ndarray:
    matrix = squares.gram.copy()
    for j in range(len(x)):
        matrix[j, j] += np.exp(x[j])
    return matrix


@native
def _factorise(
    table: np.ndarray, precisions: np.ndarray, upper: np.ndarray, pair: np.ndarray
) -> None:
    """Cholesky's method on `table` plus a diagonal, two rows at a time, in whole vectors.

    At these sizes it is faster than LAPACK. The columns after the square part come out solved.
    """
    stop = np.uint64(table.shape[1])
    for j in range(0, len(precisions), 2):
        first = np.uint64(j - j % _VECTOR)
        for i in range(first, stop):
            pair[0, i], pair[1, i] = table[j, i], table[j + 1, i]
        for k in range(0, j, 4):
            is_whole = k + 2 < j
            a, b = upper[k, j], upper[k + 1, j]
            c, d = upper[k + 2, j] * is_whole, upper[k + 3, j] * is_whole
            e, f = upper[k, j + 1], upper[k + 1, j + 1]
            g, h = upper[k + 2, j + 1] * is_whole, upper[k + 3, j + 1] * is_whole
            for i in range(first, stop):
                w, x, y, z = upper[k, i], upper[k + 1, i], upper[k + 2, i], upper[k + 3, i]
                pair[0, i] -= a * w + b * x + c * y + d * z
                pair[1, i] -= e * w + f * x + g * y + h * z
        for row in range(min(2, len(precisions) - j)):
            pivot = np.sqrt(pair[row, j + row] + precisions[j + row])
            for i in range(first, stop):
                upper[j + row, i] = pair[row, i] * (1 / pivot)
            for i in range(first, np.uint64(j + row)):
                upper[j + row, i] = 0
            upper[j + row, j + row], factor = pivot, upper[j, j + 1]
            for i in range(first, first if row else stop):
                pair[1, i] -= factor * upper[j, i]


@native
def complete(
    squares: Squares, start: Start, x: np.ndarray, u: np.ndarray, streams: np.ndarray
) -> np.ndarray:
    """Fill `u` with a draw of the coefficients given each row of `x`, and return the potentials."""
    count, dimension = x.shape
    width = dimension + _VECTOR - dimension % _VECTOR
    table, upper = np.zeros((dimension + 1, width)), np.zeros((dimension + 2, width))
    for j in range(dimension):
        table[j, dimension] = squares.products[j]
        for i in range(dimension):
            table[j, i] = squares.gram[j, i]
    pair, precisions, mean = np.empty((2, width)), np.empty(dimension), np.empty(dimension)
    potentials, fitted = np.zeros(count), np.empty(len(squares.targets))
    for p in range(count):
        for j in range(dimension):
            precisions[j] = np.exp(x[p, j])
        _factorise(table, precisions, upper, pair)
        for j in range(dimension - 1, -1, -1):
            of_mean = upper[j, dimension]
            of_draw = of_mean + next_normal(streams, p)
            for i in range(np.uint64(j + 1), np.uint64(dimension)):
                of_mean -= upper[j, i] * mean[i]
                of_draw -= upper[j, i] * u[p, i]
            mean[j], u[p, j] = of_mean / upper[j, j], of_draw / upper[j, j]
            potentials[p] += _log_ratio(start, j, x[p, j], precisions[j]) + np.log(upper[j, j])
            potentials[p] += (precisions[j] * mean[j] ** 2 - x[p, j]) / 2
        # From the residuals, since the sum of squares less the fitted one would cancel.
        np.dot(squares.rows, mean, fitted)
        for i in range(len(fitted)):
            potentials[p] += (fitted[i] - squares.targets[i]) ** 2 / 2
    return potentials


@native
def sweep(
    squares: Squares,
    start: Start,
    x: np.ndarray,
    potentials: np.ndarray,
    betas: tuple[float, float],
    streams: np.ndarray,
) -> tuple[np.ndarray, int]:
    """Propose each x_j afresh from the start, in place, while β rises a little before each move.

    A move changes the coefficients' covariance by a matrix of rank one. Only its later rows are
    needed again, and each is brought up to date in its turn. Returns the logs of the factors on the
    weights, and how many moves were accepted.
    """
    count, dimension = x.shape
    log_factors, accepted, rise = np.zeros(count), 0, (betas[1] - betas[0]) / dimension
    gains, factors, row = np.empty(dimension), np.empty(dimension), np.empty(dimension)
    for p in range(count):
        covariance = np.linalg.inv(_precision_matrix(squares, x[p])).T.copy()
        mean, potential = np.dot(covariance, squares.products), potentials[p]
        for j in range(dimension):
            for k in range(j):
                factors[k] = gains[k] * covariance[k, j]
            for i in range(dimension):
                row[i] = covariance[j, i]
            _subtract_rows(row, covariance, j, factors)
            old, new = x[p, j], _at_level(start, j, next_uniform(streams, p))
            change = np.exp(new) - np.exp(old)
            stretch = 1 + change * row[j]
            gains[j] = change / stretch
            growth = _log_ratio(start, j, new, np.exp(new)) - _log_ratio(start, j, old, np.exp(old))
            growth += (np.log(stretch) + gains[j] * mean[j] ** 2 - (new - old)) / 2
            log_factors[p] -= rise * potential
            if (betas[0] + rise * (j + 1)) * growth < next_exponential(streams, p):
                x[p, j], potential, pull = new, potential + growth, gains[j] * mean[j]
                for i in range(j, dimension):
                    covariance[j, i] = row[i]
                    mean[i] -= pull * row[i]
                accepted += 1
            else:
                gains[j] = 0.0
    return log_factors, accepted
