"""Gibbs sweeps of a matrix, whose weights have the larger block integrated out.

A block is an array (width, m): `rank` factors of m vectors, then any offsets. Given one block and
the precisions 1/γ, the other's vectors are independent normals. Triangles are stored row after row.
"""

from typing import NamedTuple

import numpy as np

from bench_pacvb.extend import native, next_exponential, next_normal, next_uniform


class Side(NamedTuple):
    """For each of the other block's vectors and each of this block's."""

    #: How often that cell is observed, and the sum of its values.
    counts: np.ndarray
    totals: np.ndarray


class Matrix(NamedTuple):
    small: Side
    large: Side
    rank: int
    #: The sum of the squared values.
    squares: float
    #: Each coordinate's 1/γ, or zero where that is free.
    fixed_precisions: np.ndarray


class Rungs(NamedTuple):
    """Targets: exp(−weight·squared errors/2), and a gamma law for each free precision."""

    weights: np.ndarray
    shapes: np.ndarray
    rates: np.ndarray
    log_normalisers: np.ndarray


@native
def _place(row: int, column: int) -> int:
    return row * (row + 1) // 2 + column


@native
def _dot(x: np.ndarray, i: int, y: np.ndarray, j: int) -> float:
    total = 0.0
    for line in range(x.shape[1]):
        total += x[i, line] * y[j, line]
    return total


@native
def _next_gamma(shape: float, streams: np.ndarray, item: int) -> float:
    """Marsaglia and Tsang (2000), for a shape of at least 1."""
    mode = shape - 1 / 3
    while True:
        normal = next_normal(streams, item)
        cube = (1 + normal / np.sqrt(9 * mode)) ** 3
        rise = mode * (cube - 1 - np.log(cube)) - normal**2 / 2
        if cube > 0 and rise < next_exponential(streams, item):
            return mode * cube


@native
def _sum_errors(
    side: Side, rank: int, other: np.ndarray, work: np.ndarray, sums: np.ndarray
) -> float:
    """The squared errors are Σ (xᵀCx − 2sᵀx) over this block's vectors x, plus the values' squares,
    plus what is returned. `sums` gets the triangles C, and after `_place(len(other) + 1, 0)` the s.
    """
    width, size = other.shape
    lifted = width + (width > rank)  # a one goes before the offset
    ends = _place(lifted, 0), _place(width + 1, 0)
    for a in range(lifted):
        for i in range(size):
            work[ends[1] + a, i] = 1.0 if a == rank else other[min(a, rank), i]
        for b in range(a + 1):
            at = _place(a, b)
            for i in range(size):
                work[at, i] = work[ends[1] + a, i] * work[ends[1] + b, i]
    np.dot(work[: ends[0]], side.counts, sums[: ends[0]])
    np.dot(work[ends[1] : ends[1] + lifted], side.totals, sums[ends[1] : ends[1] + lifted])
    constant = 0.0
    if width > rank:
        for line in range(sums.shape[1]):
            constant += sums[ends[0] - 1, line] - 2 * sums[ends[1] + width, line]
        for a in range(width):
            for line in range(sums.shape[1]):
                sums[ends[1] + a, line] -= sums[_place(width, a), line]
    return constant


@native
def _eliminate(sums: np.ndarray, weight: float, precisions: np.ndarray, out: np.ndarray) -> float:
    """`out` gets the Cholesky factors L of weight·C + precisions, with their diagonals inverted,
    and y = weight·L⁻¹s in the place of s. Returns Σ ‖y‖².
    """
    width, size, total = len(precisions), sums.shape[1], 0.0
    slopes = _place(width + 1, 0)
    for a in range(width + 1):
        row = _place(a, 0) if a < width else slopes
        for b in range(min(a + 1, width)):
            at, pivots, extra = row + b, _place(b, 0), precisions[b] if a == b else 0.0
            for line in range(size):
                out[at, line] = weight * sums[at, line] + extra
            for c in range(b):
                for line in range(size):
                    out[at, line] -= out[row + c, line] * out[pivots + c, line]
            if a == b:
                for line in range(size):
                    out[at, line] = 1 / np.sqrt(out[at, line])
            else:
                for line in range(size):
                    out[at, line] *= out[pivots + b, line]
    for a in range(width):
        total += _dot(out, slopes + a, out, slopes + a)
    return total


@native
def _log_determinant_ratio(new: np.ndarray, old: np.ndarray, width: int) -> float:
    """Of the inverse factors. All terms lie on one side of 1, so an overflow would show."""
    total = 0.0
    for a in range(width):
        at, product = _place(a, a), 1.0
        for line in range(new.shape[1]):
            product *= new[at, line] / old[at, line]
        if 1e-290 < product < 1e290:
            total += np.log(product)
        else:
            total += np.log(new[at] / old[at]).sum()
    return total


@native
def _draw(factors: np.ndarray, block: np.ndarray, streams: np.ndarray, item: int) -> None:
    width, size = block.shape
    for a in range(width - 1, -1, -1):
        for line in range(size):
            block[a, line] = factors[_place(width + 1, a), line] + next_normal(streams, item)
        for b in range(a + 1, width):
            for line in range(size):
                block[a, line] -= factors[_place(b, a), line] * block[b, line]
        for line in range(size):
            block[a, line] *= factors[_place(a, a), line]


@native
def _along_symmetries(
    u: np.ndarray, v: np.ndarray, rank: int, precisions: np.ndarray, streams: np.ndarray, item: int
) -> None:
    """Shears and rescalings that keep every score, which the Gibbs sweep makes only slowly."""
    vectors = u.shape[1] + v.shape[1]
    for a in range(rank):
        for b in range(rank):
            if a == b:
                t = 1.7 / np.sqrt(vectors) * next_normal(streams, item)
                up, down = np.exp(t), np.exp(-t)
                growth = (up**2 - 1) * _dot(u, a, u, a) + (down**2 - 1) * _dot(v, a, v, a)
                rise = precisions[a] * growth / 2 - (u.shape[1] - v.shape[1]) * t
                if rise < next_exponential(streams, item):
                    _rescale(u, v, a, up, down)
                continue
            curvature = precisions[a] * _dot(u, b, u, b) + precisions[b] * _dot(v, a, v, a)
            slope = precisions[b] * _dot(v, a, v, b) - precisions[a] * _dot(u, a, u, b)
            t = slope / curvature + next_normal(streams, item) / np.sqrt(curvature)
            for line in range(u.shape[1]):
                u[a, line] += t * u[b, line]
            for line in range(v.shape[1]):
                v[b, line] -= t * v[a, line]
    if len(u) > rank:
        for a in range(rank + 1):
            _shift(u, v, a, precisions, next_normal(streams, item))
            _shift(v, u, a, precisions, next_normal(streams, item))


@native
def _rescale(u: np.ndarray, v: np.ndarray, a: int, of_u: float, of_v: float) -> None:
    for line in range(u.shape[1]):
        u[a, line] *= of_u
    for line in range(v.shape[1]):
        v[a, line] *= of_v


@native
def _shift(u: np.ndarray, v: np.ndarray, a: int, precisions: np.ndarray, normal: float) -> None:
    """Add one number to coordinate a of all of u, and take the change out of v's offsets."""
    last, curvature, slope = len(u) - 1, precisions[a] * u.shape[1], 0.0
    for line in range(u.shape[1]):
        slope -= precisions[a] * u[a, line]
    for line in range(v.shape[1]):
        gain = v[a, line] if a < last else 1.0
        curvature += precisions[last] * gain**2
        slope += precisions[last] * gain * v[last, line]
    t = slope / curvature + normal / np.sqrt(curvature)
    for line in range(u.shape[1]):
        u[a, line] += t
    for line in range(v.shape[1]):
        v[last, line] -= t * (v[a, line] if a < last else 1.0)


@native
def _errors_in_column(sums: np.ndarray, v: np.ndarray, a: int) -> tuple[float, float]:
    """With column a's part of the scores times c, the squared errors are Qc² − 2Rc + a constant."""
    width, size = v.shape
    square = cross = 0.0
    for line in range(size):
        square += sums[_place(a, a), line] * v[a, line] ** 2
        cross += sums[_place(width + 1, a), line] * v[a, line]
    for b in range(width):
        at = _place(max(a, b), min(a, b))
        for line in range(size * (a != b)):
            cross -= sums[at, line] * v[a, line] * v[b, line]
    return square, cross


@native
def _resize_columns(
    matrix: Matrix,
    rung: tuple[float, float, float],
    sums: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    precisions: np.ndarray,
    streams: np.ndarray,
    item: int,
) -> None:
    """Scale a column together with its γ. Where the data leave it idle, each pins the other."""
    weight, shape, rate = rung
    for a in range(matrix.rank):
        if matrix.fixed_precisions[a]:
            continue
        t = 2 * next_uniform(streams, item) * next_normal(streams, item) / np.sqrt(1 + shape)
        square, cross = _errors_in_column(sums, v, a)
        factor = np.exp(t)
        rise = weight * ((factor**2 - 1) * square / 2 - (factor - 1) * cross)
        rise += shape * t + rate * precisions[a] * (1 / factor - 1)
        if rise < next_exponential(streams, item):
            root = np.sqrt(factor)
            _rescale(u, v, a, root, root)
            for b in range(a + 1, matrix.rank):
                for line in range(v.shape[1]):
                    sums[_place(b, a), line] *= root


@native
def sweep(
    matrix: Matrix, rungs: Rungs, small: np.ndarray, large: np.ndarray, streams: np.ndarray
) -> np.ndarray:
    """Move the particles' blocks in place, by a sweep from each rung to the next.

    Returns the logs of the factors on their weights.
    """
    count, width, _ = small.shape
    rank, rows = matrix.rank, _place(width + 2, 0)
    of_small, of_large = np.empty((2, rows, small.shape[2])), np.empty((3, rows, large.shape[2]))
    small_sums, small_work = of_small[0], of_small[1]
    large_sums, large_work, factors = of_large[0], of_large[1], of_large[2]
    log_factors, precisions = np.zeros(count), matrix.fixed_precisions.copy()
    half = (small.shape[2] + large.shape[2]) / 2
    for p in range(count):
        u, v = small[p], large[p]
        for old in range(len(rungs.weights) - 1):
            new, weights = old + 1, rungs.weights
            for a in range(width):
                if not matrix.fixed_precisions[a]:
                    rate = rungs.rates[old] + (_dot(u, a, u, a) + _dot(v, a, v, a)) / 2
                    precisions[a] = _next_gamma(rungs.shapes[old] + half, streams, p) / rate
                    log_factors[p] += (
                        (rungs.shapes[new] - rungs.shapes[old]) * np.log(precisions[a])
                        - (rungs.rates[new] - rungs.rates[old]) * precisions[a]
                        + (rungs.log_normalisers[new] - rungs.log_normalisers[old])
                    )
            _along_symmetries(u, v, rank, precisions, streams, p)
            _sum_errors(matrix.small, rank, v, large_work, small_sums)
            _eliminate(small_sums, weights[old], precisions, small_work)
            _draw(small_work, u, streams, p)

            constant = matrix.squares + _sum_errors(matrix.large, rank, u, small_work, large_sums)
            gain = _eliminate(large_sums, weights[new], precisions, factors)
            gain -= _eliminate(large_sums, weights[old], precisions, large_work)
            log_factors[p] += (gain - (weights[new] - weights[old]) * constant) / 2
            log_factors[p] += _log_determinant_ratio(factors, large_work, width)
            _draw(factors, v, streams, p)
            rung = weights[new], rungs.shapes[new], rungs.rates[new]
            _resize_columns(matrix, rung, large_sums, u, v, precisions, streams, p)
    return log_factors
