"""The path of least squares under a Gaussian prior, which starts at its own end."""

import math

import numpy as np
from numpy.random import Generator

import bench_pacvb as bp
from bench_pacvb.extend import Normal, Posterior, Solvable, SummedSquares

from ..tempering.annealing import KNOT_SPACING, Knot, Path
from ..tempering.plans import Plan, default_particles
from ..tempering.population import Population
from ..tempering.request import Request

_PROBES = 32


class ExactPath(Path):
    """From the posterior itself. The weights are still computed, so Ẑ does not rely on that."""

    def __init__(self, problem: bp.Problem, posterior: Normal) -> None:
        self._problem, self._posterior = problem, posterior

    def start(self, count: int, rng: Generator) -> Population:
        return self.finish(self._posterior.sample(count, rng), rng)

    def finish(self, theta: np.ndarray, rng: Generator) -> Population:
        ratios = self._posterior.log_density(theta) - self._problem.prior.log_density(theta)
        return Population(theta, self._problem.lam * self._problem.risk(theta) + ratios)

    def move(self, population: Population, beta: float, kernel: None, rng: Generator) -> float:
        return 1.0

    def tune(self, population: Population, beta: float, rng: Generator) -> None:
        return None


def suits_exact_path(run: Request) -> bool:
    is_conjugate = run.problem.offers(SummedSquares) and run.problem.offers(Solvable)
    return is_conjugate and run.start == run.kernel == "auto" and run.init is None


def exact_start(run: Request) -> Posterior:
    return run.problem.capability(Solvable).solve()


def exact_plan(run: Request, posterior: Posterior | None, rng: Generator) -> Plan:
    """One stage. Only rounding makes its weights differ."""
    assert posterior is not None
    path = ExactPath(run.problem, posterior.as_normal())
    knot = Knot(1.0, None, float(path.start(_PROBES, rng).potentials.var()) / KNOT_SPACING**2)
    return Plan(path, [knot], default_particles(run.problem), 1 / math.sqrt(run.effort))
