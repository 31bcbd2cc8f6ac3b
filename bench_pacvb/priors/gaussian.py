"""The isotropic Gaussian prior."""

from functools import cached_property
from typing import Any

import numpy as np

from .._support import checks
from ..distributions.normal import KLGradient, Normal
from .base import Prior, register_prior


@register_prior("gaussian")
class GaussianPrior(Normal, Prior):
    """The prior N(mean, variance·I).

    Parameters
    ----------
    dimension
        The length of θ.
    mean
        A number, or a vector of that length.
    variance
        Of each coordinate.

    Examples
    --------
    >>> bp.GaussianPrior(3, variance=4.0).sample(10, seed=0).shape
    (10, 3)
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if (cls.sample, cls.log_density) != (Normal.sample, Normal.log_density):
            raise TypeError(
                f"Backends take a GaussianPrior to be normal, so {cls.__name__} cannot change its "
                "sample or log_density. Subclass bench_pacvb.extend.Prior instead."
            )

    def __init__(self, dimension: int, mean: Any = 0.0, variance: float = 1.0) -> None:
        dimension = checks.whole_number("dimension", dimension)
        self.variance = checks.scale("prior_variance", variance, power=2)
        if np.ndim(mean) == 0:
            mean = np.full(dimension, checks.finite_number("prior_mean", mean))
        mean = checks.finite_array("prior_mean", mean, ndim=1)
        checks.same_length(prior_mean=len(mean), θ=dimension)
        super().__init__(mean, np.full(dimension, np.sqrt(self.variance)))

    def with_variance(self, variance: float, mean: Any = None) -> "GaussianPrior":
        return GaussianPrior(self.dimension, self.mean if mean is None else mean, variance)

    def kl_of(self, other: Normal) -> float:
        """KL(other ‖ this prior)."""
        return self.kl_gradient(other).value

    def kl_gradient(self, other: Normal) -> KLGradient:
        shift, cells = other.mean - self.mean, other.covariance_factor.ravel()
        spread = float(cells.dot(cells) + shift.dot(shift))
        log_ratio = self.log_det_factor - other.log_det_factor
        kl = (spread / self.variance - shift.size) / 2 + log_ratio
        return KLGradient(kl, shift / self.variance, self._by_variances)

    @cached_property
    def _by_variances(self) -> np.ndarray:
        return np.full(self.dimension, 0.5 / self.variance)

    def as_normal(self) -> Normal:
        return self
