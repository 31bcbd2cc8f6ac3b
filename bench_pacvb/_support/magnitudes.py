"""The orders of magnitude in a table: of its rows, and of its columns and their combinations."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.lapack import dgeqp3

# Rows within 2 to this power of unit size are left as they are.
_ORDINARY_EXPONENT = 30
# A descent from the prior finds columns this many times smaller than the largest, and at ten times
# that it does not.
_VISIBLE_RATIO = 30.0
# What is left of a column that the others determine, by rounding alone.
_DEPENDENT = 1e-14


def row_exponents(rows: np.ndarray) -> np.ndarray:
    """For each very small or very large row the power of two of its size, and for others 0."""
    _, exponents = np.frexp(np.maximum(rows.max(axis=1), -rows.min(axis=1)))
    return np.where(np.abs(exponents) > _ORDINARY_EXPONENT, exponents, 0)


def near_unit_size(rows: np.ndarray) -> np.ndarray:
    """Rows whose margins have the same signs and can be squared. The same array, if these can."""
    exponents = row_exponents(rows)
    return np.ldexp(rows, -exponents[:, None]) if exponents.any() else rows


def swamped_sizes(rows: np.ndarray) -> Iterator[tuple[float, float]]:
    """The sizes of the columns that far larger ones swamp, from the largest down.

    What an offset or a near copy leaves of a column counts too. With each size come the nats of KL
    that it takes to narrow an isotropic prior until nothing is larger.
    """
    factor, order, *_ = dgeqp3(rows)
    rests = np.abs(factor.diagonal()) / len(rows) ** 0.5
    columns = np.abs(rows).max(axis=0)
    rests = rests[rests > _DEPENDENT * columns[order[: len(rests)] - 1]]
    sizes = np.sort(np.concatenate([rests, columns[columns > 0]]))
    visible = rests.max(initial=0.0)
    while smaller := np.searchsorted(sizes, visible / _VISIBLE_RATIO):
        visible = sizes[smaller - 1]
        yield float(visible), float((np.log(rests[rests > visible]) - np.log(visible)).sum())
