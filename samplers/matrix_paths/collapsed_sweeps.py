"""Gibbs sweeps of a matrix, whose weights have the larger block integrated out.

A block is an array (width, m): `rank` factors of m vectors, then any offsets. Given one block and
the precisions 1/γ, the other's vectors are independent normals. Triangles are stored row after row.
A helper's `streams` are those of one particle, and single numbers come from the first of them.
"""

from typing import NamedTuple

import numpy as np

from bench_pacvb.extend import native, next_exponential, next_normal, next_uniform

from ..margin_paths import branch_free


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
def _next_gamma(shape: float, streams: np.ndarray) -> float:
    """Marsaglia and Tsang (2000), for a shape of at least 1."""
    mode = shape - 1 / 3
    while True:
        normal = next_normal(streams, 0)
        cube = (1 + normal / np.sqrt(9 * mode)) ** 3
        rise = mode * (cube - 1 - np.log(cube)) - normal**2 / 2
        if cube > 0 and rise < next_exponential(streams, 0):
            return mode * cube


@native
def _fill_terms(
    squares: np.ndarray, lifted: np.ndarray, rank: int, block: np.ndarray, particle: int
) -> None:
    """Into this particle's rows: its vectors with a one before any offset, and their triangles."""
    width, size = block.shape
    height = width + (width > rank)
    first, triangle = particle * height, particle * _place(height, 0)
    for a in range(height):
        for i in range(size):
            lifted[first + a, i] = 1.0 if a == rank else block[min(a, rank), i]
        for b in range(a + 1):
            at = triangle + _place(a, b)
            for i in range(size):
                squares[at, i] = lifted[first + a, i] * lifted[first + b, i]


@native
def _sum_errors(
    sums: np.ndarray, squares: np.ndarray, lifted: np.ndarray, rank: int, width: int, particle: int
) -> float:
    """From the other block's terms, summed over the observed cells of each of this block's vectors.

    The squared errors are Σ (xᵀCx − 2sᵀx) over these vectors x, plus the values' squares, plus what
    is returned. `sums` gets the triangles C, and after `_place(width + 1, 0)` the s.
    """
    height, size, slopes = width + (width > rank), sums.shape[1], _place(width + 1, 0)
    first, triangle = particle * height, particle * _place(height, 0)
    for at in range(_place(width, 0)):
        for line in range(size):
            sums[at, line] = squares[triangle + at, line]
    for a in range(width):
        for line in range(size):
            sums[slopes + a, line] = lifted[first + a, line]
    constant = 0.0
    if width > rank:
        for line in range(size):
            constant += squares[triangle + slopes - 1, line] - 2 * lifted[first + width, line]
        for a in range(width):
            for line in range(size):
                sums[slopes + a, line] -= squares[triangle + _place(width, a), line]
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
def _draw(factors: np.ndarray, block: np.ndarray, noise: np.ndarray, first: int) -> None:
    """It takes its standard normals from `noise`, from the `first` on."""
    width, size = block.shape
    for a in range(width - 1, -1, -1):
        mean, at = _place(width + 1, a), first + a * size
        for line in range(size):
            block[a, line] = factors[mean, line] + noise[np.uint64(at + line)]
        for b in range(a + 1, width):
            for line in range(size):
                block[a, line] -= factors[_place(b, a), line] * block[b, line]
        for line in range(size):
            block[a, line] *= factors[_place(a, a), line]


@native
def _along_symmetries(
    u: np.ndarray, v: np.ndarray, rank: int, precisions: np.ndarray, streams: np.ndarray
) -> None:
    """Shears and rescalings that keep every score, which the Gibbs sweep makes only slowly."""
    vectors = u.shape[1] + v.shape[1]
    for a in range(rank):
        for b in range(rank):
            if a == b:
                t = 1.7 / np.sqrt(vectors) * next_normal(streams, 0)
                up, down = np.exp(t), np.exp(-t)
                growth = (up**2 - 1) * _dot(u, a, u, a) + (down**2 - 1) * _dot(v, a, v, a)
                rise = precisions[a] * growth / 2 - (u.shape[1] - v.shape[1]) * t
                if rise < next_exponential(streams, 0):
                    _rescale(u, v, a, up, down)
                continue
            curvature = precisions[a] * _dot(u, b, u, b) + precisions[b] * _dot(v, a, v, a)
            slope = precisions[b] * _dot(v, a, v, b) - precisions[a] * _dot(u, a, u, b)
            t = slope / curvature + next_normal(streams, 0) / np.sqrt(curvature)
            for line in range(u.shape[1]):
                u[a, line] += t * u[b, line]
            for line in range(v.shape[1]):
                v[b, line] -= t * v[a, line]
    if len(u) > rank:
        for a in range(rank + 1):
            _shift(u, v, a, precisions, next_normal(streams, 0))
            _shift(v, u, a, precisions, next_normal(streams, 0))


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
) -> None:
    """Scale a column together with its γ. Where the data leave it idle, each pins the other."""
    weight, shape, rate = rung
    for a in range(matrix.rank):
        if matrix.fixed_precisions[a]:
            continue
        t = 2 * next_uniform(streams, 0) * next_normal(streams, 0) / np.sqrt(1 + shape)
        square, cross = _errors_in_column(sums, v, a)
        factor = np.exp(t)
        rise = weight * ((factor**2 - 1) * square / 2 - (factor - 1) * cross)
        rise += shape * t + rate * precisions[a] * (1 / factor - 1)
        if rise < next_exponential(streams, 0):
            root = np.sqrt(factor)
            _rescale(u, v, a, root, root)
            for b in range(a + 1, matrix.rank):
                for line in range(v.shape[1]):
                    sums[_place(b, a), line] *= root


@native
def _rebalance(
    law: tuple[float, float],
    u: np.ndarray,
    v: np.ndarray,
    a: int,
    precisions: np.ndarray,
    streams: np.ndarray,
) -> None:
    """Draw column a's γ anew at fixed u·√γ and v/√γ, which keeps every score.

    Given u and v, γ can hardly move. The factor f on 1/γ has a density ∝ f^power·exp(−square·f² −
    linear·f) in log f, and is proposed from the gamma law with the same mode and curvature there.
    """
    shape, rate = law
    power, linear = shape + u.shape[1], rate * precisions[a]
    square = precisions[a] * _dot(u, a, u, a) / 2
    mode = 2 * power / (linear + np.sqrt(linear**2 + 8 * square * power))
    curvature = power + 2 * square * mode**2
    factor = mode * _next_gamma(curvature, streams) / curvature
    rise = square * (factor**2 - 1) + (linear - curvature / mode) * (factor - 1)
    if rise + (curvature - power) * np.log(factor) < next_exponential(streams, 0):
        precisions[a] *= factor
        _rescale(u, v, a, np.sqrt(factor), 1 / np.sqrt(factor))


@native
def _draw_precisions(
    matrix: Matrix,
    rungs: Rungs,
    old: int,
    u: np.ndarray,
    v: np.ndarray,
    precisions: np.ndarray,
    streams: np.ndarray,
) -> float:
    """Draw them at the `old` rung, and pass to their law at the next. Returns that log weight."""
    new, half, log_factor = old + 1, (u.shape[1] + v.shape[1]) / 2, 0.0
    for a in range(len(u)):
        precisions[a] = matrix.fixed_precisions[a]
        if not precisions[a]:
            rate = rungs.rates[old] + (_dot(u, a, u, a) + _dot(v, a, v, a)) / 2
            precisions[a] = _next_gamma(rungs.shapes[old] + half, streams) / rate
            log_factor += (
                (rungs.shapes[new] - rungs.shapes[old]) * np.log(precisions[a])
                - (rungs.rates[new] - rungs.rates[old]) * precisions[a]
                + (rungs.log_normalisers[new] - rungs.log_normalisers[old])
            )
            if a < matrix.rank:
                law = rungs.shapes[new], rungs.rates[new]
                _rebalance(law, u, v, a, precisions, streams)
    return log_factor


@native
def sweep(
    matrix: Matrix, rungs: Rungs, small: np.ndarray, large: np.ndarray, streams: np.ndarray
) -> np.ndarray:
    """Move the particles' blocks in place, by a sweep from each rung to the next.

    Each particle has a row of `streams`, with one for each coordinate, so that its normals are
    drawn in vectors. The particles move in step and share their matrix products, since one
    particle's is too small for BLAS. They stay independent.

    Returns the logs of the factors on their weights.
    """
    count, width, few = small.shape
    rank, many, dimension = matrix.rank, large.shape[2], streams.shape[1]
    height, rows = width + (width > rank), _place(width + 2, 0)
    triangles = count * _place(height, 0)
    small_squares, large_squares = np.empty((triangles, few)), np.empty((triangles, many))
    small_lifted, large_lifted = np.empty((count * height, few)), np.empty((count * height, many))
    small_sums, small_factors = np.empty((rows, few)), np.empty((rows, few))
    sums, before, after = np.empty((rows, many)), np.empty((rows, many)), np.empty((rows, many))
    precisions, noise = np.empty((count, width)), np.empty((count, dimension))
    log_factors = np.zeros(count)
    for old in range(len(rungs.weights) - 1):
        new, weights = old + 1, rungs.weights
        for p in range(count):
            u, v, own, of_coordinates = small[p], large[p], precisions[p], streams[p]
            for i in range(dimension):
                noise[p, i] = branch_free.normal(of_coordinates, i)
            log_factors[p] += _draw_precisions(matrix, rungs, old, u, v, own, of_coordinates)
            _along_symmetries(u, v, rank, own, of_coordinates)
            _fill_terms(large_squares, large_lifted, rank, v, p)

        np.dot(large_squares, matrix.small.counts, small_squares)
        np.dot(large_lifted, matrix.small.totals, small_lifted)
        for p in range(count):
            _sum_errors(small_sums, small_squares, small_lifted, rank, width, p)
            _eliminate(small_sums, weights[old], precisions[p], small_factors)
            _draw(small_factors, small[p], noise[p], np.int64(0))
            _fill_terms(small_squares, small_lifted, rank, small[p], p)

        np.dot(small_squares, matrix.large.counts, large_squares)
        np.dot(small_lifted, matrix.large.totals, large_lifted)
        for p in range(count):
            u, v, own = small[p], large[p], precisions[p]
            constant = _sum_errors(sums, large_squares, large_lifted, rank, width, p)
            gain = _eliminate(sums, weights[new], own, after)
            gain -= _eliminate(sums, weights[old], own, before)
            gain -= (weights[new] - weights[old]) * (matrix.squares + constant)
            log_factors[p] += gain / 2 + _log_determinant_ratio(after, before, width)
            _draw(after, v, noise[p], width * few)
            rung = weights[new], rungs.shapes[new], rungs.rates[new]
            _resize_columns(matrix, rung, sums, u, v, own, streams[p])
    return log_factors
