"""Priors centred on a fit to rows that the certificate leaves out."""

from typing import NamedTuple, cast

import numpy as np

from .._support import checks
from ..core.problem import Problem
from ..core.tuning_history import TuningHistory
from ..distributions.normal import Normal
from ..outputs.labels import refuse_other_classes
from ..posteriors.base import Posterior
from ..posteriors.points import Points
from ..priors.gaussian import GaussianPrior
from ..problems.assembly.problem import Assembled
from ..problems.examples import OnExamples, with_examples
from ..problems.factorization import Factorization
from .informed_matrix import MATRIX_VARIANCES, informed_matrix
from .kernels import with_shared_kernel
from .other_rows import (
    counted,
    for_prediction,
    forecast_from,
    has_idle_weights,
    informed_by,
    rows_set_aside,
)
from .search import Search

# Of the variance of the fit. A prior that is surer than that fit usually does best.
_VARIANCE_FACTORS = (1 / 64, 1 / 16, 1 / 4, 1.0)
# Weights that a fit leaves at the prior make its typical variance far too wide for the others.
_FACTORS_WITH_IDLE_WEIGHTS = (1 / 256, 1 / 32, 1 / 4)
# In nats, under a narrow informed prior.
_EXPECTED_KL = 0.5


class Informed(NamedTuple):
    problem: Problem
    #: Candidates that depend on the prior rows alone.
    variances: list[float]
    #: The problem on the prior rows. A matrix's is not kept.
    teacher: OnExamples | None = None


def informed_problem(
    problem: Problem, informed: Problem | float, search: Search, rng: np.random.Generator
) -> Informed:
    """`informed` is a problem on other rows, or the share of this one's rows to set aside."""
    if isinstance(problem, Factorization):
        return _of_matrix(problem, informed, rng)
    if not isinstance(problem.prior, GaussianPrior):
        raise ValueError("Only a Gaussian prior on θ, or a matrix's, can be informed.")
    problem = with_examples(problem)
    if isinstance(informed, Problem):
        if type(informed) is type(problem):
            problem, informed = with_shared_kernel(problem, with_examples(informed))
            refuse_other_classes("informed", informed.classes, problem.classes)
        if type(informed) is not type(problem) or informed.dimension != problem.dimension:
            raise ValueError(f"informed is {informed!r}, which does not match {problem!r}.")
        informed = with_examples(informed)
        problem.refuse_shared_examples("informed", informed)
        # Its own prior might have seen the certified rows.
        teacher = informed.with_prior(problem.prior.variance, problem.prior.mean)
    else:
        teacher, problem = _set_aside(problem, informed, rng)
        problem, teacher = with_shared_kernel(problem, teacher)
    fitted = _normal_on_one_mode(search.fit(for_prediction(teacher)))
    typical = float(np.exp(2 * fitted.log_det_factor / fitted.dimension))
    note = (
        f"The prior is centred on a fit to {counted(teacher, 'other ')}, which are independent "
        "of the certified ones."
    )
    centred = problem.with_prior(typical, fitted.mean).with_tuning_history(
        informed_by(teacher, note)
    )
    factors = _FACTORS_WITH_IDLE_WEIGHTS if has_idle_weights(problem) else _VARIANCE_FACTORS
    return Informed(centred, [factor * typical for factor in factors], teacher)


def with_forecast(
    informed: Informed, search: Search, eps: float, rng: np.random.Generator
) -> Informed:
    """One variance, and a temperature for Catoni's bound, so that no choice costs any ε."""
    if informed.teacher is None:
        raise ValueError('A matrix has no forecast of its bound. Tune it by="bound".')
    forecast = forecast_from(informed.teacher, search, eps, rng)
    history = TuningHistory(forecast=forecast._replace(nats=forecast.nats + _EXPECTED_KL))
    # The narrowest but one: the certified rows can move the posterior, at a small KL.
    variance = informed.variances[1]
    return Informed(informed.problem.with_tuning_history(history), [variance])


def _of_matrix(
    problem: Factorization, informed: Problem | float, rng: np.random.Generator
) -> Informed:
    if not isinstance(informed, Problem):
        informed, rest = _set_aside(problem, informed, rng)
        problem = cast(Factorization, rest)
    return Informed(informed_matrix(informed, problem, rng), list(MATRIX_VARIANCES))


def _normal_on_one_mode(fit: Posterior) -> Normal:
    """A sampler may see both sides of a symmetry, whose mean would say nothing."""
    model = fit.problem.model if isinstance(fit.problem, Assembled) else None
    if model is None or not (model.has_symmetries and isinstance(fit, Points)):
        return fit.as_normal()
    theta, weights = fit.weighted_points()
    return Normal.from_draws(model.in_one_mode(theta), weights)


def _set_aside(
    problem: OnExamples, share: float, rng: np.random.Generator
) -> tuple[OnExamples, OnExamples]:
    share = checks.fraction("informed", share)
    informing, certified = rows_set_aside(problem, "informed", share, rng)
    return problem.subset(informing), problem.subset(certified)
