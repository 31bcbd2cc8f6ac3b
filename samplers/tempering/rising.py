"""Paths on which β rises a little before each of the many moves in one compiled call."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.random import Generator

from .annealing import RESAMPLE_BELOW, Path
from .population import Population

Betas = tuple[float, float]


class RisingPath(Path):
    """Every move then adds a rung to the ladder, which lowers the variance at no cost."""

    #: Roughly what one particle's stage takes, by a formula of the sizes.
    nanoseconds: float
    #: Particles that move as one, so that fewer take as long.
    together = 1

    @abstractmethod
    def swept(
        self, population: Population, kernel: Any, betas: Betas, rng: Generator
    ) -> tuple[np.ndarray, float]:
        """Move from the first β to the second. Gives log factors on the weights, and acceptance."""

    def move(self, population: Population, beta: float, kernel: Any, rng: Generator) -> float:
        return self.swept(population, kernel, (beta, beta), rng)[1]

    def anneal(
        self, population: Population, last: float, beta: float, kernel: Any, rng: Generator
    ) -> float:
        if population.ess_share < RESAMPLE_BELOW:
            population.resample(rng)
        log_factors, acceptance = self.swept(population, kernel, (last, beta), rng)
        population.reweight(log_factors)
        return acceptance

    def anneal_back(
        self, population: Population, last: float, beta: float, kernel: Any, rng: Generator
    ) -> None:
        population.reweight(self.swept(population, kernel, (last, beta), rng)[0])
