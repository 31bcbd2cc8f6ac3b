"""Exact Gibbs posteriors of a linear model with three classes and one column.

θ holds a slope for each class, and the prior is N(0, I).
"""

from itertools import permutations

import numpy as np
from scipy.linalg import helmert
from scipy.special import logsumexp, softmax

from .._support.numerics import random_stream
from ..core.problem import Problem, problem
from ..posteriors.exact import Solution
from ..posteriors.quadrature import integrate
from ..priors.gaussian import GaussianPrior

_ROWS, _LAM = 40, 8.0
_SLOPES = np.array([1.0, 0.0, -1.0])


def three_classes(loss: str) -> Problem:
    rng = random_stream(0, "three classes")
    inputs = rng.standard_normal((_ROWS, 1))
    labels = (inputs * _SLOPES + rng.standard_normal((_ROWS, 3))).argmax(axis=1)
    return problem("classification", inputs, labels, loss=loss, lam=_LAM)


def by_orders(case: Problem) -> Solution:
    """The zero-one risk depends only on the slopes' ranks, and the prior favours no order."""
    ranks = np.array(list(permutations(range(case.dimension))))
    risks = case.risk(ranks)
    weights = softmax(-case.lam * risks)

    def draw(count: int, rng: np.random.Generator) -> np.ndarray:
        rising = np.sort(rng.standard_normal((count, case.dimension)))
        return np.take_along_axis(rising, rng.choice(ranks, size=count, p=weights), axis=1)

    log_z = float(logsumexp(-case.lam * risks, b=1 / len(ranks)))
    return Solution(log_z, float(weights @ risks), draw)


def by_contrasts(case: Problem) -> Solution:
    """A shift of all slopes changes no risk, so it keeps its prior. The rest is a plane."""
    contrasts, prior = helmert(3), GaussianPrior(2)
    grid = integrate(
        lambda plane: prior.log_density(plane) - case.lam * case.risk(plane @ contrasts),
        prior.as_normal(),
    )

    def draw(count: int, rng: np.random.Generator) -> np.ndarray:
        return grid.draw(count, rng) @ contrasts + rng.standard_normal((count, 1)) / np.sqrt(3)

    risk = float(grid.weights @ case.risk(grid.nodes @ contrasts))
    return Solution(grid.log_integral, risk, draw)
