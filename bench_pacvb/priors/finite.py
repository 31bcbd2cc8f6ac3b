"""A prior on finitely many predictors. Each is a corner of the simplex: θ is one-hot."""

from typing import Any

import numpy as np

from .._support import checks
from .._support.numerics import Seed, random_stream
from .base import Prior


def corners(indices: np.ndarray, dimension: int) -> np.ndarray:
    return (indices[:, None] == np.arange(dimension)).astype(np.float64)


class FinitePrior(Prior):
    """Uniform, or in proportion to `weights`."""

    def __init__(self, dimension: int, weights: Any = None) -> None:
        self.dimension = checks.whole_number("dimension", dimension)
        given = np.ones(dimension) if weights is None else weights
        given = checks.finite_array("prior_weights", given, ndim=1)
        checks.same_length(prior_weights=len(given), predictors=dimension)
        checks.refuse_where(given <= 0, "prior_weights has values that are not positive")
        self.log_weights = np.log(given) - np.log(given.sum())

    def sample(self, count: int, seed: Seed = 0) -> np.ndarray:
        rng = random_stream(seed, "finite prior")
        return corners(
            rng.choice(self.dimension, count, p=np.exp(self.log_weights)), self.dimension
        )
