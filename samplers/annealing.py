"""Annealed SMC in two runs: a pilot that adapts, then a frozen run whose Ẑ is unbiased.

Del Moral, Doucet and Jasra (2006), Sequential Monte Carlo samplers, JRSS B 68. The pilot picks
temperatures by the conditional ESS of Zhou, Johansen and Aston (2016), JCGS 25.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy.optimize import brentq

from bench_pacvb._support.progress import tracked
from bench_pacvb.core.errors import Diverged

# Between the pilot's knots, log weights have about this standard deviation.
KNOT_SPACING = 0.5
_MOST_KNOTS = 5000
_RESAMPLE_BELOW = 0.5
_HIGHEST_CORRELATION = 0.98


class Moved(NamedTuple):
    theta: np.ndarray
    potentials: np.ndarray
    acceptance: float


class Path(Protocol):
    """Targets ∝ start·exp(−β·potential), from a normalised start to π·exp(−λr) at β = 1."""

    def start(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Independent draws from the start, and their potentials."""

    def move(
        self,
        theta: np.ndarray,
        potentials: np.ndarray,
        beta: float,
        kernel: Any,
        rng: np.random.Generator,
    ) -> Moved:
        """Apply a kernel that leaves the target at β exactly invariant."""

    def tune(self, population: "Population", beta: float, rng: np.random.Generator) -> Any:
        """Mix the pilot's particles at β, and return the kernel that suits it."""


@runtime_checkable
class Gliding(Protocol):
    """A path whose moves can raise β as they go. Its particles are in coordinates of its own."""

    def glide(
        self, z: np.ndarray, betas: tuple[float, float], kernel: Any, rng: np.random.Generator
    ) -> tuple[Moved, np.ndarray]:
        """Anneal each particle from one β to the next. Also gives the log factors on weights."""

    def parameters(self, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The θ of particles at β = 1."""


class Knot(NamedTuple):
    """A temperature that the pilot visited. `slowness` is the potential's autocorrelation time."""

    beta: float
    kernel: Any
    slowness: float


class Stage(NamedTuple):
    beta: float
    kernel: Any


def difficulty(knots: Sequence[Knot]) -> float:
    """With T stages placed by `ladder`, log weights get a variance of about difficulty/T."""
    return (KNOT_SPACING * sum(np.sqrt(knot.slowness) for knot in knots)) ** 2


def ladder(knots: Sequence[Knot], stages: int, stops: Sequence[float] = ()) -> list[Stage]:
    """More stages where the kernel is slow, and one at each of `stops`."""
    known = np.array([0.0, *(knot.beta for knot in knots)])
    distance = np.cumsum([0.0, *(np.sqrt(knot.slowness) for knot in knots)])
    betas = np.interp(np.linspace(0, distance[-1], stages + 1)[1:], distance, known)
    return [
        Stage(float(beta), knots[int(np.searchsorted(known[1:], beta))].kernel)
        for beta in np.union1d(betas[:-1], [*stops, 1.0])
    ]


def _log_sum_exp(values: np.ndarray) -> float:
    """SciPy's costs a hundred microseconds a call, as much as a small stage."""
    top = values.max()
    return float(top + np.log(np.exp(values - top).sum()))


@dataclass
class Population:
    theta: np.ndarray
    potentials: np.ndarray
    #: Normalised, so that their exponentials add up to one.
    log_weights: np.ndarray
    log_z: float = 0.0
    resamplings: int = 0
    #: Which of the starting particles each one descends from.
    ancestors: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.ancestors = np.arange(len(self.theta))

    @classmethod
    def started(cls, path: Path, count: int, rng: np.random.Generator) -> "Population":
        theta, potentials = path.start(count, rng)
        if not np.isfinite(potentials).all():
            raise Diverged("The risk is not finite at some of SMC's starting points.")
        return cls(theta, potentials, np.full(count, -np.log(count)))

    @property
    def ess_share(self) -> float:
        return float(1 / np.exp(2 * self.log_weights).sum() / len(self.log_weights))

    def reweight(self, increment: float) -> None:
        self.reweight_by(-increment * self.potentials)

    def reweight_by(self, log_factors: np.ndarray) -> None:
        log_weights = self.log_weights + log_factors
        log_mean = _log_sum_exp(log_weights)
        self.log_weights, self.log_z = log_weights - log_mean, self.log_z + log_mean

    def resample(self, rng: np.random.Generator) -> None:
        """Systematic resampling: each particle's expected number of copies is count × weight."""
        count = len(self.log_weights)
        cumulative = np.cumsum(np.exp(self.log_weights))
        points = (rng.random() + np.arange(count)) / count * cumulative[-1]
        chosen = np.minimum(np.searchsorted(cumulative, points, side="right"), count - 1)
        self.theta, self.potentials = self.theta[chosen], self.potentials[chosen]
        self.ancestors = self.ancestors[chosen]
        self.log_weights = np.full(count, -np.log(count))
        self.resamplings += 1

    def move(self, path: Path, beta: float, kernel: Any, rng: np.random.Generator) -> float:
        return self.become(path.move(self.theta, self.potentials, beta, kernel, rng), beta)

    def become(self, moved: Moved, beta: float) -> float:
        if not np.isfinite(moved.potentials).all():
            raise Diverged(f"SMC's particles left the finite numbers at β = {beta:g}.")
        self.theta, self.potentials = moved.theta, moved.potentials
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


def slowness(before: np.ndarray, after: np.ndarray) -> float:
    """(1 + ρ)/(1 − ρ) for the rank correlation ρ across one move. Potentials have heavy tails."""
    if np.ptp(before) == 0 or np.ptp(after) == 0:
        return 1.0
    ranks = np.stack([before, after]).argsort(axis=1).argsort(axis=1)
    correlation = np.clip(np.asarray(np.corrcoef(ranks))[0, 1], 0, _HIGHEST_CORRELATION)
    return float((1 + correlation) / (1 - correlation))


def pilot_run(path: Path, count: int, rng: np.random.Generator) -> list[Knot]:
    """Find knots of equal difficulty and a kernel for each. Its particles are discarded."""
    population = Population.started(path, count, rng)
    knots: list[Knot] = []
    beta = 0.0
    for number in tracked(itertools.count(), "pilot run"):
        last, beta = beta, _next_beta(population.potentials, beta) if number < _MOST_KNOTS else 1.0
        population.reweight(beta - last)
        population.resample(rng)
        kernel = path.tune(population, beta, rng)
        before = population.potentials
        population.move(path, beta, kernel, rng)
        knots.append(Knot(beta, kernel, slowness(before, population.potentials)))
        if beta == 1.0:
            break
    return knots


def frozen_run(
    path: Path, stages: Sequence[Stage], count: int, rng: np.random.Generator
) -> Iterator[tuple[float, Population, float]]:
    """β, the population and the acceptance rate after each stage of a fixed ladder.

    Nothing here may adapt to the particles, or Ẑ becomes biased. Resampling on a threshold is the
    one exception that keeps it unbiased.
    """
    population, last = Population.started(path, count, rng), 0.0
    gliding = path if isinstance(path, Gliding) else None
    for beta, kernel in tracked(stages, "frozen run"):
        if gliding is None:
            population.reweight(beta - last)
        if population.ess_share < _RESAMPLE_BELOW:
            population.resample(rng)
        if gliding is None:
            acceptance = population.move(path, beta, kernel, rng)
        else:
            moved, log_factors = gliding.glide(population.theta, (last, beta), kernel, rng)
            acceptance = population.become(moved, beta)
            population.reweight_by(log_factors)
        if gliding is not None and beta == 1:
            population.theta = gliding.parameters(population.theta, rng)
        yield beta, population, acceptance
        last = beta
