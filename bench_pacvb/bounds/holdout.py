"""The holdout bound: what unseen examples say about one fixed predictor."""

from typing import Any

from ..core.problem import Problem
from ..posteriors.base import Posterior
from ..posteriors.draw import Draw
from .budget import Budget
from .certificate import Certificate, NoBound
from .formulas import binomial_tail, chernoff
from .one_class import certified_part, worded_for


def holdout_limit(test: Problem, error: float, eps: float) -> float:
    """The binomial tail where errors are counted, and Chernoff's bound for any other mean loss."""
    n = test.independent_examples
    if test.classes is not None and test.grouping is None:
        return binomial_tail(round(error * n), n, eps)
    return chernoff(min(1.0, max(0.0, error)), n, eps)


def holdout_certificate(
    posterior: Posterior, test: object, eps: float, on_class: Any = None
) -> Certificate:
    fitted = posterior.problem
    if not isinstance(test, Problem):
        raise NoBound("the holdout bound needs test=, a problem built on unseen examples")
    fitted.labelling.refuse_other("test", test.labelling)
    if type(test) is not type(fitted) or test.dimension != fitted.dimension:
        raise ValueError(f"test is {test!r}, which does not match the fitted {fitted!r}.")
    if test.certificate_refusal is not None:
        raise NoBound(test.certificate_refusal)
    if not test.judges_predictions:
        raise NoBound(f"{type(test).__name__} does not score a single predictor")
    fitted.refuse_as_other_rows("test", test)
    test = certified_part(test, on_class)
    error = test.metrics_of_mean(posterior)["test_error_mean"]
    subject = "this predictor" if isinstance(posterior, Draw) else "the posterior mean"
    certificate = Certificate(
        value=holdout_limit(test, error, eps),
        status="certified",
        about=f"the true risk of {subject}",
        assumptions=(
            *test.assumptions,
            "These test examples had no part in fitting, scaling or choosing the predictor.",
        ),
        bound="holdout",
        eps=eps,
        spent=Budget(eps).account(),
        risk=error,
        kl=None,
        n=test.independent_examples,
        constant_risk=test.constant_risk,
    )
    return worded_for(test, certificate)
