"""The orders of magnitude in a table: of its rows, and of its columns and their combinations."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.lapack import dgeqp3
from scipy.sparse import issparse

from .sparse_tables import Rows, for_each_entry, with_entries

# Rows within 2 to this power of unit size are left as they are.
_ORDINARY_EXPONENT = 30
# A descent from the prior finds columns this many times smaller than the largest, and at ten times
# that it does not.
_VISIBLE_RATIO = 30.0
# What is left of a column that the others determine, by rounding alone.
_DEPENDENT = 1e-14


def row_exponents(rows: Rows) -> np.ndarray:
    """For each very small or very large row the power of two of its size, and for others 0."""
    largest = rows.max(axis=1), -rows.min(axis=1)
    _, exponents = np.frexp(np.maximum(*(_plain(each) for each in largest)))
    return np.where(np.abs(exponents) > _ORDINARY_EXPONENT, exponents, 0)


def _plain(vector: Rows) -> np.ndarray:
    return vector.toarray().ravel() if issparse(vector) else vector


def over_powers_of_two(rows: Rows, exponents: np.ndarray) -> Rows:
    if issparse(rows):
        return with_entries(rows, np.ldexp(rows.data, -for_each_entry(rows, exponents)))
    return np.ldexp(rows, -exponents[:, None])


def near_unit_size(rows: Rows) -> Rows:
    """Rows whose margins have the same signs and can be squared. The same array, if these can."""
    exponents = row_exponents(rows)
    return over_powers_of_two(rows, exponents) if exponents.any() else rows


def swamped_sizes(rows: Rows) -> Iterator[tuple[float, float]]:
    """The sizes of the columns that far larger ones swamp, from the largest down.

    In a dense table, what an offset or a near copy leaves of a column counts too. With each size
    come the nats of KL that it takes to narrow an isotropic prior until nothing is larger.
    """
    columns = _plain(abs(rows).max(axis=0))
    if issparse(rows):
        rests = columns[columns > 0]
    else:
        factor, order, *_ = dgeqp3(rows)
        rests = np.abs(factor.diagonal()) / len(rows) ** 0.5
        rests = rests[rests > _DEPENDENT * columns[order[: len(rests)] - 1]]
    sizes = np.sort(np.concatenate([rests, columns[columns > 0]]))
    visible = rests.max(initial=0.0)
    while smaller := np.searchsorted(sizes, visible / _VISIBLE_RATIO):
        visible = sizes[smaller - 1]
        yield float(visible), float((np.log(rests[rests > visible]) - np.log(visible)).sum())
