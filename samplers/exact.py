"""`exact`: the Gibbs posterior itself, on the small problems that can solve themselves."""

from dataclasses import dataclass
from typing import Any

import bench_pacvb as bp
from bench_pacvb.posteriors.exact import Exact
from bench_pacvb.problems.capabilities import Solvable


@dataclass(frozen=True)
class ExactAnswer(bp.Backend):
    """The exact posterior, by sums over arcs or by quadrature."""

    requires = (Solvable,)
    family = "Truth"

    def fit(self, problem: Any, *, seed: int, effort: float) -> Exact:
        return Exact(problem, problem.solve())
