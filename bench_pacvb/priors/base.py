"""The contract of a prior."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._support.numerics import Array, Seed
from ..core.parts import Part, Parts
from ..core.registry import T


class Prior(Part):
    """A distribution of θ that was fixed before the data were seen.

    A subclass has a `dimension`, and defines `sample` and `log_density`. Chosen by name, it gets
    the problem's dimension as the keyword `dimension`. Gaussian VB also needs `KnowsKL`.

    Examples
    --------
    >>> class Logistic(bp.extend.Prior):
    ...     def __init__(self, dimension):
    ...         self.dimension = dimension
    ...
    ...     def sample(self, count, seed=0):
    ...         return np.random.default_rng(seed).logistic(size=(count, self.dimension))
    ...
    ...     def log_density(self, theta):
    ...         import jax
    ...
    ...         return jax.scipy.stats.logistic.logpdf(theta).sum(axis=-1)
    >>> bp.problem("regression", np.eye(2), [0.0, 1.0], prior=Logistic(2)).prior.sample(5).shape
    (5, 2)
    """

    def sample(self, count: int, seed: Seed = 0) -> np.ndarray:
        """Independent draws, of shape (count, d). `seed` is an int or a NumPy generator."""
        raise self._missing("sample(count, seed)", "every backend needs")

    def log_density(self, theta: Array) -> Array:
        """In JAX, the normalised log density of each θ in an array of shape (..., d)."""
        raise self._missing("log_density(theta)", "every backend on ℝᵈ needs")

    def with_variance(self, variance: float, mean: Any = None) -> "Prior":
        """The same kind of prior at another scale. A `mean` of None leaves its centre."""
        raise self._missing("with_variance(variance, mean)", "any choice of its variance needs")


PRIORS = Parts("prior", "bench_pacvb.priors", Prior)


def register_prior(name: str) -> Callable[[T], T]:
    """Name a subclass of `Prior`, for `prior=` and suite files.

    Parameters
    ----------
    name
        What users will call it. A package gives it in the entry points `bench_pacvb.priors`.

    Returns
    -------
    callable
        A decorator of the class.

    Examples
    --------
    >>> @bp.register_prior("wide")
    ... class Wide(bp.GaussianPrior):
    ...     def __init__(self, dimension):
    ...         super().__init__(dimension, variance=100.0)
    >>> bp.problem("regression", np.eye(2), [0.0, 1.0], prior="wide").prior.variance
    100.0
    """
    return PRIORS.decorator(name)
