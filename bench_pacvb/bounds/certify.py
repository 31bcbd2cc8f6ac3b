"""`certify`: put a posterior's risk and KL into a bound, and keep the account of ε."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from .._support import checks
from ..core.capabilities import BoundedMargins
from ..core.problem import Problem
from ..posteriors.base import Posterior
from ..posteriors.draw import Draw
from ..priors.gaussian import GaussianPrior
from . import formulas
from .budget import Budget
from .certificate import Certificate, NoBound
from .formulas import BOUNDS, TEMPERED, UNTEMPERED
from .holdout import holdout_certificate
from .one_class import certified_part, worded_for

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
_ABOUT_ONE = (
    "The bound is on this very predictor, which is draw {number} of its posterior. That posterior "
    "was not picked among others for the luck of its draws. The probability is over the data and "
    "the draw together."
)
_ABOUT_VOTE = (
    "The bound is on the majority vote of the posterior, which errs at most twice as often as a "
    "draw. It is not on the posterior mean, unless the two agree, as they do for a Gaussian."
)
_BY_STATUS = {
    "exact": (),
    "certified": (
        "This is the only run of the sampler: it was not picked among seeds, settings or values "
        "of λ, nor repeated after an alarm. The probability is over the data and that run "
        "together.",
    ),
    "estimated": (
        "The KL is an estimate, so this value estimates the bound and certifies nothing.",
    ),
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
    """Bound the true risk of a draw with `kl`, `catoni`, `mcallester` or `hoeffding`.

    `hinge` bounds its hinge risk, and `vote` the error of the majority vote. `holdout` bounds the
    risk of the posterior mean from `test`, a problem on unseen examples.

    `t` is the temperature of `catoni`, `hoeffding` and `hinge`, fixed before the data were seen.
    By default it is the best of a grid, which is paid for in ε.

    `on_class`, a label, makes any of these a bound on the rows of that class alone.
    """
    if not isinstance(posterior, Posterior):
        raise TypeError(f"certify needs the result of bp.fit(...), not {type(posterior).__name__}.")
    checks.known_name("bound", bound, [*BOUNDS, "hinge", "vote", "holdout"])
    eps = checks.fraction("eps (ε)", eps)
    if t is not None and bound not in (*TEMPERED, "hinge"):
        raise ValueError(f"The {bound} bound has no temperature t.")
    t = None if t is None else checks.positive_number("t", t)
    if bound == "holdout":
        return holdout_certificate(posterior, test, eps, on_class)
    if test is not None:
        raise ValueError(f"The {bound} bound takes no test examples: only holdout does.")
    problem = certified_part(posterior.problem, on_class)
    if problem.certificate_refusal is not None:
        raise NoBound(problem.certificate_refusal)
    if bound == "vote" and problem.classes is None:
        raise NoBound("a majority vote needs a problem that predicts one of two classes")
    if bound == "vote" and isinstance(posterior, Draw):
        raise NoBound("one predictor has no vote: certify it with the kl bound")

    draft = _Draft(posterior, problem, _usable_kl(posterior, allow_estimate), Budget(eps))
    about = draft.subject(bound)
    risk, value = draft.on_hinge(t) if bound == "hinge" else draft.on_certified_loss(bound, t)
    certificate = Certificate(
        value=value,
        status="estimated" if posterior.kl_status == "estimated" else "certified",
        about=about,
        assumptions=tuple(draft.assumptions),
        bound=bound,
        eps=eps,
        spent=draft.budget.account(),
        risk=risk,
        kl=draft.kl,
        n=problem.independent_examples,
        constant_risk=_constant_hinge(problem) if bound == "hinge" else problem.constant_risk,
    )
    return worded_for(problem, certificate)


@dataclass
class _Draft:
    """Each `on_` method returns the empirical risk and the bound, and notes what they cost."""

    posterior: Posterior
    #: The posterior's own problem, or its rows of one class.
    problem: Problem
    kl: float
    budget: Budget
    assumptions: list[str] = field(default_factory=list)

    def subject(self, bound: str) -> str:
        """What the bound is about."""
        risk = "hinge risk" if bound == "hinge" else "risk"
        if isinstance(self.posterior, Draw):
            self.budget.leave_for_other_draws(self.posterior.number)
            self.assumptions.append(_ABOUT_ONE.format(number=self.posterior.number))
            return f"the true {risk} of this predictor"
        self.assumptions.append(_ABOUT_VOTE if bound == "vote" else _ABOUT_DRAWS)
        return (
            "the true error of the vote" if bound == "vote" else f"the mean true {risk} of a draw"
        )

    def on_certified_loss(self, bound: str, t: float | None) -> tuple[float, float]:
        problem = self.problem
        self.assumptions += problem.assumptions
        risk, n = self._certified_risk(), problem.independent_examples
        self._pay_for_the_prior()
        if bound in TEMPERED:
            formula = partial(TEMPERED[bound], risk, self.kl, n)
            value = self._at_temperature(formula, t, formulas.temperature_grid(n))
        elif bound == "vote":
            value = 2 * formulas.seeger(risk, self.kl, n, self.budget.remaining)
        else:
            value = UNTEMPERED[bound](risk, self.kl, n, self.budget.remaining)
        return risk, min(1.0, value)

    def on_hinge(self, t: float | None) -> tuple[float, float]:
        problem: Any = self.problem
        n, spread = problem.independent_examples, _hinge_spread(problem)
        if t is not None and t >= (limit := formulas.hottest_hinge(n, spread)):
            raise NoBound(f"the hinge bound needs 2vt²c² < N, which here is t < {limit:.4g}")
        margins = problem.capability(BoundedMargins)
        risk, draws = self.posterior.mean_risk(margins.in_hinge_loss(), certified=False)
        if draws is not None:
            raise NoBound("the hinge risk is unbounded, and here known only from random draws")
        self.assumptions += [
            f"The loss is the hinge of a margin ⟨θ,a⟩, and no a can be longer than "
            f"{margins.margin_norm:g}, as was declared in advance.",
            *problem.assumptions[1:],
        ]
        self._pay_for_the_prior()
        formula = partial(formulas.hinge, risk, self.kl, n, spread=spread)
        return risk, self._at_temperature(formula, t, formulas.hinge_temperature_grid(n, spread))

    def _certified_risk(self) -> float:
        if self.problem is self.posterior.problem:
            risk, draws = self.posterior.certified_risk
        else:
            risk, draws = self.posterior.mean_risk(self.problem, certified=True)
        risk = min(1.0, max(0.0, checks.finite_number("The empirical risk", risk)))
        if draws is None:
            return risk
        spent = self.budget.spend("the Monte Carlo mean of the risk", _MONTE_CARLO_SHARE)
        self.assumptions.append(
            f"The empirical risk is an upper limit from {draws} fresh draws, at a cost of "
            f"{spent:g} of ε."
        )
        # Tuning may have preferred this candidate for the luck of these very draws.
        return formulas.chernoff(
            risk, draws, spent / self.posterior.problem.tuning_history.candidates
        )

    def _pay_for_the_prior(self) -> None:
        choices = self.posterior.problem.tuning_history
        self.budget.split_among(choices.priors, "priors")
        tried = (
            "This is the only prior that was tried on these examples."
            if choices.priors == 1
            else f"It is one of {choices.priors} such priors, which share ε equally. No other "
            "was tried on these examples."
        )
        by_status = _BY_STATUS[self.posterior.kl_status]
        self.assumptions += [_PRIOR_FIXED, tried, *choices.notes, *by_status]

    def _at_temperature(
        self, formula: Callable[[float, float], float], t: float | None, grid: list[float]
    ) -> float:
        if t is not None:
            self.assumptions.append(f"t = {t:g} was fixed before the data were seen.")
            return formula(self.budget.remaining, t)
        self.budget.split_among(len(grid), "values of t")
        self.assumptions.append(
            f"t is the best of {len(grid)} values set by N, which share ε equally."
        )
        return min(formula(self.budget.remaining, each) for each in grid)


def _hinge_spread(problem: Problem) -> float:
    """v·c², the most that a margin's variance can be under the prior."""
    if not problem.offers(BoundedMargins):
        raise NoBound("the hinge risk has a bound only in linear classification and ranking")
    if (norm := problem.capability(BoundedMargins).margin_norm) is None:
        raise NoBound("the hinge is unbounded unless input_norm, a limit on ‖x‖, is declared")
    if not isinstance(problem.prior, GaussianPrior) or problem.prior.mean.any():
        raise NoBound("the hinge bound needs a Gaussian prior centred on zero")
    return problem.prior.variance * norm**2


def _constant_hinge(problem: Problem) -> float | None:
    """A constant score of ±1 loses 2 on each error, and a tied pair loses 1."""
    return None if problem.constant_risk is None else 2 * problem.constant_risk


def _usable_kl(posterior: Posterior, allow_estimate: bool) -> float:
    if posterior.kl is None:
        raise NoBound(f"the KL is unknown, as {posterior.divergence.why_unknown}")
    if posterior.kl_status == "estimated" and not allow_estimate:
        raise ValueError(
            "This posterior's KL is only estimated, so it gives no certificate. Fit with 'smc' or "
            "a VB backend, or pass allow_estimate=True for an estimate of the bound."
        )
    return posterior.kl
