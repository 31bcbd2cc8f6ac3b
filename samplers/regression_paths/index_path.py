"""The SMC path of a single-index model with the squared loss, from the prior."""

import numpy as np
from numpy.random import Generator

import bench_pacvb as bp
from bench_pacvb.extend import SquaredIndex, count_evaluations

from ..tempering.annealing import Path
from ..tempering.population import Population
from .index_sweeps import Target, sweep


class IndexPath(Path):
    """Its sweep has no settings."""

    def __init__(self, problem: bp.Problem) -> None:
        self._problem, self._table = problem, problem.capability(SquaredIndex).index_table()

    def start(self, count: int, rng: Generator) -> Population:
        return self.finish(self._problem.prior.sample(count, rng), rng)

    def finish(self, theta: np.ndarray, rng: Generator) -> Population:
        return Population(theta, self._problem.lam * self._problem.risk(theta))

    def move(self, population: Population, beta: float, kernel: None, rng: Generator) -> float:
        prior, lam, theta = self._problem.prior, self._problem.lam, population.theta.copy()
        target = Target(*self._table, prior.mean.copy(), prior.variance**0.5, float(beta * lam))
        risks, acceptance, moves = sweep(target, theta, rng)
        count_evaluations(risk=len(theta) * moves)
        population.place(theta, lam * risks)
        return acceptance

    def tune(self, population: Population, beta: float, rng: Generator) -> None:
        self.move(population, beta, None, rng)
