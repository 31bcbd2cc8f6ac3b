"""Bounds on the true mean of a loss in [0, 1], from its empirical mean, the KL, N and ε."""

import math
from collections.abc import Callable

from scipy.special import rel_entr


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
    return kl_inverse(risk, _complexity(kl, n, eps))


def mcallester(risk: float, kl: float, n: int, eps: float) -> float:
    return risk + math.sqrt(_complexity(kl, n, eps) / 2)


def catoni(risk: float, kl: float, n: int, eps: float, t: float) -> float:
    return math.expm1(-(t * risk + kl - math.log(eps)) / n) / math.expm1(-t / n)


def hoeffding(risk: float, kl: float, n: int, eps: float, t: float) -> float:
    return risk + t / (2 * n) + (kl - math.log(eps)) / t


def temperature_grid(n: int) -> list[float]:
    """From 8N down to about √N, by factors of 1.5. It depends on nothing but N."""
    steps = math.ceil(math.log(8 * math.sqrt(n), 1.5))
    return [8 * n / 1.5**step for step in range(steps + 1)]


UNTEMPERED: dict[str, Callable[[float, float, int, float], float]] = {
    "kl": seeger,
    "mcallester": mcallester,
}
#: These have a temperature t, which must not depend on the data.
TEMPERED: dict[str, Callable[[float, float, int, float, float], float]] = {
    "catoni": catoni,
    "hoeffding": hoeffding,
}
BOUNDS = ("kl", "catoni", "mcallester", "hoeffding")
