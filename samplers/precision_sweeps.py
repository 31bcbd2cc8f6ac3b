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


class Squares(NamedTuple):
    """λ·risk is ‖rows·u − targets‖²/2, for the coefficients u in units of τ."""

    rows: np.ndarray
    targets: np.ndarray
    #: rowsᵀ·rows and rowsᵀ·targets.
    gram: np.ndarray
    products: np.ndarray


class Start(NamedTuple):
    """Independent x_j, whose log densities are linear on each of some pieces that cover the line.

    A piece goes from its anchor, by a length that may be negative or infinite. The other arrays
    have a row for each j and a column for each piece.
    """

    anchors: np.ndarray
    lengths: np.ndarray
    log_densities: np.ndarray
    slopes: np.ndarray
    cumulative_masses: np.ndarray


@native
def _log_prior(x: float) -> float:
    return _LOG_PRIOR_CONSTANT + 1.5 * x - np.exp(x) / 2


@native
def _log_ratio(start: Start, j: int, x: float) -> float:
    """log(start/prior) of one coordinate."""
    piece = np.searchsorted(start.anchors[1:], x)
    height = start.log_densities[j, piece] + start.slopes[j, piece] * (x - start.anchors[piece])
    return height - _log_prior(x)


@native
def _draw(start: Start, j: int, streams: np.ndarray, item: int) -> float:
    piece = np.searchsorted(start.cumulative_masses[j, :-1], next_uniform(streams, item))
    slope = start.slopes[j, piece]
    share = next_uniform(streams, item) * np.expm1(slope * start.lengths[piece])
    return start.anchors[piece] + np.log1p(share) / slope


@native
def draw_start(start: Start, x: np.ndarray, streams: np.ndarray) -> None:
    for p in range(len(x)):
        for j in range(x.shape[1]):
            x[p, j] = _draw(start, j, streams, p)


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
def complete(
    squares: Squares, start: Start, x: np.ndarray, u: np.ndarray, streams: np.ndarray
) -> np.ndarray:
    """Fill `u` with a draw of the coefficients given each row of `x`, and return the potentials."""
    count, dimension = x.shape
    potentials, mean = np.zeros(count), np.empty(dimension)
    for p in range(count):
        lower = np.linalg.cholesky(_precision_matrix(squares, x[p]))
        for j in range(dimension):
            rest = squares.products[j]
            for k in range(j):
                rest -= lower[j, k] * mean[k]
            mean[j] = rest / lower[j, j]
            u[p, j] = mean[j] + next_normal(streams, p)
        for j in range(dimension - 1, -1, -1):
            mean[j] = last_mean = mean[j] / lower[j, j]
            u[p, j] = last_draw = u[p, j] / lower[j, j]
            for k in range(j):
                mean[k] -= lower[j, k] * last_mean
                u[p, k] -= lower[j, k] * last_draw
            potentials[p] += _log_ratio(start, j, x[p, j]) + np.log(lower[j, j])
            potentials[p] += (np.exp(x[p, j]) * last_mean**2 - x[p, j]) / 2
        # From the residuals, since the sum of squares less the fitted one would cancel.
        potentials[p] += ((np.dot(squares.rows, mean) - squares.targets) ** 2).sum() / 2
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
            old, new = x[p, j], _draw(start, j, streams, p)
            change = np.exp(new) - np.exp(old)
            stretch = 1 + change * row[j]
            gains[j] = change / stretch
            growth = _log_ratio(start, j, new) - _log_ratio(start, j, old)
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
