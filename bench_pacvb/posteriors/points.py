"""What particles and chains share: a posterior on finitely many weighted points."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from ..problems.base import Average, Problem
from .alarms import from_radius
from .base import Divergence, KLStatus, Posterior, risks_of

# A correct run has P(K̂ < −x) ≤ exp(−x).
LOWEST_CREDIBLE_KL = -7.0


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
        """K̂ = −λ·risk − log Ẑ, which stands for the KL in every bound."""
        kl = -self.problem.lam * self.risk - log_z
        if kl < LOWEST_CREDIBLE_KL:
            fault = f"its log Z implies a KL of {kl:.1f}, which a correct run does not give"
            return Divergence(None, "unknown", why_unknown=fault, alarms=(f"broken run: {fault}",))
        return Divergence(max(0.0, kl), status, log_z)
