"""What a bound can be about. Each subject names itself, and measures its own empirical risk."""

import math
from typing import Any

from .._support import checks
from ..core.capabilities import BoundedMargins, Testable
from ..core.problem import Problem
from ..outputs.labels import refuse_other_classes
from ..posteriors.base import Draw, Posterior
from ..posteriors.fresh_draws import FreshDraws
from ..posteriors.monte_carlo import GuessedAverage
from ..posteriors.particles import Particles
from .budget import Budget
from .certificate import NoBound
from .formulas import chernoff
from .new_ids import why_new_ids_void_few_predictors

# The share of ε that pays for a Monte Carlo mean of the empirical risk.
_MONTE_CARLO_SHARE = 0.02


def _refuse_few_points_on_new_ids(posterior: Posterior) -> None:
    has_few_points = isinstance(posterior, Draw | Particles | FreshDraws)
    if has_few_points and (reason := why_new_ids_void_few_predictors(posterior.problem)):
        raise NoBound(reason)


class Subject:
    """The risk of a draw in the certified loss. The other subjects say how they differ."""

    #: True if the bound rests on unseen examples, and so on no prior and no KL.
    uses_test = False
    ceiling = 1.0
    risk_name = "risk"

    def rows(self, fitted: Problem, test: Any) -> Problem:
        """The examples that the bound rests on."""
        if test is not None:
            raise ValueError("This bound takes no test examples: only holdout does.")
        return fitted

    def about(self, posterior: Posterior, budget: Budget) -> str:
        _refuse_few_points_on_new_ids(posterior)
        if isinstance(posterior, Draw):
            # The k-th draw keeps 1/k(k+1) of what remains. Over all k, those shares add up to one.
            kept = 1 / (posterior.number * (posterior.number + 1))
            budget.spend("the posterior's other draws", 1 - kept)
            budget.assume(
                f"The bound is on this very predictor, which is draw {posterior.number} of its "
                "posterior. That posterior was not picked among others for the luck of its draws. "
                "The probability is over the data and the draw together."
            )
            return f"the true {self.risk_name} of this predictor"
        budget.assume(
            "The bound is on the mean true risk of a predictor drawn from the posterior, "
            "not on that of the posterior mean or of the vote."
        )
        return f"the mean true {self.risk_name} of a draw"

    def empirical_risk(self, posterior: Posterior, rows: Problem, budget: Budget) -> float:
        budget.assume(*rows.assumptions)
        is_own = rows is posterior.problem
        average = posterior.certified_risk if is_own else posterior.mean_risk(rows, certified=True)
        risk, draws = average
        risk = min(1.0, max(0.0, checks.finite_number("The empirical risk", risk)))
        if draws is None:
            return risk
        spent = budget.spend("the Monte Carlo mean of the risk", _MONTE_CARLO_SHARE)
        budget.assume(
            f"The empirical risk is an upper limit from {draws} fresh draws, at a cost of "
            f"{spent:g} of ε."
        )
        # Tuning may have preferred this candidate for the luck of these very draws.
        spent /= posterior.problem.tuning_history.candidates
        if isinstance(average, GuessedAverage):
            return min(1.0, risk + average.margin(spent))
        return chernoff(risk, draws, spent)

    def constant_risk(self, rows: Problem) -> float | None:
        return rows.constant_risk


class _ErrorOfVote(Subject):
    def about(self, posterior: Posterior, budget: Budget) -> str:
        if isinstance(posterior, Draw):
            raise NoBound("one predictor has no vote: certify it with the kl bound")
        _refuse_few_points_on_new_ids(posterior)
        budget.assume(
            "The bound is on the majority vote of the posterior, which errs at most twice as often "
            "as a draw. It is not on the posterior mean, unless the two agree, as they do for a "
            "Gaussian on a linear model of two classes."
        )
        return "the true error of the vote"


class _HingeRisk(Subject):
    ceiling = math.inf
    risk_name = "hinge risk"

    def empirical_risk(self, posterior: Posterior, rows: Problem, budget: Budget) -> float:
        margins = rows.capability(BoundedMargins)
        risk, draws = posterior.mean_risk(margins.in_hinge_loss(), certified=False)
        if draws is not None:
            raise NoBound("the hinge risk is unbounded, and here known only from random draws")
        budget.assume(
            f"The loss is the hinge of a margin ⟨θ,a⟩, and no a can be longer than "
            f"{margins.margin_norm:g}, as was declared in advance.",
            *rows.assumptions[1:],  # the first names the certified loss
        )
        return risk

    def constant_risk(self, rows: Problem) -> float | None:
        """A constant score of ±1 loses 2 on each error, and a tied pair loses 1."""
        return None if rows.constant_risk is None else 2 * rows.constant_risk


class _RiskOfMean(Subject):
    uses_test = True

    def rows(self, fitted: Problem, test: Any) -> Problem:
        if not isinstance(test, Problem):
            raise NoBound("the holdout bound needs test=, a problem built on unseen examples")
        fitted.labelling.refuse_other("test", test.labelling)
        if type(test) is type(fitted):
            refuse_other_classes("test", test.classes, fitted.classes)
        if type(test) is not type(fitted) or test.dimension != fitted.dimension:
            raise ValueError(f"test is {test!r}, which does not match the fitted {fitted!r}.")
        if test.certificate_refusal is not None:
            raise NoBound(test.certificate_refusal)
        if not test.offers(Testable):
            raise NoBound(f"{type(test).__name__} does not score a single predictor")
        fitted.capability(Testable).refuse_as_other_rows("test", test)
        return test

    def about(self, posterior: Posterior, budget: Budget) -> str:
        if posterior.is_one_predictor:
            return "the true risk of this predictor"
        # Otherwise the score at the mean θ is another predictor, which may be far worse.
        is_at_mean = posterior.problem.is_linear_in_theta
        return "the true risk of " + ("the posterior mean" if is_at_mean else "the mean score")

    def empirical_risk(self, posterior: Posterior, rows: Problem, budget: Budget) -> float:
        unseen = "These test examples had no part in fitting, scaling or choosing the predictor."
        budget.assume(*rows.assumptions, unseen)
        test = rows.capability(Testable)
        scores = posterior.decision_function(test.examples()[0])
        risk = test.prediction_metrics(scores)["test_error_mean"]
        if math.isnan(risk):
            raise NoBound("the prediction is NaN on some of the test examples")
        return risk


RISK_OF_DRAW, ERROR_OF_VOTE = Subject(), _ErrorOfVote()
HINGE_RISK, RISK_OF_MEAN = _HingeRisk(), _RiskOfMean()
