"""A backend: importance sampling from a Student t that pilot rounds have fitted."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import logsumexp, softmax

import bench_pacvb as bp
from bench_pacvb.extend import random_stream, scaled, setting

_LARGEST_DIMENSION = 5
_PILOT_DRAWS = 400
_PILOT_ROUNDS = 6


@dataclass(frozen=True)
class AdaptiveImportance(bp.Backend):
    """Importance sampling from a fitted Student t."""

    requires = (bp.Continuous,)
    family = "Importance"

    draws: int = setting(20_000)

    def refusal(self, problem: bp.Problem) -> str | None:
        if problem.dimension > _LARGEST_DIMENSION or problem.has_symmetries:
            return f"needs one mode, in at most {_LARGEST_DIMENSION} dimensions"
        return super().refusal(problem)

    def fit(self, problem: bp.Problem, *, seed: int, effort: float) -> bp.Particles:
        rng = random_stream(seed, "importance")
        theta, log_w = problem.prior.sample(_PILOT_DRAWS, seed), np.zeros(_PILOT_DRAWS)
        for lam in np.geomspace(min(1.0, problem.lam), problem.lam, _PILOT_ROUNDS):
            theta, log_w = _weighted_draws(problem.with_lam(lam), theta, log_w, _PILOT_DRAWS, rng)
        # The last proposal is fixed before its draws are made, so Ẑ is unbiased.
        count = scaled(self.draws, effort, least=2)
        theta, log_w = _weighted_draws(problem, theta, log_w, count, rng)
        log_z = logsumexp(log_w) - np.log(count)
        return bp.Particles(problem, theta, log_w, log_z=log_z, kl_status="certified")


def _weighted_draws(
    problem: bp.Problem,
    earlier: np.ndarray,
    log_w: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    weights = softmax(log_w)
    shape = np.cov(earlier.T, aweights=weights, ddof=0) + 1e-12 * np.eye(problem.dimension)
    proposal = stats.multivariate_t(weights @ earlier, shape, df=4)
    theta = proposal.rvs(count, random_state=rng).reshape(count, problem.dimension)
    return theta, np.asarray(problem.log_posterior(theta)) - proposal.logpdf(theta)
