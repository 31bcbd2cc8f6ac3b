"""Priors centred on a fit to rows that the certificate leaves out."""

from typing import NamedTuple, cast

import numpy as np

from .._support import checks
from ..core.problem import Problem
from ..core.tuning_history import TuningHistory
from ..distributions.normal import Normal
from ..models.function import Function
from ..models.network import Network
from ..models.single_index import SingleIndex
from ..outputs.labels import refuse_other_classes
from ..posteriors.base import Posterior
from ..posteriors.points import Points
from ..priors.gaussian import GaussianPrior
from ..problems.assembly.problem import Assembled
from ..problems.examples import OnExamples, with_examples
from ..problems.factorization import Factorization
from ..problems.overlap import row_hashes
from .informed_matrix import MATRIX_VARIANCES, informed_matrix
from .kernels import with_shared_kernel
from .search import Search

# Of the variance of the fit. A prior that is surer than that fit usually does best.
_VARIANCE_FACTORS = (1 / 64, 1 / 16, 1 / 4, 1.0)
# At the usual λ a network's fit leaves most weights at the prior, and its mean predicts worse.
_COLDER_FOR_A_NETWORK = 8
# Those idle weights also make its typical variance far too wide for the others.
_FACTORS_FOR_A_NETWORK = (1 / 256, 1 / 32, 1 / 4)


class Informed(NamedTuple):
    problem: Problem
    #: Candidates that depend on the prior rows alone.
    variances: list[float]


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
        teacher, problem = _set_aside(problem, checks.fraction("informed", informed), rng)
        problem, teacher = with_shared_kernel(problem, teacher)
    # The problem's own λ may have been chosen on the certified rows, so it has no say here.
    is_network = isinstance(getattr(problem, "model", None), Network | Function)
    lam = teacher.usual_lam * (_COLDER_FOR_A_NETWORK if is_network else 1)
    fitted = _normal_on_one_mode(search.fit(teacher.with_lam(lam)))
    typical = float(np.exp(2 * fitted.log_det_factor / fitted.dimension))
    note = (
        f"The prior is centred on a fit to {_counted(teacher, 'other ')}, which are independent "
        "of the certified ones."
    )
    tried = TuningHistory(
        notes=(note,),
        informants=(row_hashes(*teacher.examples()),),
        informing_groups=() if teacher.grouping is None else (teacher.grouping.keys,),
    )
    centred = problem.with_prior(typical, fitted.mean).with_tuning_history(tried)
    factors = _FACTORS_FOR_A_NETWORK if is_network else _VARIANCE_FACTORS
    return Informed(centred, [factor * typical for factor in factors])


def _of_matrix(
    problem: Factorization, informed: Problem | float, rng: np.random.Generator
) -> Informed:
    if not isinstance(informed, Problem):
        informed, rest = _set_aside(problem, checks.fraction("informed", informed), rng)
        problem = cast(Factorization, rest)
    return Informed(informed_matrix(informed, problem, rng), list(MATRIX_VARIANCES))


def _normal_on_one_mode(fit: Posterior) -> Normal:
    """A sampler sees both signs of a single index's direction, whose mean would say nothing."""
    model = fit.problem.model if isinstance(fit.problem, Assembled) else None
    if not (isinstance(model, SingleIndex) and isinstance(fit, Points)):
        return fit.as_normal()
    theta, weights = fit.weighted_points()
    return Normal.from_draws(model.in_one_mode(theta), weights)


def _set_aside(
    problem: OnExamples, share: float, rng: np.random.Generator
) -> tuple[OnExamples, OnExamples]:
    """Not stratified: that would make the certified rows depend on the others."""
    grouping = problem.grouping
    total, rows_of = (
        (problem.size, np.sort) if grouping is None else (grouping.count, grouping.rows_of)
    )
    count = round(share * total)
    if not 0 < count < total:
        raise ValueError(f"informed={share:g} of {_counted(problem)} leaves one part empty.")
    informing, certified = np.split(rng.permutation(total), [count])
    return problem.subset(rows_of(informing)), problem.subset(rows_of(certified))


def _counted(problem: Problem, which: str = "") -> str:
    return f"{problem.example_count} {which}{'groups' if problem.has_groups else 'examples'}"
