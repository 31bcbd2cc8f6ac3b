"""What float64 can vouch for in a KL. A certificate pays for rounding, or is withheld."""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from .._support.numerics import full_precision, random_stream
from ..core.capabilities import Continuous
from ..core.problem import Problem
from ..distributions.normal import Normal
from .base import Divergence, KLStatus, risks_of

_UNIT = float(np.finfo(np.float64).eps)
# Log Z is a sum over up to thousands of stages, each rounded to the size of the total.
_ACCUMULATED = 4096 * _UNIT
# Far more than a score's own rounding moves it.
_NUDGE = 256 * _UNIT
NUDGED_POINTS = 16
_MOST_ALLOWANCE = 1.0
# A correct run has P(K̂ < −x) ≤ exp(−x).
_LOWEST_CREDIBLE_KL = -7.0
# A margin's variance must not underflow, on a row near unit size.
_LEAST_DEVIATION = 1e-130
# Of a Gaussian's narrowest deviation. Rounding then moves a mean risk by less than this.
_COARSEST_ROUNDING = 1e-4
_ADVICE = "centre and rescale the features and labels, or lower λ"


def withheld(reason: str, alarm: str) -> Divergence:
    return Divergence(None, "unknown", why_unknown=reason, alarms=(f"{alarm}: {reason}",))


def divergence_from_log_z(
    problem: Problem, log_z: float, risk: float, status: KLStatus, draws: np.ndarray
) -> Divergence:
    """K̂ = −λ·risk − log Z, plus an allowance for rounding. It stands for the KL in every bound."""
    terms = problem.lam * (abs(risk) + problem.cancelled_in_risk) + abs(log_z)
    allowance = _ACCUMULATED * terms + _sensitivity(problem, draws)
    if not allowance <= _MOST_ALLOWANCE:
        reason = f"rounding may have moved it by {allowance:.2g} nats ({_ADVICE})"
        return withheld(reason, "no KL")
    kl = -problem.lam * risk - log_z + allowance
    if kl < _LOWEST_CREDIBLE_KL:
        reason = f"its log Z implies a KL of {kl:.1f}, which a correct run does not give"
        return withheld(reason, "broken run")
    return Divergence(max(0.0, kl), status, log_z)


def divergence_from_density(problem: Any, theta: np.ndarray, log_density: float) -> Divergence:
    """log q(θ)/π(θ) at one draw from q, plus an allowance for rounding."""
    with full_precision():
        log_prior = float(problem.log_prior(theta[None])[0])
    allowance = _ACCUMULATED * (abs(log_density) + abs(log_prior))
    if not allowance <= _MOST_ALLOWANCE:
        return withheld(f"the prior has next to no mass at this draw ({_ADVICE})", "no KL")
    return Divergence(max(0.0, float(log_density) - log_prior + allowance), "exact")


def _sensitivity(problem: Problem, theta: np.ndarray) -> float:
    """How many nats the log posterior moves by when θ changes in its last digits."""
    signs = random_stream(0, "nudges").choice([-1.0, 1.0], size=theta.shape)
    both = np.concatenate([theta, theta * (1 + _NUDGE * signs)])
    terms = [problem.lam * risks_of(problem, both)]
    if isinstance(problem, Continuous):
        with full_precision():
            terms.append(np.asarray(problem.log_prior(both)))
    changes = [np.abs(term[len(theta) :] - term[: len(theta)]) for term in terms]
    # The median, as a point on the edge of a step or of the prior's support is no sign of rounding.
    return float(np.median(sum(changes)))


def why_unresolved(normal: Normal) -> str | None:
    """Why a closed form on this normal says nothing of its draws in float64, if so."""
    pivots = normal.covariance_factor if normal.is_diagonal else normal.covariance_factor.diagonal()
    if pivots.min() < _LEAST_DEVIATION:
        return f"a deviation of {pivots.min():.0e} underflows when it is squared ({_ADVICE})"
    steps = _UNIT * (np.abs(normal.mean) + np.sqrt(normal.variances))
    in_deviations = (
        steps / pivots
        if normal.is_diagonal
        else solve_triangular(normal.covariance_factor, np.diag(steps), lower=True)
    )
    if np.abs(in_deviations).max() > _COARSEST_ROUNDING:
        return f"the Gaussian is so narrow that rounding blurs it ({_ADVICE})"
    return None
