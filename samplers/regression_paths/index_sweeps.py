"""One sweep over a single-index model: Metropolis moves of the direction, then an exact link.

The target is N(θ; mean, deviation²·I)·exp(−lam·risk), and θ is the direction's coordinates u, then
the link's. A move changes one or two of u and updates the cached indices, so costs O(n), not O(np).
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bench_pacvb.extend import native

# The largest coordinates of u. They carry most of the direction, so get moves of their own.
_LEADERS = 4
_LEADERS_MOVES = 8
# A move that changes ‖powers‖₁ by more than this factor would drown in the cache's rounding. Its
# reverse is refused as well, so the target stays invariant.
_LARGEST_CHANGE = 1e4
# The cache is computed afresh once ‖powers‖₁ has drifted by this factor.
_LARGEST_DRIFT = 1e2


class Target(NamedTuple):
    """The fields of an `IndexTable`, then the prior and the tempered λ."""

    columns: np.ndarray
    targets: np.ndarray
    shares: np.ndarray
    sparsity: int
    #: A tuple, whose length is known when compiling, so that the loop over rows vectorises.
    gains: tuple[float, ...]
    mean: np.ndarray
    deviation: float
    lam: float


class _Cache(NamedTuple):
    """One particle. Its indices are sums/norm."""

    u: np.ndarray
    coefficients: np.ndarray
    #: sign(u)·|u/unit|^sparsity
    powers: np.ndarray
    #: powers @ columns
    sums: np.ndarray
    #: At the places below.
    numbers: np.ndarray


_UNIT, _NORM, _RISK = range(3)


def sweep(target: Target, theta: np.ndarray, rng: Generator) -> tuple[np.ndarray, float, int]:
    """Moves θ in place. Gives each risk, the acceptance, and the moves tried on each particle."""
    swaps = len(target.columns) // 2 + _LEADERS
    moves = len(target.columns) + swaps + _LEADERS_MOVES
    risks, accepted = _sweep(target, theta, swaps, rng)
    return risks, accepted / (moves * len(theta)), moves


@native
def _sweep(target: Target, theta: np.ndarray, swaps: int, rng: Generator) -> tuple[np.ndarray, int]:
    (columns, rows), size = target.columns.shape, len(target.gains)
    risks, accepted, basis = np.empty(len(theta)), 0, np.empty((size, rows))
    for particle in range(len(theta)):
        u, link = theta[particle, :columns], theta[particle, columns:]
        cache = _Cache(u, np.empty(size), np.empty(columns), np.empty(rows), np.empty(3))
        _rescale(target, u, rng)
        _set_link(target, cache, link)
        _refresh(target, cache)
        accepted += _move_direction(target, cache, swaps, rng)
        _draw_link(target, cache, link, basis, rng)
        _set_link(target, cache, link)
        risks[particle] = _risk(target, cache, 0, 0.0, 0, 0.0, cache.numbers[_NORM])
    return risks, accepted


@native
def _set_link(target: Target, cache: _Cache, link: np.ndarray) -> None:
    for term in range(len(target.gains)):
        cache.coefficients[term] = target.gains[term] * link[term]


@native
def _power(target: Target, ratio: float) -> float:
    return ratio * abs(ratio) ** (target.sparsity - 1)


@native
def _refresh(target: Target, cache: _Cache) -> None:
    unit, norm = 0.0, 0.0
    for value in cache.u:
        unit = max(unit, abs(value))
    cache.sums.fill(0.0)
    for column in range(len(cache.u)):
        power = cache.powers[column] = _power(target, cache.u[column] / unit)
        norm += abs(power)
        for row in range(len(cache.sums)):
            cache.sums[row] += power * target.columns[column, row]
    cache.numbers[_UNIT], cache.numbers[_NORM] = unit, norm
    cache.numbers[_RISK] = _risk(target, cache, 0, 0.0, 0, 0.0, norm)


@native
def _angle(index: float) -> tuple[float, float]:
    """The cosine and the sine of 2·arctan(index/2)."""
    inverse = 4 / (4 + index * index)
    return 2 * inverse - 1, index * inverse


@native
def _risk(
    target: Target, cache: _Cache, j: int, by_j: float, k: int, by_k: float, norm: float
) -> float:
    """With the powers j and k changed by so much, and `norm` their new norm."""
    coefficients, total = cache.coefficients, 0.0
    first, second = target.columns[j], target.columns[k]
    for row in range(len(cache.sums)):
        index = (cache.sums[row] + by_j * first[row] + by_k * second[row]) / norm
        (cos, sin), real, imaginary = _angle(index), 0.0, 0.0
        for term in range(len(target.gains) - 2, 0, -2):
            real, imaginary = real + coefficients[term], imaginary - coefficients[term + 1]
            real, imaginary = real * cos - imaginary * sin, real * sin + imaginary * cos
        score = coefficients[0] + coefficients[1] * index + real
        total += target.shares[row] * (score - target.targets[row]) ** 2
    return total


@native
def _prior_rise(target: Target, column: int, old: float, new: float) -> float:
    """In minus the log density."""
    return (new - old) * (new + old - 2 * target.mean[column]) / (2 * target.deviation**2)


@native
def _rescale(target: Target, u: np.ndarray, rng: Generator) -> None:
    """The risk ignores u's length. So this frees the leaders, whose ratios the data hold fast."""
    log_factor = 1.5 * rng.standard_normal() / np.sqrt(len(u))
    factor, rise = np.exp(log_factor), -len(u) * log_factor
    for column in range(len(u)):
        rise += _prior_rise(target, column, u[column], factor * u[column])
    if rise < rng.standard_exponential():
        for column in range(len(u)):
            u[column] *= factor


@native
def _try(
    target: Target, cache: _Cache, j: int, at_j: float, k: int, at_k: float, allowance: float
) -> bool:
    """Set u[j] and u[k], unless lam·risk rises by `allowance`. If j is k, it gets `at_j`."""
    unit, norm, powers = cache.numbers[_UNIT], cache.numbers[_NORM], cache.powers
    power_j = _power(target, at_j / unit)
    power_k = powers[k] if j == k else _power(target, at_k / unit)
    new_norm = norm + abs(power_j) - abs(powers[j]) + abs(power_k) - abs(powers[k])
    if not norm / _LARGEST_CHANGE < new_norm < norm * _LARGEST_CHANGE:
        return False
    by_j, by_k = power_j - powers[j], power_k - powers[k]
    risk = _risk(target, cache, j, by_j, k, by_k, new_norm)
    if not target.lam * (risk - cache.numbers[_RISK]) < allowance:
        return False
    cache.u[k], powers[k] = at_k, power_k
    cache.u[j], powers[j] = at_j, power_j
    cache.numbers[_NORM], cache.numbers[_RISK] = new_norm, risk
    for row in range(len(cache.sums)):
        cache.sums[row] += by_j * target.columns[j, row] + by_k * target.columns[k, row]
    return True


@native
def _step_size(target: Target, uniform: float) -> float:
    """Log-uniform, from the prior's deviation down to what a leader's posterior may be."""
    smallest = 1 / (target.sparsity * np.sqrt(1 + target.lam * target.deviation**2))
    return target.deviation * smallest**uniform


@native
def _move_direction(target: Target, cache: _Cache, swaps: int, rng: Generator) -> int:
    """Each column moves; then the leaders trade places with others, and move. Counts successes.

    No move of the leaders changes which values lead, so choosing among those is reversible.
    All moves share one loop, since each call of `_try` is compiled anew.
    """
    u, leaders = cache.u, np.zeros(min(_LEADERS, len(cache.u)), np.int64)
    accepted, rest = 0, 0.0
    for move in range(-len(u), swaps + _LEADERS_MOVES):
        if move == 0:
            rest = _find_leaders(u, leaders)
        is_swap = 0 <= move < swaps
        rank = int(rng.random() ** (2 if is_swap else 1) * len(leaders))
        j = k = len(u) + move if move < 0 else leaders[rank]
        allowance, normal = rng.standard_exponential(), rng.standard_normal()
        if is_swap:
            k, sign = int(rng.random() * len(u)), 1.0 if normal > 0 else -1.0
            at_j, at_k = sign * u[k], sign * u[j]
            allowance -= _prior_rise(target, j, u[j], at_j)
            allowance -= 0.0 if j == k else _prior_rise(target, k, u[k], at_k)
        elif move < 0 and rng.random() < 0.5:
            at_j = at_k = target.mean[j] + target.deviation * normal
        else:
            at_j = at_k = u[j] + _step_size(target, rng.random()) * normal
            allowance -= _prior_rise(target, j, u[j], at_j)
        if move >= swaps and abs(at_j) <= rest:
            continue
        if _try(target, cache, j, at_j, k, at_k, allowance):
            accepted += 1
            if is_swap:
                for other in range(len(leaders)):
                    leaders[other] = j if leaders[other] == k else leaders[other]
                leaders[rank] = k
            if not 1 / _LARGEST_DRIFT < cache.numbers[_NORM] < _LARGEST_DRIFT * len(u):
                _refresh(target, cache)
    return accepted


@native
def _find_leaders(u: np.ndarray, leaders: np.ndarray) -> float:
    """Fill in the places of the largest |u|, in falling order. Gives the largest of the rest."""
    ceiling = np.inf
    for rank in range(len(leaders) + 1):
        place, size = 0, 0.0
        for column in range(len(u)):
            if size < abs(u[column]) < ceiling:
                place, size = column, abs(u[column])
        ceiling = size
        if rank < len(leaders):
            leaders[rank] = place
    return ceiling


@native
def _draw_link(
    target: Target, cache: _Cache, link: np.ndarray, basis: np.ndarray, rng: Generator
) -> None:
    """From its normal law given the direction. `basis` is room to work in."""
    size, rows = basis.shape
    for row in range(rows):
        index = cache.sums[row] / cache.numbers[_NORM]
        basis[0, row], basis[1, row] = 1.0, index
        (cos, sin), real, imaginary = _angle(index), 1.0, 0.0
        for term in range(2, len(target.gains), 2):
            real, imaginary = real * cos - imaginary * sin, real * sin + imaginary * cos
            basis[term, row], basis[term + 1, row] = real, imaginary

    # With the precision L·Lᵀ and the linear term b, the draw is L⁻ᵀ(L⁻¹b + noise).
    lower, draw, by_prior = np.zeros((size, size)), np.empty(size), target.deviation**-2
    for a in range(size):
        weight = 2 * target.lam * target.gains[a]
        linear = by_prior * target.mean[len(cache.u) + a]
        linear += weight * _inner(target.shares, basis[a], target.targets)
        for b in range(a + 1):
            cell = weight * target.gains[b] * _inner(target.shares, basis[a], basis[b])
            for c in range(b):
                cell -= lower[a, c] * lower[b, c]
            lower[a, b] = np.sqrt(cell + by_prior) if a == b else cell / lower[b, b]
        for b in range(a):
            linear -= lower[a, b] * draw[b]
        draw[a] = linear / lower[a, a]
    for a in range(size - 1, -1, -1):
        value = draw[a] + rng.standard_normal()
        for b in range(a + 1, size):
            value -= lower[b, a] * link[b]
        link[a] = value / lower[a, a]


@native
def _inner(weights: np.ndarray, left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for row in range(len(weights)):
        total += weights[row] * left[row] * right[row]
    return total
