"""`certify`: a posterior's bound, with what it rests on."""

import math
from dataclasses import dataclass
from typing import Literal

from .. import checks
from ..posteriors.base import Posterior
from .formulas import BOUNDS, TEMPERED, UNTEMPERED, kl_inverse, temperature_grid

# The share of ε that pays for a Monte Carlo mean of the empirical risk.
_MONTE_CARLO_SHARE = 0.02

_PRIOR_FIXED = (
    "The prior was fixed without looking at these examples. That covers its mean and variance, "
    "and any scaling, encoding, imputation, centring or choice of features."
)
_ABOUT_DRAWS = (
    "The bound is on the mean true risk of a predictor drawn from the posterior, "
    "not on that of the posterior mean or of the vote."
)
_BY_STATUS = {
    "exact": "This is the only prior that was tried on these examples.",
    "certified": (
        "This is the only prior that was tried on these examples, and the only run of the sampler: "
        "it was not picked among seeds, settings or values of λ, nor repeated after an alarm. "
        "The probability is over the data and that run together."
    ),
    "estimated": "The KL is an estimate, so this value estimates the bound and certifies nothing.",
}


@dataclass(frozen=True)
class Certificate:
    """With probability 1 − eps, the drawn predictor's true risk is at most `value` on average."""

    value: float
    status: Literal["certified", "estimated"]
    assumptions: tuple[str, ...]
    bound: str
    eps: float
    #: What went into the bound: the certified loss's empirical mean, the KL and N.
    risk: float
    kl: float
    n: int


def certify(
    posterior: Posterior,
    bound: str = "kl",
    eps: float = 0.05,
    *,
    allow_estimate: bool = False,
    t: float | None = None,
) -> Certificate:
    """Bound the true risk with `kl`, `catoni`, `mcallester` or `hoeffding`.

    `t` is the temperature of `catoni` and `hoeffding`, fixed before the data were seen. By
    default it is the best of a grid, which is paid for in ε.
    """
    if not isinstance(posterior, Posterior):
        raise TypeError(f"certify needs the result of bp.fit(...), not {type(posterior).__name__}.")
    checks.known_name("bound", bound, BOUNDS)
    eps = checks.fraction("eps (ε)", eps)
    if t is not None and bound not in TEMPERED:
        raise ValueError(f"The {bound} bound has no temperature t.")
    problem = posterior.problem
    if problem.certificate_refusal is not None:
        raise ValueError(f"No bound applies: {problem.certificate_refusal}.")
    kl = _usable_kl(posterior, allow_estimate)

    assumptions = [_ABOUT_DRAWS, *problem.assumptions, _PRIOR_FIXED]
    assumptions.append(_BY_STATUS[posterior.kl_status])
    n, remaining = problem.independent_examples, eps
    risk, draws = posterior.certified_risk
    risk = min(1.0, max(0.0, checks.finite_number("The empirical risk", risk)))
    if draws is not None:
        spent = _MONTE_CARLO_SHARE * eps
        risk, remaining = kl_inverse(risk, -math.log(spent) / draws), eps - spent
        assumptions.append(
            f"The empirical risk is an upper limit from {draws} fresh draws, at a cost of "
            f"{spent:g} of ε."
        )
    if bound in UNTEMPERED:
        value = UNTEMPERED[bound](risk, kl, n, remaining)
    elif t is None:
        grid = temperature_grid(n)
        value = min(TEMPERED[bound](risk, kl, n, remaining / len(grid), each) for each in grid)
        assumptions.append(f"t is the best of {len(grid)} values set by N, which share ε equally.")
    else:
        value = TEMPERED[bound](risk, kl, n, remaining, checks.positive_number("t", t))
        assumptions.append(f"t = {t:g} was fixed before the data were seen.")
    return Certificate(
        value=min(1.0, value),
        status="estimated" if posterior.kl_status == "estimated" else "certified",
        assumptions=tuple(assumptions),
        bound=bound,
        eps=eps,
        risk=risk,
        kl=kl,
        n=n,
    )


def _usable_kl(posterior: Posterior, allow_estimate: bool) -> float:
    if posterior.kl is None:
        raise ValueError(f"No bound: the KL is unknown, as {posterior.divergence.why_unknown}.")
    if posterior.kl_status == "estimated" and not allow_estimate:
        raise ValueError(
            "This posterior's KL is only estimated, so it gives no certificate. Fit with 'smc' or "
            "a VB backend, or pass allow_estimate=True for an estimate of the bound."
        )
    return posterior.kl
