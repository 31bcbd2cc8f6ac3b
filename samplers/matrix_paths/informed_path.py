"""The blocked Gibbs sweep under a matrix's informed prior, and the SMC path that moves by it."""

import numpy as np
from numpy.random import Generator

import bench_pacvb as bp
from bench_pacvb.extend import (
    ConjugateBlocks,
    Factorised,
    InformedFactorPrior,
    Quadratic,
    blocks,
    count_evaluations,
)

from ..tempering.annealing import Path
from ..tempering.population import Population

# A sweep keeps about this many numbers for each entry of each vector's precision.
_TEMPORARIES = 4


class InformedPath(Path):
    """From the prior, or from a mean-field fit. Both are normal, and so is each conditional."""

    def __init__(self, problem: bp.Problem, fit: Factorised | None = None) -> None:
        self._problem, self._blocks = problem, problem.capability(ConjugateBlocks)
        self._prior = self._start = problem.prior
        if fit is not None:
            self._start = InformedFactorPrior(self._prior.rank, fit.means, fit.covariances)

    def start(self, count: int, rng: Generator) -> Population:
        return self.finish(self._start.sample(count, rng), rng)

    def finish(self, theta: np.ndarray, rng: Generator) -> Population:
        return Population(theta, self._potentials(theta, self._problem.risk(theta)))

    def move(self, population: Population, beta: float, kernel: None, rng: Generator) -> float:
        population.place(*self.sweep(population.theta, beta, rng))
        return 1.0

    def tune(self, population: Population, beta: float, rng: Generator) -> None:
        self.move(population, beta, None, rng)

    def sweep(self, theta: np.ndarray, beta: float, rng: Generator) -> tuple[np.ndarray, ...]:
        """The new θ and its potential."""
        prior, weight = self._prior, beta * self._problem.lam
        energies = [self._energy(side, beta) for side in (0, 1)]
        normal = rng.standard_normal(theta.shape)
        moved, risks = np.empty(theta.shape), np.empty(len(theta))
        for part in blocks(len(theta), _TEMPORARIES * prior.dimension * prior.width):
            vectors, noise = prior.blocks(theta[part]), prior.blocks(normal[part])
            for side in (0, 1):
                risk = self._blocks.risk_in_block(side, vectors[1 - side])
                vectors[side] = energies[side].plus(risk, weight).draws(2.0, 0.0, noise[side])
            moved[part], risks[part] = prior.joined(vectors), risk.at(vectors[1])
        count_evaluations(gradient=2 * len(theta))  # each block's conditional reads all entries
        return moved, self._potentials(moved, risks)

    def _energy(self, side: int, beta: float) -> Quadratic:
        """Of start^(1−β)·prior^β, with an axis for the particles."""
        energy = self._start.energy(side, batched=True)
        if self._start is self._prior:
            return energy
        return energy.plus(energy, -beta).plus(self._prior.energy(side, batched=True), beta)

    def _potentials(self, theta: np.ndarray, risks: np.ndarray) -> np.ndarray:
        if self._start is self._prior:
            return self._problem.lam * risks
        log_ratios = self._start.log_density(theta) - self._prior.log_density(theta)
        return self._problem.lam * risks + log_ratios
