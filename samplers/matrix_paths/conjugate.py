"""The blocked Gibbs sweep, and the SMC paths that move by it."""

import numpy as np
from numpy.random import Generator

import bench_pacvb as bp
from bench_pacvb.extend import (
    ConjugateBlocks,
    Factorised,
    FactorPrior,
    Quadratic,
    blocks,
    count_evaluations,
)

from ..starts import starting_points
from ..tempering.annealing import Path
from ..tempering.population import Population

_HOPELESS = 1e200
# A sweep keeps about this many numbers for each entry of each vector's precision.
_TEMPORARIES = 4


class ConjugatePath(Path):
    """From the prior, or from a mean-field fit. The sweep has no settings and always accepts."""

    def __init__(self, problem: bp.Problem, fit: Factorised | None = None) -> None:
        self._problem, self._fit, self._is_from_prior = problem, fit, fit is None
        self._blocks = problem.capability(ConjugateBlocks)
        self._prior: FactorPrior = problem.prior
        #: Minus the fit's log density, block by block.
        self._energies = [] if fit is None else list(map(_energy, fit.means, fit.covariances))

    def start(self, count: int, rng: Generator) -> Population:
        if self._fit is None:
            theta = self._prior.sample(count, rng)
        else:
            theta = starting_points(self._problem, count, self._fit, rng)
        return self.finish(theta, rng)

    def finish(self, theta: np.ndarray, rng: Generator) -> Population:
        return Population(theta, self._potentials(theta, self._problem.risk(theta)))

    def move(self, population: Population, beta: float, kernel: None, rng: Generator) -> float:
        theta, potentials = self.sweep(population.theta, beta, rng)
        if not self._is_from_prior:
            population.place(theta, potentials)
            return 1.0
        # A vague prior has draws so large that rounding wrecks their sweep. Giving those no weight
        # can only lower Ẑ, which is safe; a negative λ·r would raise it.
        is_sound = (potentials > -1e-6) & (potentials < _HOPELESS)
        theta = np.where(is_sound[:, None], theta, population.theta)
        population.place(theta, np.where(is_sound, potentials, _HOPELESS))
        return float(is_sound.mean())

    def anneal_back(
        self, population: Population, last: float, beta: float, kernel: None, rng: Generator
    ) -> None:
        """A wrecked sweep must lose its weight in this direction too, where a high λ·r gains."""
        is_wrecked = population.potentials >= _HOPELESS
        population.potentials = np.where(is_wrecked, -_HOPELESS, population.potentials)
        super().anneal_back(population, last, beta, kernel, rng)

    def tune(self, population: Population, beta: float, rng: Generator) -> None:
        self.move(population, beta, None, rng)

    def sweep(self, theta: np.ndarray, beta: float, rng: Generator) -> tuple[np.ndarray, ...]:
        """The new θ and its potential."""
        prior = self._prior
        # The prior to the power β is again a mixture of normals, over a gamma of β times the shape.
        shape = prior.posterior_shape * self._prior_power(beta)
        normal = rng.standard_normal(theta.shape)
        gamma = rng.gamma(shape, size=(len(theta), prior.width))
        moved, potentials = np.empty(theta.shape), np.empty(len(theta))
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):  # `move` judges these
            for part in blocks(len(theta), _TEMPORARIES * prior.dimension * prior.width):
                moved[part], risks = self._swept(theta[part], beta, normal[part], gamma[part])
                potentials[part] = self._potentials(moved[part], risks)
        count_evaluations(gradient=2 * len(theta))  # each block's conditional reads all entries
        return moved, potentials

    def _swept(
        self, theta: np.ndarray, beta: float, normal: np.ndarray, gamma: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw γ given θ, then each block given the other. γ is forgotten again."""
        prior = self._prior
        precisions = self._precisions(theta, beta, gamma)
        vectors, noise = prior.blocks(theta), prior.blocks(normal)
        for side in (0, 1):
            risk = conditional = self._blocks.risk_in_block(side, vectors[1 - side])
            weight = 2 * beta * self._problem.lam
            if self._fit is not None:
                terms = zip(risk, self._energies[side], strict=True)
                conditional = Quadratic(*(weight * a + 2 * (1 - beta) * b for a, b in terms))
                weight = 1.0
            vectors[side] = conditional.draws(weight, precisions.T[..., None], noise[side])
        return prior.joined(vectors), risk.at(vectors[1])

    def _prior_power(self, beta: float) -> float:
        return 1.0 if self._is_from_prior else beta

    def _precisions(self, theta: np.ndarray, beta: float, gamma: np.ndarray) -> np.ndarray:
        prior = self._prior
        powers = np.where(prior.is_fixed, self._prior_power(beta), 1.0)
        return powers * prior.precisions(prior.squares(theta), gamma)

    def _potentials(self, theta: np.ndarray, risks: np.ndarray) -> np.ndarray:
        if self._fit is None:
            return self._problem.lam * risks
        log_fit = -sum(map(Quadratic.at, self._energies, self._prior.blocks(theta)))
        return self._problem.lam * risks + (log_fit - self._prior.log_density(theta))


class EvenPath(ConjugatePath):
    """From centred normals with one variance, on the data's scale, for all factors.

    From the prior, while γ is free, a column stays shrunk long after the data call for it and then
    jumps, which costs tens of nats. From here it grows smoothly. No copy of the symmetric modes is
    favoured.
    """

    def __init__(self, problem: bp.Problem) -> None:
        super().__init__(problem)
        self._is_from_prior = False
        self._start = self._prior.with_variance(problem.starting_points(8, 0).var())

    def start(self, count: int, rng: Generator) -> Population:
        return self.finish(self._start.sample(count, rng), rng)

    def _precisions(self, theta: np.ndarray, beta: float, gamma: np.ndarray) -> np.ndarray:
        return super()._precisions(theta, beta, gamma) + (1 - beta) / self._start.fixed_variance

    def _potentials(self, theta: np.ndarray, risks: np.ndarray) -> np.ndarray:
        squares = self._prior.squares(theta)
        start, prior = (law.log_density_of_squares(squares) for law in (self._start, self._prior))
        return self._problem.lam * risks + (start - prior)


def _energy(means: np.ndarray, covariances: np.ndarray) -> Quadratic:
    """Minus the log density of independent normal vectors, with an axis for the particles."""
    stacked = np.moveaxis(covariances, -1, 0)
    half_precision = np.moveaxis(np.linalg.inv(stacked), 0, -1) / 2
    slope = (half_precision * means).sum(axis=1)
    constant = (slope * means).sum() + np.linalg.slogdet(2 * np.pi * stacked)[1].sum() / 2
    return Quadratic(half_precision[np.tril_indices(len(means))][:, None], slope[:, None], constant)
