"""Count errors at many points on a sphere at once, at the speed of a float32 product.

A batch is one fixed set of unit vectors, turned by a uniformly random rotation, so each of its
points is uniform on the sphere while the batch needs few random numbers. A vector and its opposite
share their products. All have one radius, which tells exactly which rows can change sign.
"""

from typing import NamedTuple

import numpy as np

from bench_pacvb.extend import native, next_normal, next_uniform

# The products of so many rows are counted while they are still in the cache.
_TILE_ROWS = 64


class Integrand(NamedTuple):
    """At w, it is by_errors[errors]·((1 + ‖centre‖²) / (1 + ‖centre + scales·w‖²))^(d/2).

    There d is one more than the length of w, and the errors are the negative offsets + rows·w.
    """

    #: Of unit length, in order of the size of their offsets.
    rows: np.ndarray
    offsets: np.ndarray
    #: For each row, and for none: the negative offsets from there on.
    errors_beyond: np.ndarray
    by_errors: np.ndarray
    centre: np.ndarray
    scales: np.ndarray


@native
def _fill_rotation(rotation: np.ndarray, streams: np.ndarray, item: int) -> None:
    """Uniform among orthogonal matrices, by Gram-Schmidt on normal rows."""
    size = len(rotation)
    for i in range(size):
        for j in range(size):
            rotation[i, j] = next_normal(streams, item)
        for earlier in range(i):
            overlap = 0.0
            for j in range(size):
                overlap += rotation[i, j] * rotation[earlier, j]
            for j in range(size):
                rotation[i, j] -= overlap * rotation[earlier, j]
        square = 0.0
        for j in range(size):
            square += rotation[i, j] ** 2
        for j in range(size):
            rotation[i, j] /= np.sqrt(square)


@native
def _count_errors(
    errors: np.ndarray, products: np.ndarray, integrand: Integrand, points: np.ndarray, rows: int
) -> None:
    """At each column of `points`, and at its opposite, where only so many rows can change."""
    errors[:] = integrand.errors_beyond[rows]
    for top in range(0, rows, _TILE_ROWS):
        height = min(_TILE_ROWS, rows - top)
        np.dot(integrand.rows[top : top + height], points, products[:height])
        for row in range(height):
            offset = integrand.offsets[top + row]
            for point in range(points.shape[1]):
                errors[0, point] += products[row, point] < -offset
                errors[1, point] += products[row, point] > offset


@native
def _fill_values(
    values: np.ndarray, integrand: Integrand, points: np.ndarray, errors: np.ndarray
) -> None:
    size, count = points.shape
    at_centre = 1 + (integrand.centre**2).sum()
    roots = np.zeros((2, count))
    for j in range(size):
        centre, scale = integrand.centre[j], integrand.scales[j]
        for point in range(count):
            roots[0, point] += (centre + scale * points[j, point]) ** 2
            roots[1, point] += (centre - scale * points[j, point]) ** 2
    flat_roots, flat_errors = roots.reshape(2 * count), errors.reshape(2 * count)
    for point in range(2 * count):
        flat_roots[point] = np.sqrt(at_centre / (1 + flat_roots[point]))
    for point in range(2 * count):
        values[point] = integrand.by_errors[np.uint32(flat_errors[point])]
    for _ in range(size + 1):
        for point in range(2 * count):
            values[point] *= flat_roots[point]


@native
def batches(
    integrand: Integrand,
    vectors: np.ndarray,
    radii: np.ndarray,
    rows_in_reach: np.ndarray,
    streams: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each radius: the integrand's mean over a batch of the columns of `vectors`, one of its
    points drawn in proportion to the integrand, and that point's errors.
    """
    size, count = vectors.shape
    means, chosen = np.empty(len(radii)), np.empty((len(radii), size))
    chosen_errors = np.empty(len(radii), np.int64)
    rotation, points = np.empty((size, size)), np.empty((size, count), np.float32)
    products, errors = np.empty((_TILE_ROWS, count), np.float32), np.empty((2, count), np.int32)
    stretched, values = np.empty((size, size), np.float32), np.empty(2 * count)
    for batch in range(len(radii)):
        _fill_rotation(rotation, streams, batch)
        for i in range(size):
            for j in range(size):
                stretched[i, j] = radii[batch] * rotation[i, j]
        np.dot(stretched, vectors, points)
        _count_errors(errors, products, integrand, points, rows_in_reach[batch])
        _fill_values(values, integrand, points, errors)
        total = values.sum()
        left, index = next_uniform(streams, batch) * total, 0
        while index < 2 * count - 1 and left >= values[index]:
            left, index = left - values[index], index + 1
        side, point = divmod(index, count)
        means[batch], chosen_errors[batch] = total / (2 * count), errors[side, point]
        for j in range(size):
            chosen[batch, j] = (1 - 2 * side) * points[j, point]
    return means, chosen, chosen_errors
