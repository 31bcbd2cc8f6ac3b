"""The variances of the scores of sparse rows under a normal θ, and gradients through them."""

import numpy as np
from scipy import sparse

from .._support.native import native
from .._support.numerics import blocks
from .low_rank import AnyNormal, LowRankNormal, no_products


def score_variances(normal: AnyNormal, rows: sparse.csr_array) -> np.ndarray:
    if isinstance(normal, LowRankNormal):
        shared = rows @ normal.directions
        return _row_squares(*_parts(rows, normal.deviations)) + np.vecdot(shared, shared)
    if normal.is_diagonal:
        return _row_squares(*_parts(rows, normal.covariance_factor))
    white = (rows[block] @ normal.covariance_factor for block in blocks(*rows.shape))
    return np.concatenate([np.vecdot(part, part) for part in white])


def weighted_squares(normal: AnyNormal, rows: sparse.csr_array, weights: np.ndarray) -> np.ndarray:
    """`weighted_products` of the whitened rows with themselves, each times its weight."""
    if isinstance(normal, LowRankNormal):
        own = _column_squares(*_parts(rows, normal.deviations), weights)
        between = rows.T @ (weights[:, None] * (rows @ normal.directions))
        return np.column_stack([own, normal.deviations[:, None] * between])
    if normal.is_diagonal:
        return _column_squares(*_parts(rows, normal.covariance_factor), weights)
    total = no_products(normal)
    for block in blocks(*rows.shape):
        white = rows[block] @ normal.covariance_factor
        total += white.T @ (weights[block, None] * white)
    return total


def _parts(rows: sparse.csr_array, deviations: np.ndarray) -> tuple[np.ndarray, ...]:
    """Unsigned indices spare a test of their sign. Numba would compile again for read-only ones."""
    unsigned = (each.view(f"u{each.itemsize}") for each in (rows.indptr, rows.indices))
    return *unsigned, rows.data, deviations.copy()


@native
def _row_squares(
    starts: np.ndarray, columns: np.ndarray, entries: np.ndarray, deviations: np.ndarray
) -> np.ndarray:
    totals = np.empty(len(starts) - 1)
    for row in range(len(totals)):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += (entries[k] * deviations[columns[k]]) ** 2
        totals[row] = total
    return totals


@native
def _column_squares(
    starts: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
    deviations: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    totals = np.zeros(len(deviations))
    for row in range(len(weights)):
        for k in range(starts[row], starts[row + 1]):
            totals[columns[k]] += weights[row] * entries[k] * entries[k]
    for column in range(len(totals)):
        totals[column] *= deviations[column] ** 2
    return totals
