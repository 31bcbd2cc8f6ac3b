"""Annealed SMC in two runs: a pilot that adapts, then a frozen run whose Ẑ is unbiased.

Del Moral, Doucet and Jasra (2006), Sequential Monte Carlo samplers, JRSS B 68. The pilot picks
temperatures by the conditional ESS of Zhou, Johansen and Aston (2016), JCGS 25.
"""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq

from bench_pacvb.extend import tracked

from .population import Population

#: The share of effective particles below which the frozen run resamples.
RESAMPLE_BELOW = 0.5
#: Between the pilot's knots, log weights have about this standard deviation.
KNOT_SPACING = 0.5
_MOST_KNOTS = 5000
_HIGHEST_CORRELATION = 0.98


class Path(ABC):
    """Targets ∝ start·exp(−β·potential), from a normalised start to π·exp(−λr) at β = 1.

    A `kernel` holds the tuned settings of the path's Markov moves.
    """

    @abstractmethod
    def start(self, count: int, rng: Generator) -> Population:
        """Independent draws from the start."""

    @abstractmethod
    def finish(self, theta: np.ndarray, rng: Generator) -> Population:
        """Exact draws of the posterior, as exact draws of this path's own target at β = 1."""

    @abstractmethod
    def move(self, population: Population, beta: float, kernel: Any, rng: Generator) -> float:
        """Apply a kernel that leaves the target at β exactly invariant. Gives its acceptance."""

    @abstractmethod
    def tune(self, population: Population, beta: float, rng: Generator) -> Any:
        """Mix the pilot's particles at β, and return the kernel that suits it."""

    def anneal(
        self, population: Population, last: float, beta: float, kernel: Any, rng: Generator
    ) -> float:
        """One stage of the frozen run, from the `last` β to the next. Gives its acceptance.

        Nothing here may adapt to the particles, or Ẑ becomes biased. Resampling on a threshold is
        the one exception that keeps it unbiased.
        """
        population.reweight((last - beta) * population.potentials)
        if population.ess_share < RESAMPLE_BELOW:
            population.resample(rng)
        return self.move(population, beta, kernel, rng)

    def anneal_back(
        self, population: Population, last: float, beta: float, kernel: Any, rng: Generator
    ) -> None:
        """One stage down the ladder, with no resampling."""
        population.reweight((last - beta) * population.potentials)
        if beta > 0:
            self.move(population, beta, kernel, rng)


class Knot(NamedTuple):
    """A temperature that the pilot visited, and the potential's autocorrelation time there."""

    beta: float
    kernel: Any
    time: float


def pilot_run(path: Path, count: int, rng: Generator) -> list[Knot]:
    """Find knots of equal difficulty and a kernel for each. Its particles are discarded."""
    population, knots, beta = path.start(count, rng), [], 0.0
    for number in tracked(itertools.count(), "pilot run"):
        last, beta = beta, _next_beta(population.potentials, beta) if number < _MOST_KNOTS else 1.0
        population.reweight((last - beta) * population.potentials)
        population.resample(rng)
        kernel = path.tune(population, beta, rng)
        before = population.potentials
        path.move(population, beta, kernel, rng)
        knots.append(Knot(beta, kernel, autocorrelation_time(before, population.potentials)))
        if beta == 1.0:
            break
    return knots


def difficulty(knots: Sequence[Knot]) -> float:
    """With T stages placed by `ladder`, log weights get a variance of about difficulty/T."""
    return (KNOT_SPACING * sum(np.sqrt(knot.time) for knot in knots)) ** 2


def ladder(knots: Sequence[Knot], stages: int, stops: Sequence[float]) -> list[tuple[float, Any]]:
    """Each stage's β and kernel: more where the kernel is slow, and one at each of `stops`."""
    known = np.array([0.0, *(knot.beta for knot in knots)])
    distance = np.cumsum([0.0, *(np.sqrt(knot.time) for knot in knots)])
    betas = np.interp(np.linspace(0, distance[-1], stages + 1)[1:], distance, known)
    return [
        (float(beta), knots[int(np.searchsorted(known[1:], beta))].kernel)
        for beta in np.union1d(betas[:-1], [*stops, 1.0])
    ]


def _next_beta(potentials: np.ndarray, beta: float) -> float:
    """The β at which equally weighted particles get log weights of deviation KNOT_SPACING."""
    excess = potentials - potentials.min()

    def surplus(log_increment: float) -> float:
        weights = np.exp(-np.exp(log_increment) * excess)
        return float(np.log((weights**2).mean() / weights.mean() ** 2) - KNOT_SPACING**2)

    longest = np.log1p(-beta)
    if surplus(longest) <= 0:
        return 1.0
    shortest = np.log(1e-3 / excess.max())
    return min(1.0, beta + float(np.exp(brentq(surplus, shortest, longest, xtol=1e-2))))


def autocorrelation_time(before: np.ndarray, after: np.ndarray) -> float:
    """(1 + ρ)/(1 − ρ) for the rank correlation ρ across one move. Potentials have heavy tails."""
    if np.ptp(before) == 0 or np.ptp(after) == 0:
        return 1.0
    ranks = np.stack([before, after]).argsort(axis=1).argsort(axis=1)
    correlation = np.clip(np.asarray(np.corrcoef(ranks))[0, 1], 0, _HIGHEST_CORRELATION)
    return float((1 + correlation) / (1 - correlation))
