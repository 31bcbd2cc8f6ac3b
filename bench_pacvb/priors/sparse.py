"""The heavy-tailed prior of Dalalyan and Tsybakov (2012), Sparse regression learning by
aggregation and Langevin Monte-Carlo."""

import math
from typing import Any

import numpy as np

from .._support import checks
from .._support.numerics import Array, Seed, random_stream
from ..distributions.normal import KLGradient, Normal
from .base import Prior, register_prior

USUAL_TAU = 0.1
# The trapezoid rule's error falls as exp(−π²/step), to about 10⁻¹² here.
_LOG_STEP = 0.35
_NEGLIGIBLE = 1e-13


@register_prior("sparse")
class SparsePrior(Prior):
    """Π (2τ³/π)(τ² + θ_j²)⁻²: Student's t with 3 degrees of freedom and a variance of τ².

    Parameters
    ----------
    dimension
        The length of θ.
    tau
        The deviation of each coordinate.

    Examples
    --------
    >>> bp.problem("regression", np.eye(2), [1.0, 2.0], prior="sparse", tau=0.5).prior.tau
    0.5
    """

    def __init__(self, dimension: int, tau: float = USUAL_TAU) -> None:
        self.dimension = checks.whole_number("dimension", dimension)
        self.tau = checks.scale("tau", tau)
        self.log_constant = dimension * math.log(2 / (math.pi * self.tau))

    def with_variance(self, variance: float, mean: Any = None) -> "SparsePrior":
        if mean is not None:
            raise ValueError("The sparse prior is centred.")
        return SparsePrior(self.dimension, variance**0.5)

    def log_density(self, theta: Array) -> Array:
        xp = theta.__array_namespace__()
        return self.log_constant - 2 * xp.log1p((theta / self.tau) ** 2).sum(axis=-1)

    def sample(self, count: int, seed: Seed = 0) -> np.ndarray:
        draws = random_stream(seed, "sparse prior").standard_t(3, size=(count, self.dimension))
        return draws * self.tau / math.sqrt(3)

    def as_normal(self) -> Normal:
        return Normal(np.zeros(self.dimension), np.full(self.dimension, self.tau))

    def kl_of(self, other: Normal) -> float:
        return self.kl_gradient(other).value

    def kl_gradient(self, other: Normal) -> KLGradient:
        """log(1 + u²) = ∫ (1 − exp(−s·u²))·exp(−s) ds/s, where a normal u has a closed form."""
        mean, variance = other.mean / self.tau, other.variances / self.tau**2
        lowest = math.log(_NEGLIGIBLE / (1 + (mean**2 + variance).max()))
        s = np.exp(np.arange(4.0, lowest, -_LOG_STEP))[:, None]
        weights = 2 * _LOG_STEP * np.exp(-s[:, 0])
        rate = s / (1 + 2 * s * variance)
        exponent = -rate * mean**2 - np.log1p(2 * s * variance) / 2
        slope = rate * np.exp(exponent)
        entropy = other.log_det_factor + self.dimension * math.log(2 * math.pi * math.e) / 2
        return KLGradient(
            float(-(weights @ np.expm1(exponent)).sum() - self.log_constant - entropy),
            2 * mean * (weights @ slope) / self.tau,
            weights @ (slope * (1 - 2 * rate * mean**2)) / self.tau**2,
        )
