"""Annealed SMC in two runs: a pilot that adapts, then a frozen run whose Ẑ is unbiased.

Del Moral, Doucet and Jasra (2006), Sequential Monte Carlo samplers, JRSS B 68. The pilot picks
temperatures by the conditional ESS of Zhou, Johansen and Aston (2016), JCGS 25.
"""

import itertools
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import brentq

from bench_pacvb.backend import Diverged
from bench_pacvb.progress import tracked

# Between the pilot's knots, log weights have about this standard deviation.
KNOT_SPACING = 0.5
_MOST_KNOTS = 5000
_RESAMPLE_BELOW = 0.5


class Moved(NamedTuple):
    positions: np.ndarray
    potentials: np.ndarray
    acceptance: float


class Path(Protocol):
    """Targets ∝ start·exp(−β·potential), from a normalised start to π·exp(−λr) at β = 1."""

    #: Where the kernel's step size starts. A kernel that has none ignores it.
    first_step: float
    #: Moves that the pilot makes at each knot, to mix and to tune.
    pilot_moves: int

    def start(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Independent positions from the start, and their potentials."""

    def move(
        self,
        positions: np.ndarray,
        potentials: np.ndarray,
        beta: float,
        step: float,
        rng: np.random.Generator,
    ) -> Moved:
        """Apply a kernel that leaves the target at β exactly invariant."""

    def tuned(self, step: float, acceptance: float) -> float:
        """The step size to try next."""

    def theta(self, positions: np.ndarray) -> np.ndarray: ...


class Schedule(NamedTuple):
    """Temperatures from 0 to 1, and the kernel's step size at each."""

    betas: np.ndarray
    steps: np.ndarray

    @property
    def length(self) -> float:
        """For a pilot's knots, about the integral over β of the potential's deviation."""
        return KNOT_SPACING * (len(self.betas) - 1)

    def refined(self, stages: int) -> "Schedule":
        knots = np.arange(len(self.betas))
        at = np.linspace(0, knots[-1], stages + 1)
        return Schedule(np.interp(at, knots, self.betas), np.interp(at, knots, self.steps))


def _log_sum_exp(values: np.ndarray) -> float:
    """SciPy's costs a hundred microseconds a call, as much as a small stage."""
    top = values.max()
    return float(top + np.log(np.exp(values - top).sum()))


@dataclass
class Population:
    positions: np.ndarray
    potentials: np.ndarray
    #: Normalised, so that their exponentials add up to one.
    log_weights: np.ndarray
    log_z: float = 0.0

    @classmethod
    def started(cls, path: Path, count: int, rng: np.random.Generator) -> "Population":
        positions, potentials = path.start(count, rng)
        if not np.isfinite(potentials).all():
            raise Diverged("The risk is not finite at some of SMC's starting points.")
        return cls(positions, potentials, np.full(count, -np.log(count)))

    @property
    def ess_share(self) -> float:
        return float(1 / np.exp(2 * self.log_weights).sum() / len(self.log_weights))

    def reweight(self, increment: float) -> None:
        log_weights = self.log_weights - increment * self.potentials
        log_mean = _log_sum_exp(log_weights)
        self.log_weights, self.log_z = log_weights - log_mean, self.log_z + log_mean

    def resample(self, rng: np.random.Generator) -> None:
        """Systematic resampling: each particle's expected number of copies is count × weight."""
        count = len(self.log_weights)
        cumulative = np.cumsum(np.exp(self.log_weights))
        points = (rng.random() + np.arange(count)) / count * cumulative[-1]
        chosen = np.minimum(np.searchsorted(cumulative, points, side="right"), count - 1)
        self.positions, self.potentials = self.positions[chosen], self.potentials[chosen]
        self.log_weights = np.full(count, -np.log(count))

    def move(self, path: Path, beta: float, step: float, rng: np.random.Generator) -> float:
        moved = path.move(self.positions, self.potentials, beta, step, rng)
        if not np.isfinite(moved.potentials).all():
            raise Diverged(f"SMC's particles left the finite numbers at β = {beta:g}.")
        self.positions, self.potentials = moved.positions, moved.potentials
        return moved.acceptance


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


def pilot_run(path: Path, count: int, rng: np.random.Generator) -> Schedule:
    """Find knots of equal difficulty and tune the kernel at each. Its particles are discarded."""
    population = Population.started(path, count, rng)
    betas, steps = [0.0], [path.first_step]
    for knot in tracked(itertools.count(), "pilot run"):
        beta = _next_beta(population.potentials, betas[-1]) if knot < _MOST_KNOTS else 1.0
        population.reweight(beta - betas[-1])
        population.resample(rng)
        step = steps[-1]
        for _ in range(path.pilot_moves):
            step = path.tuned(step, population.move(path, beta, step, rng))
        betas.append(beta)
        steps.append(step)
        if beta == 1.0:
            break
    steps[0] = steps[1]
    return Schedule(np.array(betas), np.array(steps))


def frozen_run(
    path: Path, schedule: Schedule, count: int, rng: np.random.Generator
) -> tuple[Population, dict[str, float]]:
    """Follow a fixed schedule. Nothing here may adapt to the particles, or Ẑ becomes biased.

    Resampling on a threshold is the one exception that keeps it unbiased.
    """
    population = Population.started(path, count, rng)
    acceptances, resamplings = [], 0
    betas, steps = schedule
    for stage in tracked(range(1, len(betas)), "frozen run"):
        population.reweight(betas[stage] - betas[stage - 1])
        if population.ess_share < _RESAMPLE_BELOW:
            population.resample(rng)
            resamplings += 1
        acceptances.append(population.move(path, betas[stage], steps[stage], rng))
    return population, {
        "acceptance": float(np.mean(acceptances)),
        "stages": len(acceptances),
        "resamplings": resamplings,
    }
