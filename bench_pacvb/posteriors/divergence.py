"""A KL with its status. A certificate pays for the rounding in it, or is withheld."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy.special import logsumexp

from .._support import checks
from .._support.numerics import random_stream

KLStatus = Literal["exact", "certified", "estimated", "unknown"]

ROUNDING_UNIT = float(np.finfo(np.float64).eps)
# Log Z is a sum over up to thousands of stages, each rounded to the size of the total.
ACCUMULATED_ROUNDING = 4096 * ROUNDING_UNIT
# In nats.
MOST_ALLOWANCE = 1.0
# A correct run has P(K̂ < −x) ≤ exp(−x).
LOWEST_CREDIBLE_KL = -7.0
ROUNDING_ADVICE = "centre and rescale the features and labels, or lower λ"
#: How many draws `sensitivity_to_rounding` needs.
NUDGED_POINTS = 16
# Far more than a draw's or a score's own rounding moves it.
_NUDGE = 256 * ROUNDING_UNIT


class Divergence(NamedTuple):
    """The KL from the prior, and how far it can be trusted.

    Parameters
    ----------
    kl
        In nats, or None if it is unknown.
    status
        "exact" for a closed form or an upper limit, which gives a certificate. "estimated" for
        anything with a Monte Carlo error. "certified" is for the `Particles` of a frozen run.
    log_z
        A sampler's estimate of log Z.
    why_unknown
        It completes "the KL is unknown, as ...".
    alarms
        Signs of a broken fit that the KL showed.

    Examples
    --------
    >>> bp.extend.Divergence(1.5, "exact").kl
    1.5
    """

    kl: float | None
    status: KLStatus
    log_z: float | None = None
    why_unknown: str = ""
    alarms: tuple[str, ...] = ()


def unknown(reason: str) -> Divergence:
    return Divergence(None, "unknown", why_unknown=reason)


def withheld(reason: str, alarm: str = "no KL") -> Divergence:
    return unknown(reason)._replace(alarms=(f"{alarm}: {reason}",))


def checked_claim(owner: str, claim: Divergence) -> Divergence:
    """What `kl_from_prior` of the class `owner` returned."""
    if not isinstance(claim, Divergence):
        raise TypeError(
            f'{owner}.kl_from_prior must return a Divergence, such as Divergence(kl, "exact"), '
            f"not {type(claim).__name__}."
        )
    if checks.known_name("KL status", claim.status, get_args(KLStatus)) == "unknown":
        return claim._replace(kl=None, why_unknown=claim.why_unknown or f"{owner} gives none")
    kl = checks.finite_number(f"The KL of {owner}", claim.kl)
    if kl < -1e-6:  # beyond any rounding
        return withheld(f"{owner}.kl_from_prior gives {kl:.3g}, but no KL is negative")
    return claim._replace(kl=max(0.0, kl))


def from_log_ratios(log_density: np.ndarray, log_prior: np.ndarray) -> Divergence:
    """The mean of log q/π over draws from q. It has a Monte Carlo error, so it is an estimate."""
    if (fault := fault_in_log_ratios(log_density, log_prior)) is not None:
        return fault
    return Divergence(max(0.0, float(np.mean(log_density - log_prior))), "estimated")


def fault_in_log_ratios(log_density: np.ndarray, log_prior: np.ndarray) -> Divergence | None:
    """An unknown KL with its reason, if log q and log π at draws from q can give none."""
    if not np.isfinite(log_density).all():
        return withheld("its log_density is not finite at some of its own draws")
    if not np.isfinite(log_prior).all():
        return unknown("it has mass where the prior has none")
    # The mean of π/q estimates at most 1, as importance sampling of the prior does.
    if np.log(len(log_prior)) - logsumexp(log_prior - log_density) < LOWEST_CREDIBLE_KL:
        return withheld("its log_density is too low to be normalised")
    return None


def at_one_draw(log_density: float, log_prior: float) -> Divergence:
    """log q(θ)/π(θ) at one draw from q, plus an allowance for rounding."""
    allowance = ACCUMULATED_ROUNDING * (abs(log_density) + abs(log_prior))
    if not allowance <= MOST_ALLOWANCE:
        return withheld(f"the prior has next to no mass at this draw ({ROUNDING_ADVICE})")
    return Divergence(max(0.0, log_density - log_prior + allowance), "exact")


def sensitivity_to_rounding(
    log_terms: Callable[[np.ndarray], Iterable[np.ndarray]], theta: np.ndarray
) -> float:
    """How many nats the terms move by, between them, when θ changes in its last digits."""
    signs = random_stream(0, "nudges").choice([-1.0, 1.0], size=theta.shape)
    terms = log_terms(np.concatenate([theta, theta * (1 + _NUDGE * signs)]))
    changes = sum(np.abs(term[len(theta) :] - term[: len(theta)]) for term in terms)
    # The median, as a point on the edge of a step or of a support is no sign of rounding.
    return float(np.median(changes))


def blurred_by_rounding(allowance: float) -> Divergence:
    return withheld(f"rounding may have moved it by {allowance:.2g} nats ({ROUNDING_ADVICE})")
