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
from .base import Divergence, Posterior, fitted_array


class Weights(Posterior):
    """For a problem with a `FinitePrior`. The mean of θ is the vector of weights."""

    def __init__(self, problem: Problem, log_weights: Any) -> None:
        super().__init__(problem, (), None)
        self.log_weights = log_softmax(fitted_array("log weights", log_weights))

    @property
    def mean(self) -> np.ndarray:
        return np.exp(self.log_weights)

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        weights = self.mean
        return corners(rng.choice(len(weights), count, p=weights), len(weights))

    def _divergence(self) -> Divergence:
        kl = self.mean @ (self.log_weights - self.problem.prior.log_weights)
        return Divergence(max(0.0, float(kl)), "exact")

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
