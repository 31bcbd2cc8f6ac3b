"""The KL that follows from log Z, for the Gibbs posterior itself and for a sampler's points."""

from functools import partial

import numpy as np

from .._support.numerics import full_precision
from ..core.capabilities import Continuous
from ..core.problem import Problem
from .base import Posterior
from .divergence import (
    ACCUMULATED_ROUNDING,
    LOWEST_CREDIBLE_KL,
    MOST_ALLOWANCE,
    NUDGED_POINTS,
    Divergence,
    KLStatus,
    blurred_by_rounding,
    sensitivity_to_rounding,
    withheld,
)
from .guards import risks_of


class WithLogZ(Posterior):
    """Its density over the prior's is exp(−λ·risk)/Z. That is not so for an approximation."""

    def _divergence_from(self, log_z: float, status: KLStatus) -> Divergence:
        draws = self._draws(NUDGED_POINTS, 0, "nudged points")
        return _from_log_z(self.problem, log_z, self.risk, status, draws)

    def divergence_at(self, theta: np.ndarray) -> Divergence:
        if (log_z := self.divergence.log_z) is None:
            return self.divergence
        risk = float(risks_of(self.problem, theta[None])[0])
        own = _from_log_z(self.problem, log_z, risk, self.kl_status, theta[None])
        return own._replace(log_z=None)


def _from_log_z(
    problem: Problem, log_z: float, risk: float, status: KLStatus, draws: np.ndarray
) -> Divergence:
    """K̂ = −λ·risk − log Z, plus an allowance for rounding. It stands for the KL in every bound."""
    terms = problem.lam * (abs(risk) + problem.cancelled_in_risk) + abs(log_z)
    allowance = ACCUMULATED_ROUNDING * terms
    allowance += sensitivity_to_rounding(partial(_log_posterior_terms, problem), draws)
    if not allowance <= MOST_ALLOWANCE:
        return blurred_by_rounding(allowance)
    kl = -problem.lam * risk - log_z + allowance
    if kl < LOWEST_CREDIBLE_KL:
        reason = f"its log Z implies a KL of {kl:.1f}, which a correct run does not give"
        return withheld(reason, "broken run")
    return Divergence(max(0.0, kl), status, log_z)


def _log_posterior_terms(problem: Problem, theta: np.ndarray) -> list[np.ndarray]:
    terms = [problem.lam * risks_of(problem, theta)]
    if problem.offers(Continuous):
        with full_precision():
            terms.append(np.asarray(problem.capability(Continuous).log_prior(theta)))
    return terms
