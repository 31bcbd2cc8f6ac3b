"""The SMC path from a fitted law that is no normal, but has draws and a normalised density.

The start is that law, mixed with a little of two wider normals. The law may have light tails, or no
mass where the posterior has some, and Ẑ would miss whatever the start cannot reach.

Only values of the law's density are asked for. So a move is proposed by the path from the normal,
whose kernel is reversible, and then accepted on the ratio of the two starts (Christen and Fox 2005,
Markov chain Monte Carlo using an approximation). Where fresh draws of the start are accepted often
enough, they are proposed too.
"""

from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit

import bench_pacvb as bp
from bench_pacvb.extend import Diverged, Normal, Posterior

from ..starts import widened
from ..tempering.annealing import Path
from ..tempering.population import Population

# Of the law, of a normal with its moments, and of that normal stretched so many times.
_SHARES, _STRETCH = np.array([0.85, 0.1, 0.05]), 3.0
_MOMENT_DRAWS, _TEST_DRAWS, _CELLS_OF_DRAWS = 4000, 1000, 4_000_000
# Beyond, so many draws cannot tell the correlations.
_LARGEST_FULL_NORMAL = 300
_SIGMAS = 6.0
_LEAST_FRESH_ACCEPTANCE = 0.05


class DefendedLaw:
    """The mixture that a run starts from."""

    def __init__(self, law: Posterior, rng: Generator) -> None:
        self._law, dimension = law, law.problem.dimension
        most = max(_CELLS_OF_DRAWS // dimension, 100)
        draws = self._own_draws(min(_MOMENT_DRAWS, most), rng)
        moments = Normal.from_draws(draws, diagonal=dimension > _LARGEST_FULL_NORMAL)
        self.normal = widened(bp.Gaussian.from_normal(law.problem, moments))
        self._refuse_unless_normalised(min(_TEST_DRAWS, most), rng)

    def sample(self, count: int, rng: Generator) -> np.ndarray:
        parts = rng.choice(len(_SHARES), size=count, p=_SHARES)
        z = rng.standard_normal((count, self.normal.dimension))
        theta = self.normal.from_white(np.where(parts[:, None] == 2, _STRETCH * z, z))
        if (is_own := parts == 0).any():
            theta[is_own] = self._own_draws(int(is_own.sum()), rng)
        return theta

    def log_ratio(self, theta: np.ndarray) -> np.ndarray:
        """Of the mixture's density to the normal's."""
        squares = (self.normal.to_white(theta) ** 2).sum(axis=1)
        stretched = squares * (1 - _STRETCH**-2) / 2 - theta.shape[1] * np.log(_STRETCH)
        ratios = np.column_stack([self._own_log_ratio(theta), np.zeros(len(theta)), stretched])
        return np.logaddexp.reduce(ratios + np.log(_SHARES), axis=1)

    def _own_draws(self, count: int, rng: Generator) -> np.ndarray:
        return self._law.sample(count, seed=int(rng.integers(2**63)))

    def _own_log_ratio(self, theta: np.ndarray) -> np.ndarray:
        own = np.asarray(self._law.log_density(theta), dtype=np.float64)
        if own.shape != (len(theta),) or not (own < np.inf).all():
            raise ValueError(
                f"{type(self._law).__name__}.log_density must give a number for each row of θ, or "
                "−inf outside its support, for smc to start from it."
            )
        return own - self.normal.log_density(theta)

    def _refuse_unless_normalised(self, count: int, rng: Generator) -> None:
        """A missing constant would go straight into log Z. For a law q and the normal g, the means
        of g/(q + g) under q and of q/(q + g) under g are equal.
        """
        own = expit(-self._own_log_ratio(self._own_draws(count, rng)))
        other = expit(self._own_log_ratio(self.normal.sample(count, rng)))
        # So few draws may miss an event with the chance 1/count.
        error = np.sqrt((own.var() + other.var()) / count) + 1 / count
        if abs(own.mean() - other.mean()) > _SIGMAS * error:
            raise ValueError(
                f"{type(self._law).__name__}.log_density is not the normalised density of its "
                "draws, so smc's log Z would be wrong. bp.check tests it."
            )


class DensityPath(Path):
    """A particle is θ, followed by the start's `log_ratio` there. At β = 1 it becomes θ alone.

    `from_normal` is the path from `start.normal`. It holds θ itself, and each move is reversible.
    """

    def __init__(self, problem: bp.Problem, start: DefendedLaw, from_normal: Path) -> None:
        self._log_prior = problem.capability(bp.Continuous).log_prior
        self._start, self._from_normal = start, from_normal
        #: The pilot raises it.
        self._last_fresh_beta = 0.0
        self._has_left_the_prior = False

    def start(self, count: int, rng: Generator) -> Population:
        """A draw where the prior has no mass gets no weight."""
        theta, is_possible = self._fresh(count, rng)
        if not is_possible.any():
            raise Diverged("The prior has no mass at any of SMC's starting points.")
        theta[~is_possible] = theta[is_possible.argmax()]
        population = self._population_at(theta, rng)
        population.reweight(np.where(is_possible, 0.0, -np.inf))
        return population

    def finish(self, theta: np.ndarray, rng: Generator) -> Population:
        if self._has_left_the_prior:
            raise ValueError(
                "This start has mass where the prior has none, which a backward run cannot reach. "
                'Use start="prior".'
            )
        return self._population_at(theta, rng)

    def move(self, population: Population, beta: float, kernel: Any, rng: Generator) -> float:
        if beta <= self._last_fresh_beta:
            self._move_afresh(population, beta, rng)
        proposed = _on_normal_path(population)
        self._from_normal.move(proposed, beta, kernel, rng)
        old_ratios = population.theta[:, -1]
        has_moved = (proposed.theta != population.theta[:, :-1]).any(axis=1)
        ratios = old_ratios.copy()
        if has_moved.any():
            ratios[has_moved] = self._start.log_ratio(proposed.theta[has_moved])
        fall = (1 - beta) * (old_ratios - ratios)
        accepted = has_moved & (fall < rng.standard_exponential(len(fall)))
        _accept(population, _with_ratios(proposed, ratios), accepted)
        return float(accepted.mean())

    def anneal(
        self, population: Population, last: float, beta: float, kernel: Any, rng: Generator
    ) -> float:
        acceptance = super().anneal(population, last, beta, kernel, rng)
        if beta == 1:
            population.theta = population.theta[:, :-1]
        return acceptance

    def tune(self, population: Population, beta: float, rng: Generator) -> Any:
        kernel = self._from_normal.tune(_on_normal_path(population), beta, rng)
        if self._move_afresh(population, beta, rng) >= _LEAST_FRESH_ACCEPTANCE:
            self._last_fresh_beta = beta
        self.move(population, beta, kernel, rng)
        return kernel

    def _fresh(self, count: int, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draws of the start, and which of them the prior allows."""
        theta = self._start.sample(count, rng)
        is_possible = ~np.isneginf(np.asarray(self._log_prior(theta)))
        self._has_left_the_prior |= not is_possible.all()
        return theta, is_possible

    def _population_at(self, theta: np.ndarray, rng: Generator) -> Population:
        return _with_ratios(self._from_normal.finish(theta, rng), self._start.log_ratio(theta))

    def _move_afresh(self, population: Population, beta: float, rng: Generator) -> float:
        theta, is_possible = self._fresh(len(population.theta), rng)
        theta[~is_possible] = population.theta[~is_possible, :-1]
        proposed = self._population_at(theta, rng)
        rise = beta * (proposed.potentials - population.potentials)
        accepted = is_possible & (rise < rng.standard_exponential(len(rise)))
        _accept(population, proposed, accepted)
        return float(accepted.mean())


def _on_normal_path(population: Population) -> Population:
    theta, ratios = population.theta[:, :-1], population.theta[:, -1]
    return Population(theta.copy(), population.potentials - ratios)


def _with_ratios(on_normal_path: Population, ratios: np.ndarray) -> Population:
    particles = np.column_stack([on_normal_path.theta, ratios])
    return Population(particles, on_normal_path.potentials + ratios)


def _accept(population: Population, proposed: Population, accepted: np.ndarray) -> None:
    population.place(
        np.where(accepted[:, None], proposed.theta, population.theta),
        np.where(accepted, proposed.potentials, population.potentials),
    )
