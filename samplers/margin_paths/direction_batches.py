"""Compiled loops over batches of points w, each of which stands for the pair w and −w.

`points` has the shape (batches, size, pairs), and values have the shape (batches, 2, pairs).
"""

from typing import NamedTuple

import numpy as np

from bench_pacvb.extend import native

#: So many rows and columns are multiplied in one pass over the points, all in registers. On so few
#: columns, that is faster than BLAS.
TILE = (4, 3)


class Signs(NamedTuple):
    """The errors at w are the negative offsets + rows·w. `rows` is padded to whole tiles."""

    #: Of unit length, in order of the size of their offsets.
    rows: np.ndarray
    offsets: np.ndarray
    #: For each row, and for none: the negative offsets from there on.
    errors_beyond: np.ndarray
    #: The value of each number of errors.
    by_errors: np.ndarray


@native
def _add_tile(
    products: np.ndarray, rows: np.ndarray, top: int, left: int, points: np.ndarray
) -> None:
    a0, a1, a2 = rows[top, left], rows[top, left + 1], rows[top, left + 2]
    b0, b1, b2 = rows[top + 1, left], rows[top + 1, left + 1], rows[top + 1, left + 2]
    c0, c1, c2 = rows[top + 2, left], rows[top + 2, left + 1], rows[top + 2, left + 2]
    d0, d1, d2 = rows[top + 3, left], rows[top + 3, left + 1], rows[top + 3, left + 2]
    # Columns of padding are zero, so they may meet any coordinate.
    second, third = min(left + 1, len(points) - 1), min(left + 2, len(points) - 1)
    for pair in range(points.shape[1]):
        x, y, z = points[left, pair], points[second, pair], points[third, pair]
        products[0, pair] += a0 * x + a1 * y + a2 * z
        products[1, pair] += b0 * x + b1 * y + b2 * z
        products[2, pair] += c0 * x + c1 * y + c2 * z
        products[3, pair] += d0 * x + d1 * y + d2 * z


@native
def _count_and_clear(
    errors: np.ndarray, products: np.ndarray, offsets: np.ndarray, top: int
) -> None:
    a, b, c, d = offsets[top], offsets[top + 1], offsets[top + 2], offsets[top + 3]
    for pair in range(products.shape[1]):
        w, x, y, z = products[0, pair], products[1, pair], products[2, pair], products[3, pair]
        errors[0, pair] += (w < -a) + (x < -b) + (y < -c) + (z < -d)
        errors[1, pair] += (w > a) + (x > b) + (y > c) + (z > d)
        products[0, pair] = products[1, pair] = products[2, pair] = products[3, pair] = 0


@native
def fill_by_errors(
    values: np.ndarray,
    signs: Signs,
    points: np.ndarray,
    rows_in_reach: np.ndarray,
    products: np.ndarray,
    errors: np.ndarray,
) -> None:
    """In each batch only so many rows can change sign. The last two are to work in."""
    for row in range(len(products)):
        for pair in range(products.shape[1]):
            products[row, pair] = 0
    for batch in range(len(points)):
        own, top = points[batch], 0
        for pair in range(own.shape[1]):
            errors[0, pair] = errors[1, pair] = 0
        while top < rows_in_reach[batch]:
            for left in range(0, len(own), TILE[1]):
                _add_tile(products, signs.rows, top, left, own)
            _count_and_clear(errors, products, signs.offsets, top)
            top += TILE[0]
        beyond = signs.errors_beyond[top]
        for side in range(2):
            for pair in range(own.shape[1]):
                values[batch, side, pair] = signs.by_errors[np.uint32(errors[side, pair] + beyond)]


@native
def _fill_densities(
    densities: np.ndarray, centre: np.ndarray, scales: np.ndarray, points: np.ndarray
) -> None:
    """Row 0 gets ((1 + ‖centre‖²) / (1 + ‖centre + scales·w‖²))^(d/2), for w of d − 1 entries."""
    size, count = points.shape
    at_centre = 1.0
    for place in range(2 * count):
        densities[0, place] = densities[1, place] = 1.0
    for j in range(size):
        middle, scale = centre[j], scales[j]
        at_centre += middle * middle
        for pair in range(count):
            ahead, behind = middle + scale * points[j, pair], middle - scale * points[j, pair]
            densities[1, pair] += ahead * ahead
            densities[1, np.uint64(count + pair)] += behind * behind
    for place in range(2 * count):
        densities[1, place] = np.sqrt(at_centre / densities[1, place])
    power = size + 1
    while power:  # by repeated squaring
        for place in range(2 * count):
            densities[0, place] *= densities[1, place] if power & 1 else 1.0
            densities[1, place] *= densities[1, place]
        power >>= 1


@native
def pick(
    means: np.ndarray,
    picked: np.ndarray,
    values: np.ndarray,
    centre: np.ndarray,
    scales: np.ndarray,
    points: np.ndarray,
    uniforms: np.ndarray,
    work: np.ndarray,
) -> None:
    """Weigh each batch's `values`, flattened, by the prior's density on the ellipse's plane.

    `means` gets their mean, and `picked` the place of one that is drawn in proportion to them.
    """
    count = values.shape[1]
    for batch in range(len(points)):
        _fill_densities(work, centre, scales, points[batch])
        total = 0.0
        for place in range(count):
            work[0, place] *= values[batch, place]
            total += work[0, place]
        left, place = uniforms[batch] * total, 0
        while place < count - 1 and left >= work[0, place]:
            left, place = left - work[0, place], place + 1
        means[batch], picked[batch] = total / count, place
