"""A Gaussian posterior."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular
from scipy.sparse import issparse
from scipy.special import ndtr

from .._support.magnitudes import near_unit_size
from .._support.numerics import blocks
from ..core.capabilities import Average, AveragesNormals
from ..core.problem import Problem
from ..distributions.normal import KnowsKL, Normal
from ..distributions.sparse_scores import score_variances
from ..losses.clipped import clipped_mean
from .base import Posterior
from .divergence import ROUNDING_ADVICE, ROUNDING_UNIT, Divergence, withheld
from .guards import fitted_array

# A margin's variance must not underflow, on a row near unit size.
_LEAST_DEVIATION = 1e-130
# Of the narrowest deviation. Rounding then moves a mean risk by less than this.
_COARSEST_ROUNDING = 1e-4
# A prediction passes each draw through the model, so a large network makes do with fewer.
_STAND_IN_CELLS, _FEWEST_STAND_IN_DRAWS = 2_000_000, 100


class Gaussian(Posterior):
    """The posterior N(mean, covariance), with closed forms wherever the problem has them.

    Parameters
    ----------
    problem, alarms, diagnostics
        As for `bp.extend.Posterior`.
    mean
        Of shape (d,).
    covariance
        A matrix, its diagonal, or one variance for all.

    Examples
    --------
    >>> problem = bp.problem("classification", [[-1.0], [1.0]], ["no", "yes"])
    >>> posterior = bp.Gaussian(problem, [2.0], 1.0)
    >>> posterior.kl, posterior.kl_status
    (2.0, 'exact')
    """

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
        if not problem.is_linear_in_theta:
            affordable = max(_STAND_IN_CELLS // len(mean), _FEWEST_STAND_IN_DRAWS)
            self._stand_in_draws = min(self._stand_in_draws, affordable)

    @classmethod
    def from_normal(cls, problem: Problem, normal: Normal, **extras: Any) -> Self:
        """Keeps the root, since squaring an ill-conditioned one loses its small directions."""
        posterior = cls(problem, normal.mean, 1.0, **extras)
        factor = fitted_array("covariance", normal.covariance_factor)
        if factor.ndim == 2 and np.triu(factor, 1).any():  # the KL would have a wrong determinant
            raise ValueError(
                "The normal's covariance_factor must be lower triangular. For any other root of a "
                "covariance, use Normal.from_root."
            )
        posterior._normal = Normal(posterior.mean, factor)
        return posterior

    def to_saved(self) -> dict[str, Any]:
        return {"mean": self.mean, "root": self._normal.covariance_factor}

    @classmethod
    def from_saved(cls, problem: Problem, **saved: Any) -> Self:
        return cls.from_normal(problem, Normal(saved["mean"], saved["root"]))

    @property
    def mean(self) -> np.ndarray:
        return self._normal.mean

    @property
    def covariance(self) -> np.ndarray:
        return self._normal.covariance

    def as_normal(self) -> Normal:
        return self._normal

    def random_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self._normal.sample(count, rng)

    def log_density(self, theta: np.ndarray) -> np.ndarray:
        return self._normal.log_density(theta)

    def kl_from_prior(self) -> Divergence:
        if (reason := why_unresolved(self._normal)) is not None:
            return withheld(f"{reason} ({ROUNDING_ADVICE})")
        if isinstance(self.problem.prior, KnowsKL):
            return Divergence(self.problem.prior.kl_of(self._normal), "exact")
        return super().kl_from_prior()

    def _summary(self, level: float) -> pd.DataFrame:
        return self._coefficients.of_normal(self._normal, level)

    def mean_risk(self, problem: Problem, *, certified: bool) -> Average:
        if problem.offers(AveragesNormals):
            exact = problem.capability(AveragesNormals)
            if (average := exact.gaussian_risk(self._normal, certified=certified)) is not None:
                return average
        return super().mean_risk(problem, certified=certified)

    def positive_share(self, X: Any) -> np.ndarray:
        if self._has_many_classes or not self.problem.is_linear_in_theta:
            return super().positive_share(X)
        inputs = near_unit_size(self.problem.linear_design(self._inputs(X)))
        scores, deviation = inputs @ self.mean, self._score_deviations(inputs)
        certain = deviation == 0
        return np.where(certain, scores >= 0, ndtr(scores / np.where(certain, 1, deviation)))

    def mean_clipped_score(self, X: Any, low: float, high: float) -> np.ndarray:
        if not self.problem.is_linear_in_theta:
            return super().mean_clipped_score(X, low, high)
        variances = self._score_deviations(self.problem.linear_design(self._inputs(X))) ** 2
        return clipped_mean(self.decision_function(X), variances, low, high)

    def _score_deviations(self, inputs: Any) -> np.ndarray:
        if issparse(inputs):
            return np.sqrt(score_variances(self._normal, inputs))
        parts = (self._normal.whitened_rows(inputs[block]) for block in blocks(*inputs.shape))
        return np.concatenate([np.linalg.norm(part, axis=1) for part in parts])


def why_unresolved(normal: Normal) -> str | None:
    """Why a closed form on this normal says nothing of its draws in float64, if so."""
    factor = normal.covariance_factor
    pivots = factor if normal.is_diagonal else factor.diagonal()
    if pivots.min() < _LEAST_DEVIATION:
        return f"a deviation of {pivots.min():.0e} underflows when it is squared"
    steps = ROUNDING_UNIT * (np.abs(normal.mean) + np.sqrt(normal.variances))
    in_deviations = (
        steps / pivots
        if normal.is_diagonal
        else solve_triangular(factor, np.diag(steps), lower=True)
    )
    if np.abs(in_deviations).max() > _COARSEST_ROUNDING:
        return "the Gaussian is so narrow that rounding blurs it"
    return None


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
