"""What particles and chains share: a posterior on finitely many weighted points."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from .._support.numerics import random_stream
from ..core.capabilities import Average
from ..core.problem import Problem
from .alarms import from_radius
from .base import Divergence, KLStatus, Posterior, risks_of
from .rounding import NUDGED_POINTS, divergence_from_log_z


class Points(Posterior):
    def __init__(
        self,
        problem: Problem,
        theta: np.ndarray,
        weights: np.ndarray,
        alarms: Iterable[str],
        diagnostics: Mapping[str, float] | None,
    ) -> None:
        super().__init__(problem, alarms, diagnostics)
        if theta.shape[1:] != (problem.dimension,) or len(theta) == 0:
            raise ValueError(
                f"Draws must be rows of {problem.dimension} numbers, not of shape {theta.shape}."
            )
        self._theta = theta
        self._weights = weights

    @property
    def mean(self) -> np.ndarray:
        return self._weights @ self._theta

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

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(self._theta, size=count, p=self._weights)

    def _support(self) -> tuple[np.ndarray, np.ndarray]:
        return self._theta, self._weights

    def mean_risk(self, problem: Problem, *, certified: bool) -> Average:
        if problem is self.problem and not certified:
            return Average(float(self._weights @ self._risks))
        return Average(float(self._weights @ risks_of(problem, self._theta, certified=certified)))

    def _divergence_from(self, log_z: float, status: KLStatus) -> Divergence:
        draws = self._draw(NUDGED_POINTS, random_stream(0, "nudged points"))
        return divergence_from_log_z(self.problem, log_z, self.risk, status, draws)
