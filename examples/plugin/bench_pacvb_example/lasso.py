"""A prior: independent Laplace coordinates, as in the Bayesian lasso."""

from dataclasses import dataclass

import numpy as np
from jax.scipy.stats import laplace

from bench_pacvb.extend import Array, Prior


@dataclass(frozen=True)
class Lasso(Prior):
    dimension: int
    scale: float = 1.0

    def sample(self, count: int, seed: int | np.random.Generator = 0) -> np.ndarray:
        return np.random.default_rng(seed).laplace(0, self.scale, (count, self.dimension))

    def log_density(self, theta: Array) -> Array:
        return laplace.logpdf(theta, scale=self.scale).sum(axis=-1)
