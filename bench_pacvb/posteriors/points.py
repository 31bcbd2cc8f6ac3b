"""What particles and chains share: a posterior on finitely many weighted points."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from ..core.capabilities import Average
from ..core.problem import Problem
from .alarms import from_radius
from .guards import risks_of
from .log_z import WithLogZ


class Points(WithLogZ):
    is_sample = True

    def __init__(
        self,
        problem: Problem,
        theta: np.ndarray,
        weights: np.ndarray,
        alarms: Iterable[str] = (),
        diagnostics: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(problem, alarms, diagnostics)
        if theta.shape[1:] != (problem.dimension,) or len(theta) == 0:
            raise ValueError(
                f"Draws must be rows of {problem.dimension} numbers, not of shape {theta.shape}."
            )
        self._theta = theta
        self._weights = weights

    @cached_property
    def _risks(self) -> np.ndarray:
        return risks_of(self.problem, self._theta)

    @property
    def alarms(self) -> tuple[str, ...]:
        if not self.problem.is_scale_free:
            return super().alarms
        sizes = [self.diagnostics.get(name, np.inf) for name in ("ess", "weight_ess")]
        radius = from_radius(self._theta, self._weights, self.problem.prior.variance, min(sizes))
        return (*super().alarms, *radius)

    def random_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(self._theta, size=count, p=self._weights)

    def _support(self) -> tuple[np.ndarray, np.ndarray]:
        return self._theta, self._weights

    def _identifying_arrays(self) -> list[np.ndarray]:
        return [*super()._identifying_arrays(), self._weights]

    def mean_risk(self, problem: Problem, *, certified: bool) -> Average:
        if problem is self.problem and not certified:
            return Average(float(self._weights @ self._risks))
        return Average(float(self._weights @ risks_of(problem, self._theta, certified=certified)))
