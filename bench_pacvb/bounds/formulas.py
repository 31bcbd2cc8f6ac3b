"""Bounds on the true mean of a loss, from its empirical mean, the KL, N and ε.

The loss lies in [0, 1], except for `hinge`.
"""

import math

from scipy.special import betainccinv, rel_entr


def binary_kl(p: float, q: float) -> float:
    if q >= 1:
        return 0.0 if p >= 1 else math.inf
    # log1p keeps the digits that matter when q is close to p.
    rest = (1 - p) * math.log1p((q - p) / (1 - q)) if p < 1 else 0.0
    return float(rel_entr(p, q)) + rest


def kl_inverse(p: float, budget: float) -> float:
    """The largest q with kl(p‖q) ≤ budget, rounded upward."""
    low, high = p, 1.0
    while high - low > 1e-13:
        middle = (low + high) / 2
        if binary_kl(p, middle) <= budget:
            low = middle
        else:
            high = middle
    return min(1.0, high + 1e-13)


def _complexity(kl: float, n: int, eps: float) -> float:
    return (kl + math.log(2 * math.sqrt(n)) - math.log(eps)) / n


def seeger(risk: float, kl: float, n: int, eps: float) -> float:
    """The inverse of the binary kl, after Seeger and Maurer."""
    return kl_inverse(risk, _complexity(kl, n, eps))


def mcallester(risk: float, kl: float, n: int, eps: float) -> float:
    """The square-root relaxation of the kl bound."""
    return risk + math.sqrt(_complexity(kl, n, eps) / 2)


def catoni(risk: float, kl: float, n: int, eps: float, t: float) -> float:
    return math.expm1(-(t * risk + kl - math.log(eps)) / n) / math.expm1(-t / n)


def hoeffding(risk: float, kl: float, n: int, eps: float, t: float) -> float:
    return risk + t / (2 * n) + (kl - math.log(eps)) / t


def temperature_grid(n: int) -> list[float]:
    """From 8N down to about √N, by factors of 1.5. It depends on nothing but N."""
    steps = math.ceil(math.log(8 * math.sqrt(n), 1.5))
    return [8 * n / 1.5**step for step in range(steps + 1)]


def best_temperature(risk: float, nats: float, n: int) -> float:
    """The t at which Catoni's bound is lowest, for a risk in (0, 1) and KL + log 1/ε = `nats`.

    There it equals the inverse kl, with no log 2√N. It is at most 8N, as on the grid.
    """
    limit = kl_inverse(risk, nats / n)
    odds_ratio = limit * (1 - risk) / (risk * (1 - limit)) if limit < 1 else math.inf
    return n * min(8.0, math.log(odds_ratio))


def hinge(risk: float, kl: float, n: int, eps: float, t: float, spread: float) -> float:
    """For the unbounded hinge loss. `spread` is v·c², and t must be below `hottest_hinge`."""
    moment = t**2 / n - math.log1p(-2 * spread * t**2 / n) / 2
    return risk + (moment + kl - math.log(eps)) / t


def hottest_hinge(n: int, spread: float) -> float:
    return math.sqrt(n / (2 * spread))


def hinge_temperature_grid(n: int, spread: float) -> list[float]:
    """Down from the limit, to about where t²/N stops mattering. It does not depend on the data."""
    limit, low = hottest_hinge(n, spread), math.sqrt(n)
    top = min(0.9 * limit, n)
    steps = max(0, math.ceil(math.log(top / low, 1.5)))
    return [min(0.99 * limit, 1.1 * top), *(top / 1.5**step for step in range(steps + 1))]


def binomial_tail(errors: int, n: int, eps: float) -> float:
    """The largest error rate at which so few errors in n trials have probability eps."""
    return 1.0 if errors >= n else float(betainccinv(errors + 1, n - errors, eps))


def chernoff(risk: float, n: int, eps: float) -> float:
    """An upper confidence limit from the mean of n independent terms in [0, 1]."""
    return kl_inverse(risk, -math.log(eps) / n)
