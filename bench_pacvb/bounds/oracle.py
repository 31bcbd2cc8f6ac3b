"""The oracle inequality, which needs the true risk and so can be drawn on synthetic data only."""

import math
from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from .._support.numerics import random_stream
from ..core.problem import Problem
from ..distributions.normal import Normal
from ..priors.gaussian import GaussianPrior

_DRAWS = 2000


def oracle_risk(
    problem: Problem, true_risk: Callable[[np.ndarray], np.ndarray], best: np.ndarray, eps: float
) -> float | None:
    """inf of E R + λ/N + 2(KL + log 2/ε)/λ, over isotropic normals on the ray through `best`.

    With probability 1 − ε that bounds the true risk under the Gibbs posterior, and under VB's
    global optimum in any family that has those normals. None if the fitted loss is not the one
    in [0, 1], if the data chose λ or the prior, or if λ/N alone makes it vacuous.
    """
    lam, n, prior = problem.lam, problem.independent_examples, problem.prior
    if lam >= n or problem.tuning_history.notes or not isinstance(prior, GaussianPrior):
        return None
    probes = prior.sample(8)
    if not np.array_equal(problem.risk(probes), problem.certified_risk(probes)):
        return None
    noise = random_stream(0, "oracle").standard_normal((_DRAWS, problem.dimension))
    reach = math.sqrt(prior.variance * problem.dimension) * best / np.linalg.norm(best)

    def right_side(logs: np.ndarray) -> float:
        length, deviation = np.exp(logs)
        normal = Normal(length * reach, deviation * prior.covariance_factor)
        complexity = 2 * (prior.kl_of(normal) + math.log(2 / eps)) / lam
        return float(true_risk(normal.from_white(noise)).mean()) + lam / n + complexity

    return float(minimize(right_side, [0.0, -1.0], method="Nelder-Mead").fun)
