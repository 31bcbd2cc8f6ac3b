"""A Gaussian posterior."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from .._support.magnitudes import near_unit_size
from .._support.numerics import blocks, full_precision, random_stream
from ..core.capabilities import Average, Continuous, GaussianClosedForm
from ..core.problem import Problem
from ..distributions.normal import KnowsKL, Normal
from .base import Divergence, Posterior, fitted_array, risks_of
from .rounding import divergence_from_density, why_unresolved, withheld

_FRESH_DRAWS = 10_000


class Gaussian(Posterior):
    """N(mean, covariance). `covariance` is a matrix, its diagonal, or one variance for all."""

    def __init__(
        self,
        problem: Problem,
        mean: Any,
        covariance: Any,
        *,
        alarms: Iterable[str] = (),
        diagnostics: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(problem, alarms, diagnostics)
        mean = fitted_array("mean", mean)
        if mean.shape != (problem.dimension,):
            raise ValueError(f"mean must have shape ({problem.dimension},), not {mean.shape}.")
        self._normal = Normal(mean, _root(fitted_array("covariance", covariance), len(mean)))

    @classmethod
    def from_normal(cls, problem: Problem, normal: Normal, **extras: Any) -> Self:
        """Keeps the root, since squaring an ill-conditioned one loses its small directions."""
        posterior = cls(problem, normal.mean, 1.0, **extras)
        posterior._normal = Normal(
            posterior.mean, fitted_array("covariance", normal.covariance_factor)
        )
        return posterior

    @property
    def mean(self) -> np.ndarray:
        return self._normal.mean

    @property
    def covariance(self) -> np.ndarray:
        return self._normal.covariance

    def as_normal(self) -> Normal:
        return self._normal

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self._normal.sample(count, rng)

    def _fresh_draws(self) -> np.ndarray:
        return self._draw(_FRESH_DRAWS, random_stream(0, "fresh draws"))

    def _divergence(self) -> Divergence:
        if (reason := why_unresolved(self._normal)) is not None:
            return withheld(reason, "no KL")
        if isinstance(self.problem.prior, KnowsKL):
            return Divergence(max(0.0, self.problem.prior.kl_of(self._normal)), "exact")
        if not isinstance(self.problem, Continuous):
            return Divergence(None, "unknown", why_unknown="the prior has no density")
        theta = self._fresh_draws()
        with full_precision():
            log_ratio = self._normal.log_density(theta) - np.asarray(self.problem.log_prior(theta))
        if not np.isfinite(log_ratio).all():
            return Divergence(None, "unknown", why_unknown="it has mass where the prior has none")
        return Divergence(max(0.0, float(log_ratio.mean())), "estimated")

    def divergence_at(self, theta: np.ndarray) -> Divergence:
        if self.kl is None:
            return self.divergence
        return divergence_from_density(self.problem, theta, self._normal.log_density(theta))

    def _summary(self, level: float) -> pd.DataFrame:
        return self._coefficients.of_normal(self._normal, level)

    def mean_risk(self, problem: Problem, *, certified: bool) -> Average:
        if isinstance(problem, GaussianClosedForm):
            return problem.gaussian_risk(self._normal, certified=certified)
        risks = risks_of(problem, self._fresh_draws(), certified=certified)
        return Average(float(risks.mean()), _FRESH_DRAWS)

    def positive_share(self, X: Any) -> np.ndarray:
        if not self.problem.has_linear_scores:
            return super().positive_share(X)
        inputs = near_unit_size(self._inputs(X))
        scores = inputs @ self.mean
        deviation = np.empty(len(inputs))
        for block in blocks(*inputs.shape):
            deviation[block] = np.linalg.norm(self._normal.whitened_rows(inputs[block]), axis=1)
        certain = deviation == 0
        return np.where(certain, scores >= 0, ndtr(scores / np.where(certain, 1, deviation)))


def _root(covariance: np.ndarray, dimension: int) -> np.ndarray:
    if covariance.shape in {(), (dimension,)}:
        if (covariance <= 0).any():
            raise ValueError("covariance must hold positive variances, or the KL is infinite.")
        return np.sqrt(np.broadcast_to(covariance, dimension))
    if covariance.shape != (dimension, dimension):
        raise ValueError(
            f"covariance must be a number, {dimension} variances or a {dimension} × {dimension} "
            f"matrix, but its shape is {covariance.shape}."
        )
    scale = np.sqrt(np.abs(np.diag(covariance)))
    if (np.abs(covariance - covariance.T) > 1e-5 * np.outer(scale, scale)).any():
        raise ValueError("covariance is not symmetric. Is it a Cholesky factor?")
    try:
        return np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        raise ValueError("covariance is not positive definite, so the KL is infinite.") from None
