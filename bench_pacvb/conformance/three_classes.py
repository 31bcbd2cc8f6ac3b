"""An exact Gibbs posterior of a linear model with three classes and one column.

θ holds a slope for each class, and the prior is N(0, I).
"""

import numpy as np
from scipy.linalg import helmert

from .._support.numerics import random_stream
from ..core.problem import Problem, problem
from ..posteriors.exact import Solution
from ..posteriors.quadrature import integrate
from ..priors.gaussian import GaussianPrior

_ROWS, _LAM = 40, 8.0
_SLOPES = np.array([1.0, 0.0, -1.0])


def three_classes() -> Problem:
    rng = random_stream(0, "three classes")
    inputs = rng.standard_normal((_ROWS, 1))
    labels = (inputs * _SLOPES + rng.standard_normal((_ROWS, 3))).argmax(axis=1)
    return problem("classification", inputs, labels, loss="cross-entropy", lam=_LAM)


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
