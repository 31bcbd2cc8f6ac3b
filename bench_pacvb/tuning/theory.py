"""The λ and the prior that an oracle inequality suggests."""

import math
from typing import Protocol, runtime_checkable

from ..core.errors import Unsupported
from ..core.problem import Problem
from ..priors.gaussian import GaussianPrior


@runtime_checkable
class HasOwnTheory(Protocol):
    def as_in_theory(self) -> Problem: ...


def as_in_theory(problem: Problem) -> Problem:
    if problem.offers(HasOwnTheory):
        return problem.capability(HasOwnTheory).as_in_theory()
    if not isinstance(problem.prior, GaussianPrior):
        raise Unsupported("The theory's λ = √(nd) and v = 1/√d are for a Gaussian prior on θ.")
    n, d = problem.independent_examples, problem.dimension
    return problem.with_prior(1 / math.sqrt(d)).with_lam(math.sqrt(n * d))
