"""The Gibbs posterior itself."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from .._support.numerics import random_stream
from ..core.capabilities import Average
from ..core.problem import Problem
from .base import Divergence, Posterior, risks_of
from .rounding import NUDGED_POINTS, divergence_from_log_z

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
    """An exact answer."""

    def solve(self) -> Posterior:
        """The Gibbs posterior itself."""


class Exact(Posterior):
    def __init__(self, problem: Problem, solution: Solution) -> None:
        super().__init__(problem, (), None)
        self.solution = solution

    @property
    def mean(self) -> np.ndarray:
        theta, weights = self.weighted_points()
        return weights @ theta

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.solution.draw(count, rng)

    @cached_property
    def _fresh_draws(self) -> np.ndarray:
        return self._draw(_FRESH_DRAWS, random_stream(0, "fresh draws"))

    def _support(self) -> tuple[np.ndarray, np.ndarray]:
        return self._fresh_draws, np.full(_FRESH_DRAWS, 1 / _FRESH_DRAWS)

    def weighted_points(self) -> tuple[np.ndarray, np.ndarray]:
        return self.solution.nodes or self._support()

    def _divergence(self) -> Divergence:
        draws = self._draw(NUDGED_POINTS, random_stream(0, "nudged points"))
        return divergence_from_log_z(self.problem, self.solution.log_z, self.risk, "exact", draws)

    def mean_risk(self, problem: Problem, *, certified: bool) -> Average:
        known = self.solution.certified_risk if certified else self.solution.risk
        if problem is self.problem and known is not None:
            return Average(known)
        risks = risks_of(problem, self._fresh_draws, certified=certified)
        return Average(float(risks.mean()), _FRESH_DRAWS)
