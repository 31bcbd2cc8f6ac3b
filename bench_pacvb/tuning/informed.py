"""Priors centred on a fit to rows that the certificate leaves out."""

from typing import NamedTuple

import numpy as np

from .. import checks
from ..problems.base import Choices, Problem
from ..problems.normal import GaussianPrior
from ..problems.overlap import row_hashes
from .search import Search

# Of the variance of the fit. A prior that is surer than that fit usually does best.
_VARIANCE_FACTORS = (1 / 64, 1 / 16, 1 / 4, 1.0)


class Informed(NamedTuple):
    problem: Problem
    #: Candidates that depend on the prior rows alone.
    variances: list[float]


def informed_problem(
    problem: Problem, informed: Problem | float, search: Search, rng: np.random.Generator
) -> Informed:
    """`informed` is a problem on other rows, or the share of this one's rows to set aside."""
    if not isinstance(problem.prior, GaussianPrior):
        raise ValueError("Only a Gaussian prior on θ can be informed.")
    if isinstance(informed, Problem):
        if type(informed) is not type(problem) or informed.dimension != problem.dimension:
            raise ValueError(f"informed is {informed!r}, which does not match {problem!r}.")
        problem.refuse_as_other_rows("informed", informed)
        # Its own prior might have seen the certified rows.
        teacher = informed.with_prior(problem.prior.variance, problem.prior.mean)
    else:
        teacher, problem = _set_aside(problem, checks.fraction("informed", informed), rng)
    # The problem's own λ may have been chosen on the certified rows, so it has no say here.
    fitted = search.fit(teacher.with_lam(teacher.usual_lam)).as_normal()
    typical = float(np.exp(2 * fitted.log_det_root / fitted.dimension))
    note = (
        f"The prior is centred on a fit to {teacher.size} other examples, which are independent "
        "of the certified ones."
    )
    choices = Choices(notes=(note,), informants=(row_hashes(*teacher.examples()),))
    centred = problem.with_prior(typical, fitted.mean).after(choices)
    return Informed(centred, [factor * typical for factor in _VARIANCE_FACTORS])


def _set_aside(problem: Problem, share: float, rng: np.random.Generator) -> tuple[Problem, Problem]:
    """Not stratified: that would make the certified rows depend on the others."""
    count = round(share * problem.size)
    if not 0 < count < problem.size:
        raise ValueError(f"informed={share:g} of {problem.size} examples leaves one part empty.")
    prior_rows, certified_rows = np.split(rng.permutation(problem.size), [count])
    return problem.subset(np.sort(prior_rows)), problem.subset(np.sort(certified_rows))
