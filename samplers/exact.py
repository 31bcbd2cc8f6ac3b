"""`exact`: the Gibbs posterior itself, on the problems that can solve themselves."""

from dataclasses import dataclass

import bench_pacvb as bp
from bench_pacvb.extend import Posterior, Solvable


@dataclass(frozen=True)
class ExactAnswer(bp.Backend):
    """The exact posterior, by conjugacy, enumeration, sums over arcs or quadrature."""

    requires = (Solvable,)
    family = "Truth"

    def memory(self, problem: bp.Problem, effort: float) -> float:
        """A conjugate answer has a full covariance."""
        dimension = problem.dimension
        return 8.0 * 6 * dimension * (dimension if problem.offers(bp.Continuous) else 1)

    def fit(self, problem: bp.Problem, *, seed: int, effort: float) -> Posterior:
        return problem.capability(Solvable).solve()
