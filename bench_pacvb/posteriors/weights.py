"""A posterior on finitely many predictors."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from .._support.numerics import blocks
from ..core.capabilities import Average
from ..core.problem import Problem
from ..priors.finite import corners
from .base import Posterior
from .divergence import Divergence
from .guards import fitted_array


class Weights(Posterior):
    """A posterior on finitely many predictors. θ is one-hot, so its mean is the weights.

    Parameters
    ----------
    problem
        An aggregation problem.
    log_weights
        One for each predictor, up to a constant.

    Examples
    --------
    >>> problem = bp.problem("aggregation", [[0.1, 0.4], [0.2, 0.9]], None)
    >>> bp.extend.Weights(problem, np.log([3.0, 1.0])).mean
    array([0.75, 0.25])
    """

    def __init__(self, problem: Problem, log_weights: Any) -> None:
        super().__init__(problem)
        self.log_weights = log_softmax(fitted_array("log weights", log_weights))
        self.mean = fitted_array("weights", np.exp(self.log_weights))

    def to_saved(self) -> dict[str, Any]:
        return {"log_weights": self.log_weights}

    def random_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return corners(rng.choice(len(self.mean), count, p=self.mean), len(self.mean))

    def _identifying_arrays(self) -> list[np.ndarray]:
        return [self.log_weights]

    def kl_from_prior(self) -> Divergence:
        kl = self.mean @ (self.log_weights - self.problem.prior.log_weights)
        return Divergence(float(kl), "exact")

    def divergence_at(self, theta: np.ndarray) -> Divergence:
        log_ratios = self.log_weights - self.problem.prior.log_weights
        return Divergence(max(0.0, float(log_ratios[theta.argmax()])), "exact")

    def _summary(self, level: float) -> pd.DataFrame:
        """Each coordinate is 1 with the chance of its weight, and otherwise 0."""
        weights, tail = self.mean, (1 - level) / 2
        ends = (weights > 1 - tail).astype(float), (weights > tail).astype(float)
        return self._coefficients.table(weights, np.sqrt(weights * (1 - weights)), *ends)

    def mean_risk(self, problem: Problem, *, certified: bool) -> Average:
        """A risk is linear in θ."""
        return Average(float((problem.certified_risk if certified else problem.risk)(self.mean)))

    def mean_of(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        weights = self.mean
        count, indices = len(weights), np.arange(len(weights))
        parts = blocks(count, count)
        return np.sum(
            [weights[part] @ function(corners(indices[part], count)) for part in parts], 0
        )

    def _averaged(self, inputs: np.ndarray, of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return of(inputs) @ self.mean
