"""Dependent uniform levels, for a start whose marginals are already right."""

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

# Keeps each axis' variance above about a half, so that weights have a finite variance even where
# the target's coordinates are independent.
_STRONGEST_COUPLING = 0.5


class NormalCopula:
    """Its normal scores have the correlations of the precision matrix I − `couplings`."""

    def __init__(self, couplings: np.ndarray) -> None:
        strengths, axes = np.linalg.eigh(couplings)
        covariance = axes / (1 - strengths.clip(-_STRONGEST_COUPLING, _STRONGEST_COUPLING)) @ axes.T
        factor = np.linalg.cholesky(covariance)
        self._factor = factor / np.linalg.norm(factor, axis=1, keepdims=True)

    def draw(self, count: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Rows of levels, and the log density of each row."""
        noise = rng.standard_normal((count, len(self._factor)))
        scores = noise @ self._factor.T
        log_densities = (np.vecdot(scores, scores) - np.vecdot(noise, noise)) / 2
        return ndtr(scores), log_densities - np.log(self._factor.diagonal()).sum()
