"""`exact`: the Gibbs posterior itself, on the problems that can solve themselves."""

from dataclasses import dataclass
from typing import Any

import bench_pacvb as bp
from bench_pacvb.posteriors.base import Posterior
from bench_pacvb.posteriors.exact import Solvable


@dataclass(frozen=True)
class ExactAnswer(bp.Backend):
    """The exact posterior, by conjugacy, enumeration, sums over arcs or quadrature."""

    requires = (Solvable,)
    family = "Truth"

    def memory(self, problem: Any, effort: float) -> float:
        """A conjugate answer has a full covariance."""
        dimension = problem.dimension
        return 8.0 * 6 * dimension * (dimension if problem.offers(bp.Continuous) else 1)

    def fit(self, problem: Any, *, seed: int, effort: float) -> Posterior:
        return problem.capability(Solvable).solve()
