"""Compiled loops for the zero-one and hinge losses of normal margins.

Φ and φ are polynomials here, because a call to the C library would keep the loops from vectorising.
Both are right to about 10⁻¹³ of their value, far into the tail.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfcx, factorial

from .._support.native import native
from .._support.numerics import Array

# Beyond, the density counts as zero: it is below 10⁻¹⁹⁵, and its products turn subnormal and slow.
_LARGEST_Z = 30.0
_PIVOT = 4.0
# Rows that pass through the closed form together, and are still in the cache for the gradient.
_BLOCK_ROWS = 64
# A margin left over from the last whole vector costs as much as that vector.
_LANES = 8
# Below this share of q₊ + q₋, a pair's variance q₊ + q₋ − 2·cross has lost too many digits.
_CANCELLATION = 1e-7


def _scaled_mills_ratio(t: Array) -> Array:
    """(z + pivot)·Φ(−z)/φ(z), which is nearly flat in t = (z − pivot)/(z + pivot)."""
    z = _PIVOT * (1 + t) / (1 - t)
    return (z + _PIVOT) * math.sqrt(math.pi / 2) * erfcx(z / math.sqrt(2))


# Highest power first. Odd and even powers are summed apart, which halves Horner's chain of waits.
_MILLS = chebyshev.cheb2poly(chebyshev.chebinterpolate(_scaled_mills_ratio, 19))[::-1].copy()
_TAYLOR = 1 / (factorial(np.arange(11, -1, -1)) * math.sqrt(2 * math.pi))


@native
def fill_losses(
    is_hinge: bool, means: np.ndarray, variances: np.ndarray, ties: np.ndarray, out: np.ndarray
) -> None:
    """The rows of `out` get each margin's mean loss, and its slopes in the mean and the variance.

    `ties` has the zero-one loss of a margin that is certain to be zero.
    """
    values, by_means, by_variances = out[0], out[1], out[2]
    for i in range(len(means)):
        is_certain = variances[i] <= 0
        deviation = 0.0 if is_certain else math.sqrt(variances[i])
        inverse = 0.0 if is_certain else 1 / deviation
        shortfall = (1.0 if is_hinge else 0.0) - means[i]
        z = shortfall * inverse
        is_settled = is_certain | (abs(z) > _LARGEST_Z)
        distance = 0.0 if is_settled else abs(z)

        exponent = -0.5 * distance * distance
        doublings = np.floor(exponent * math.log2(math.e) + 0.5)
        rest, odd, even = exponent - doublings * math.log(2), _TAYLOR[0], _TAYLOR[1]
        for k in range(2, len(_TAYLOR), 2):
            odd, even = odd * rest**2 + _TAYLOR[k], even * rest**2 + _TAYLOR[k + 1]
        doubled = np.int64((np.int64(doublings) + 1023) << 52).view(np.float64)
        density = 0.0 if is_settled else (odd * rest + even) * doubled

        shrink = 1 / (distance + _PIVOT)
        t, odd, even = (distance - _PIVOT) * shrink, _MILLS[0], _MILLS[1]
        for k in range(2, len(_MILLS), 2):
            odd, even = odd * t**2 + _MILLS[k], even * t**2 + _MILLS[k + 1]
        tail = density * (odd * t + even) * shrink
        chance = 1 - tail if shortfall > 0 else tail

        slope, tie = density * inverse, ties[i]
        if is_hinge:
            value, by_mean, by_variance = shortfall * chance + deviation * density, -chance, slope
        else:
            value = tie if is_certain & (shortfall == 0) else chance
            by_mean, by_variance = -slope, 0.0 if is_settled else -slope * z * inverse
        values[i], by_means[i], by_variances[i] = value, by_mean, by_variance / 2


@native
def _weigh(losses: np.ndarray, shares: np.ndarray) -> None:
    for part in range(len(losses)):
        for i in range(len(shares)):
            losses[part, i] *= shares[i]


@native
def diagonal_sums(
    is_hinge: bool,
    rows: np.ndarray,
    ties: np.ndarray,
    weight: float,
    shares: np.ndarray | None,
    mean: np.ndarray,
    deviations: np.ndarray,
    by_mean: np.ndarray,
    by_white_variances: np.ndarray,
) -> float:
    """`weight` times the rows' total loss under a diagonal normal. The two gradients start at 0.

    Any `shares` multiply the rows' losses too.
    """
    count, dimension = rows.shape
    means, variances = np.empty(_BLOCK_ROWS), np.empty(_BLOCK_ROWS)
    losses, total = np.empty((3, _BLOCK_ROWS)), 0.0
    for start in range(0, count, _BLOCK_ROWS):
        size = min(_BLOCK_ROWS, count - start)
        block = rows[start : start + size]
        # Two rows at a time share their loads. An odd last row stands in for its missing partner.
        for i in range(0, size, 2):
            k = min(i + 1, size - 1)
            mean_i = mean_k = variance_i = variance_k = 0.0
            for j in range(dimension):
                mean_i += block[i, j] * mean[j]
                mean_k += block[k, j] * mean[j]
                variance_i += (block[i, j] * deviations[j]) ** 2
                variance_k += (block[k, j] * deviations[j]) ** 2
            means[i], variances[i], means[k], variances[k] = mean_i, variance_i, mean_k, variance_k
        fill_losses(is_hinge, means[:size], variances, ties[start : start + size], losses)
        if shares is not None:
            _weigh(losses, shares[start : start + size])
        subtotal = 0.0
        for i in range(0, size, 2):
            k, weight_k = (i + 1, weight) if i + 1 < size else (i, 0.0)
            subtotal += weight * losses[0, i] + weight_k * losses[0, k]
            slope_i, slope_k = weight * losses[1, i], weight_k * losses[1, k]
            bend_i, bend_k = weight * losses[2, i], weight_k * losses[2, k]
            for j in range(dimension):
                a, b = block[i, j], block[k, j]
                by_mean[j] += slope_i * a + slope_k * b
                by_white_variances[j] += bend_i * a * a + bend_k * b * b
        total += subtotal
    for j in range(dimension):
        by_white_variances[j] *= deviations[j] ** 2
    return total


@native
def full_sums(
    is_hinge: bool,
    rows: np.ndarray,
    ties: np.ndarray,
    weight: float,
    shares: np.ndarray | None,
    mean: np.ndarray,
    white: np.ndarray,
    by_mean: np.ndarray,
) -> tuple[float, int, np.ndarray]:
    """As `diagonal_sums`, from the whitened rows, which it overwrites.

    The gradient in the white covariance is then AᵀA − BᵀB, for the rows A of `white` before the
    index returned and the rows B returned.
    """
    count, dimension = rows.shape
    means, variances, losses = np.empty(count), np.empty(count), np.empty((3, count))
    for i in range(count):
        margin = variance = 0.0
        for j in range(dimension):
            margin += rows[i, j] * mean[j]
            variance += white[i, j] ** 2
        means[i], variances[i] = margin, variance
    fill_losses(is_hinge, means, variances, ties, losses)
    if shares is not None:
        _weigh(losses, shares)
    total, rising, falling, concave = 0.0, 0, 0, np.empty(white.shape)
    for i in range(count):
        total += losses[0, i]
        slope, bend = weight * losses[1, i], weight * losses[2, i]
        scale = math.sqrt(abs(bend))
        # Scaled apart and then moved, since a loop whose two rows may be one is not vectorised.
        for j in range(dimension):
            by_mean[j] += slope * rows[i, j]
            concave[falling, j] = scale * white[i, j]
        if bend > 0:
            for j in range(dimension):
                white[rising, j] = concave[falling, j]
        rising, falling = rising + (bend > 0), falling + (bend < 0)
    return weight * total, rising, concave[:falling]


@native
def pair_sums(
    is_hinge: bool,
    first: int,
    cross: np.ndarray,
    scores: np.ndarray,
    slopes: np.ndarray,
    least_variance: float,
) -> tuple[float, int]:
    """The total loss of a block of pairs, and how many it leaves out as they nearly coincide.

    `scores` has each row's mean and variance, with the negatives last. `cross` has the covariances
    of the positives from `first` on with the negatives. Each cell is replaced by the slope in its
    pair's variance, or by NaN if it is left out. Each row's share of the slopes in the mean and
    the variance is added to `slopes`.
    """
    width = cross.shape[1]
    lower_means, lower_variances = scores[0, -width:], scores[1, -width:]
    by_lower_means, by_lower_variances = slopes[0, -width:], slopes[1, -width:]
    padded = -(-width // _LANES) * _LANES
    means, variances, ties = np.empty(padded), np.empty(padded), np.empty(padded)
    losses, total, left_out = np.empty((3, padded)), 0.0, 0
    for j in range(padded):
        means[j] = variances[j] = ties[j] = 0.0
    for i in range(len(cross)):
        upper_mean, upper_variance, cells = scores[0, first + i], scores[1, first + i], cross[i]
        for j in range(width):
            spread = upper_variance + lower_variances[j]
            variance = spread - 2 * cells[j]
            is_close = variance <= _CANCELLATION * spread + least_variance
            left_out += is_close
            # A certain margin of 1 has no loss and no slope.
            means[j] = 1.0 if is_close else upper_mean - lower_means[j]
            variances[j] = 0.0 if is_close else variance
        fill_losses(is_hinge, means, variances, ties, losses)
        subtotal = by_mean = by_variance = 0.0
        for j in range(width):
            subtotal += losses[0, j]
            by_mean += losses[1, j]
            by_variance += losses[2, j]
        for j in range(width):
            by_lower_means[j] -= losses[1, j]
            by_lower_variances[j] += losses[2, j]
        for j in range(width):
            cells[j] = np.nan if variances[j] == 0 else losses[2, j]
        total += subtotal
        slopes[0, first + i], slopes[1, first + i] = by_mean, by_variance
    return total, left_out
