"""A backend with its own type of posterior: variational Bayes over products of Laplace laws."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.optimize import minimize

import bench_pacvb as bp
from bench_pacvb.extend import Divergence, Posterior

_LARGEST_DIMENSION = 10


class LaplaceProduct(Posterior):
    """Independent Laplace coordinates, on a problem with a `bp.GaussianPrior`."""

    def __init__(self, problem: bp.Problem, mean: np.ndarray, scale: np.ndarray) -> None:
        super().__init__(problem)
        self.mean, self.scale = mean, scale

    def random_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.laplace(self.mean, self.scale, (count, len(self.mean)))

    def log_density(self, theta: np.ndarray) -> np.ndarray:
        return stats.laplace.logpdf(theta, self.mean, self.scale).sum(axis=1)

    def kl_from_prior(self) -> Divergence:
        return Divergence(_kl(self.mean, self.scale, self.problem.prior), "exact")

    def to_saved(self) -> dict[str, Any]:
        return {"mean": self.mean, "scale": self.scale}


def _kl(mean: np.ndarray, scale: np.ndarray, prior: bp.GaussianPrior) -> float:
    squares = (mean - prior.mean) ** 2 + 2 * scale**2
    cross_entropy = (squares / prior.variance + np.log(2 * np.pi * prior.variance)) / 2
    return float(np.sum(cross_entropy - 1 - np.log(2 * scale)))


@dataclass(frozen=True)
class LaplaceVB(bp.Backend):
    """Variational Bayes over products of Laplace distributions."""

    family = "VB"

    draws: int = 500

    def refusal(self, problem: bp.Problem) -> str | None:
        if not isinstance(problem.prior, bp.GaussianPrior) or not problem.offers(bp.Continuous):
            return "needs a Gaussian prior"
        if problem.dimension > _LARGEST_DIMENSION:
            return f"needs at most {_LARGEST_DIMENSION} dimensions"
        return None

    def fit(self, problem: bp.Problem, *, seed: int, effort: float) -> LaplaceProduct:
        prior, count = problem.prior, max(2, round(self.draws * effort))
        # The same noise at every step. A certificate takes fresh draws, so it is not flattered.
        noise = np.random.default_rng(seed).laplace(size=(count, problem.dimension))

        def free_energy(parameters: np.ndarray) -> float:
            mean, log_scale = np.split(parameters, 2)
            risk = np.mean(problem.risk(mean + np.exp(log_scale) * noise))
            return problem.lam * float(risk) + _kl(mean, np.exp(log_scale), prior)

        start = np.concatenate([prior.mean, np.log(prior.variances / 2) / 2])
        best = minimize(free_energy, start, method="COBYQA")  # a risk may have no gradient
        mean, log_scale = np.split(best.x, 2)
        return LaplaceProduct(problem, mean, np.exp(log_scale))
