"""`certify`: put a posterior's risk and KL into a bound, and keep the account of ε."""

from typing import Any

from .._support import checks
from ..core.problem import Problem
from ..posteriors.base import Posterior
from .bound import lowest_value
from .budget import Budget
from .bundled import BUNDLED
from .certificate import Certificate, NoBound
from .one_class import rows_of_class
from .registry import bound_named

_PRIOR_FIXED = (
    "The prior was fixed without looking at these examples. That covers its mean and variance, "
    "and any scaling, encoding, imputation, centring or choice of features."
)
_ONE_CLASS = "Nothing is claimed of another class. Bounds on k classes hold together at ε/k each."
_BY_STATUS = {
    "certified": (
        "This is the only run of the sampler: it was not picked among seeds, settings or values "
        "of λ, nor repeated after an alarm. The probability is over the data and that run together."
    ),
    "estimated": "The KL is an estimate, so this value estimates the bound and certifies nothing.",
}


def certify(
    posterior: Posterior,
    bound: str = "kl",
    eps: float = 0.05,
    *,
    allow_estimate: bool = False,
    t: float | None = None,
    test: Problem | None = None,
    on_class: Any = None,
) -> Certificate:
    """Bound the true risk of a predictor drawn from a posterior, with probability 1 − eps.

    Parameters
    ----------
    posterior
        From `fit` or `tune`. For one predictor, from `posterior.draw`, the bound is on that one.
    bound
        "kl", "catoni", "mcallester", "hoeffding", or a name given to `register_bound`. Three
        bound other things: "hinge" the hinge risk of a draw, "vote" the error of the majority
        vote, and "holdout" the risk of the posterior mean. "progressive" is for `fit_in_stages`.
    eps
        The chance that the certificate is false.
    allow_estimate
        Accept a KL that is only estimated, as a chain's is. The result then certifies nothing.
    t
        The temperature of a bound that has one, fixed before the data were seen. By default it
        is the best of a grid, which is paid for in ε.
    test
        For "holdout": a problem on unseen examples.
    on_class
        A label, to bound the error on the rows of that class alone.

    Returns
    -------
    Certificate
        Print it for the statement in words, with all that it assumes.

    Raises
    ------
    ValueError
        If the bound does not apply. The message says why.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(1000, 2))
    >>> posterior = bp.fit(bp.problem("classification", X, X[:, 0] > 0), "vb-full")
    >>> certificate = bp.certify(posterior)
    >>> certificate.status, certificate.risk < certificate.value < 0.1
    ('certified', True)
    >>> bp.certify(posterior.draw(seed=0), "catoni").about
    'the true risk of this predictor'
    """
    if not isinstance(posterior, Posterior):
        raise TypeError(f"certify needs the result of bp.fit(...), not {type(posterior).__name__}.")
    kind, eps = bound_named(bound), checks.fraction("eps (ε)", eps)
    t = None if t is None else checks.positive_number("t", t)
    subject, budget = kind.subject, Budget(eps)
    rows = subject.rows(posterior.problem, test)
    if on_class is not None:
        rows, label = rows_of_class(rows, on_class)
    if reason := rows.certificate_refusal or kind(rows).refusal():
        raise NoBound(reason)

    posterior.refuse_changed_problem()
    about = subject.about(posterior, budget)
    kl = _usable_kl(posterior, allow_estimate) if kind.uses_kl else None
    risk = subject.empirical_risk(posterior, rows, budget)
    if not subject.uses_test:
        _pay_for_the_prior(posterior, budget)
    value = lowest_value(kind(rows), bound, risk, kl or 0.0, budget, t)
    if on_class is not None:
        about += f" on the class {label}"
        budget.assume(_ONE_CLASS)
    is_estimate = kl is not None and posterior.kl_status == "estimated"
    is_users = bound not in BUNDLED
    return Certificate(
        value=value,
        status="estimated" if is_estimate else "unverified" if is_users else "certified",
        about=about,
        assumptions=tuple(budget.assumptions),
        bound=bound,
        eps=eps,
        spent=budget.account(),
        risk=risk,
        kl=kl,
        n=rows.independent_examples,
        # A constant predictor makes no error on one class, so it is no yardstick there.
        constant_risk=subject.constant_risk(rows) if on_class is None else None,
        is_users=is_users,
        posterior_digest=posterior.digest,
    )


def _usable_kl(posterior: Posterior, allow_estimate: bool) -> float:
    if posterior.kl is None:
        raise NoBound(f"the KL is unknown, as {posterior.divergence.why_unknown}")
    if posterior.kl_status == "estimated" and not allow_estimate:
        raise ValueError(
            "This posterior's KL is only estimated, so it gives no certificate. Fit with 'smc' or "
            "a VB backend, or pass allow_estimate=True for an estimate of the bound."
        )
    return posterior.kl


def _pay_for_the_prior(posterior: Posterior, budget: Budget) -> None:
    history = posterior.problem.tuning_history
    if history.refusal is not None:
        raise NoBound(history.refusal)
    budget.split_among(history.priors, "priors")
    tried = (
        "This is the only prior that was tried on these examples."
        if history.priors == 1
        else f"It is one of {history.priors} such priors, which share ε equally. No other "
        "was tried on these examples."
    )
    budget.assume(_PRIOR_FIXED, tried, *history.notes)
    if posterior.kl_status in _BY_STATUS:
        budget.assume(_BY_STATUS[posterior.kl_status])
