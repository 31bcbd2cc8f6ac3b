"""A bound. It follows from the kl bound, since kl(r‖R) ≥ (R − r)²/2R for R ≥ r."""

import math


def bernstein(risk: float, kl: float, n: int, eps: float) -> float:
    """Falls as 1/n where the empirical risk is zero."""
    complexity = (kl + math.log(2 * math.sqrt(n) / eps)) / n
    return risk + math.sqrt(2 * risk * complexity) + 2 * complexity
