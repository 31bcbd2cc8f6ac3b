"""Weighted particles, as every SMC sampler here keeps them."""

from typing import NamedTuple

import numpy as np

from bench_pacvb.extend import Diverged


class Population:
    """Particles with their potentials. It begins with equal weights, and log Z = 0."""

    def __init__(self, theta: np.ndarray, potentials: np.ndarray) -> None:
        if not np.isfinite(potentials).all():
            raise Diverged(
                "At some of SMC's starting points the risk is not finite, or the prior has no mass."
            )
        self.theta, self.potentials = theta, potentials
        #: Normalised, so that their exponentials add up to one.
        self.log_weights = np.full(len(theta), -np.log(len(theta)))
        self.log_z, self.resamplings = 0.0, 0
        #: Which of the starting particles each one descends from.
        self.ancestors = np.arange(len(theta))
        self._variance_of_past_epochs = 0.0

    def place(self, theta: np.ndarray, potentials: np.ndarray) -> None:
        if not np.isfinite(potentials).all():
            raise Diverged("SMC's particles left the finite numbers.")
        self.theta, self.potentials = theta, potentials

    @property
    def ess_share(self) -> float:
        return float(1 / np.exp(2 * self.log_weights).sum() / len(self.log_weights))

    @property
    def ancestor_ess(self) -> float:
        return ancestor_ess(self.ancestors, np.exp(self.log_weights))

    @property
    def relative_variance(self) -> float:
        """Of Ẑ, by the larger of two estimates that each tend to be low.

        A sum over the epochs between resamplings takes them to be independent. The genealogy does
        not, but says no more once a single ancestor is left.
        """
        by_genealogy = 1 / self.ancestor_ess - 1 / len(self.log_weights)
        return max(self._variance_of_past_epochs + self._variance_of_epoch, by_genealogy, 0.0)

    @property
    def _variance_of_epoch(self) -> float:
        return (1 / self.ess_share - 1) / len(self.log_weights)

    def reweight(self, log_factors: np.ndarray) -> None:
        log_weights = self.log_weights + log_factors
        # SciPy's logsumexp costs a hundred microseconds a call, as much as a small stage.
        top = log_weights.max()
        log_mean = float(top + np.log(np.exp(log_weights - top).sum()))
        self.log_weights, self.log_z = log_weights - log_mean, self.log_z + log_mean

    def resample(self, rng: np.random.Generator) -> np.ndarray:
        """Gives the chosen. Each particle's expected number of copies is count × weight."""
        self._variance_of_past_epochs += self._variance_of_epoch
        count = len(self.log_weights)
        cumulative = np.cumsum(np.exp(self.log_weights))
        points = (rng.random() + np.arange(count)) / count * cumulative[-1]
        chosen = np.minimum(np.searchsorted(cumulative, points, side="right"), count - 1)
        self.theta, self.potentials = self.theta[chosen], self.potentials[chosen]
        self.ancestors = self.ancestors[chosen]
        self.log_weights = np.full(count, -np.log(count))
        self.resamplings += 1
        return chosen


class Draws(NamedTuple):
    """A run with no ladder. Ẑ is the mean of the weights, which are not normalised."""

    theta: np.ndarray
    log_weights: np.ndarray
    #: An estimate of the variance of log Ẑ.
    variance: float

    def population(self) -> Population:
        population = Population(self.theta, np.zeros(len(self.theta)))
        population.reweight(self.log_weights)
        return population


def ancestor_ess(ancestors: np.ndarray, weights: np.ndarray) -> float:
    """The effective number of starting particles that the final weight descends from.

    Its inverse is about the relative variance of Ẑ (Chan and Lai 2013).
    """
    families = np.bincount(ancestors, weights / weights.sum())
    return float(1 / (families @ families))
