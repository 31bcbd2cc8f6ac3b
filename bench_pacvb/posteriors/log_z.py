"""The KL that follows from log Z, for the Gibbs posterior itself and for a sampler's points."""

import numpy as np

from .._support.numerics import full_precision, random_stream
from ..core.capabilities import Continuous
from ..core.problem import Problem
from .base import Posterior
from .divergence import (
    ACCUMULATED_ROUNDING,
    LOWEST_CREDIBLE_KL,
    MOST_ALLOWANCE,
    ROUNDING_ADVICE,
    ROUNDING_UNIT,
    Divergence,
    KLStatus,
    withheld,
)
from .guards import risks_of

# Far more than a score's own rounding moves it.
_NUDGE = 256 * ROUNDING_UNIT
_NUDGED_POINTS = 16


class WithLogZ(Posterior):
    """Its density over the prior's is exp(−λ·risk)/Z. That is not so for an approximation."""

    def _divergence_from(self, log_z: float, status: KLStatus) -> Divergence:
        draws = self._draws(_NUDGED_POINTS, 0, "nudged points")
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
    allowance = ACCUMULATED_ROUNDING * terms + _sensitivity(problem, draws)
    if not allowance <= MOST_ALLOWANCE:
        return withheld(f"rounding may have moved it by {allowance:.2g} nats ({ROUNDING_ADVICE})")
    kl = -problem.lam * risk - log_z + allowance
    if kl < LOWEST_CREDIBLE_KL:
        reason = f"its log Z implies a KL of {kl:.1f}, which a correct run does not give"
        return withheld(reason, "broken run")
    return Divergence(max(0.0, kl), status, log_z)


def _sensitivity(problem: Problem, theta: np.ndarray) -> float:
    """How many nats the log posterior moves by when θ changes in its last digits."""
    signs = random_stream(0, "nudges").choice([-1.0, 1.0], size=theta.shape)
    both = np.concatenate([theta, theta * (1 + _NUDGE * signs)])
    terms = [problem.lam * risks_of(problem, both)]
    if problem.offers(Continuous):
        with full_precision():
            terms.append(np.asarray(problem.capability(Continuous).log_prior(both)))
    changes = [np.abs(term[len(theta) :] - term[: len(theta)]) for term in terms]
    # The median, as a point on the edge of a step or of the prior's support is no sign of rounding.
    return float(np.median(sum(changes)))
