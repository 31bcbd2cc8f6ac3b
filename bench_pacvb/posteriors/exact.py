"""The Gibbs posterior itself."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from ..core.capabilities import Average
from ..core.problem import Problem
from .base import Posterior, mean_over_draws
from .divergence import Divergence
from .log_z import WithLogZ

_FRESH_DRAWS = 100_000


class Solution(NamedTuple):
    """An exact Gibbs posterior. `draw(count, rng)` gives independent draws."""

    log_z: float
    risk: float
    draw: Callable[[int, np.random.Generator], np.ndarray]
    #: Points and weights that give the mean of θ and of a vote better than draws do.
    nodes: tuple[np.ndarray, np.ndarray] | None = None
    certified_risk: float | None = None


@runtime_checkable
class Solvable(Protocol):
    """An exact answer.

    Examples
    --------
    >>> problem = bp.problem("regression", np.eye(2), [1.0, 2.0])
    >>> problem.capability(bp.extend.Solvable).solve().kl_status
    'exact'
    """

    def solve(self) -> Posterior:
        """The Gibbs posterior itself."""


class Exact(WithLogZ):
    def __init__(self, problem: Problem, solution: Solution) -> None:
        super().__init__(problem)
        self.solution = solution

    def random_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.solution.draw(count, rng)

    @cached_property
    def _fresh_draws(self) -> np.ndarray:
        return self._draws(_FRESH_DRAWS, 0, "fresh draws")

    def _support(self) -> tuple[np.ndarray, np.ndarray]:
        return self._fresh_draws, np.full(_FRESH_DRAWS, 1 / _FRESH_DRAWS)

    def weighted_points(self) -> tuple[np.ndarray, np.ndarray]:
        return self.solution.nodes or self._support()

    def kl_from_prior(self) -> Divergence:
        return self._divergence_from(self.solution.log_z, "exact")

    def mean_risk(self, problem: Problem, *, certified: bool) -> Average:
        known = self.solution.certified_risk if certified else self.solution.risk
        if problem is self.problem and known is not None:
            return Average(known)
        if certified:
            return super().mean_risk(problem, certified=True)
        return mean_over_draws(problem, self._fresh_draws)
