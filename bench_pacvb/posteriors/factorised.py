"""A mean-field posterior over two blocks of vectors, each vector an independent Gaussian."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._support.numerics import random_stream
from ..core.capabilities import Average, ConjugateBlocks
from ..core.problem import Problem
from ..distributions.triangles import packed
from .base import Divergence, Posterior, fitted_array
from .rounding import divergence_from_density


class Factorised(Posterior):
    """For each block, means (k, m) and covariances (k, k, m)."""

    def __init__(
        self,
        problem: Problem,
        means: Sequence[Any],
        covariances: Sequence[Any],
        *,
        alarms: Iterable[str] = (),
        diagnostics: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(problem, alarms, diagnostics)
        self.means = [fitted_array("means", mean) for mean in means]
        self.covariances = [fitted_array("covariances", part) for part in covariances]
        self._roots = [np.linalg.cholesky(np.moveaxis(part, -1, 0)) for part in self.covariances]

    @property
    def mean(self) -> np.ndarray:
        return self.problem.prior.joined(self.means)

    @property
    def triangles(self) -> list[np.ndarray]:
        """The covariances, packed."""
        return [packed(part) for part in self.covariances]

    @property
    def _scores_at_mean(self) -> bool:
        return True  # a score is linear in each of two independent blocks

    def _draw_vectors(self, side: int, indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        roots = self._roots[side][indices]
        noise = rng.standard_normal(roots.shape[:2])
        return self.means[side][:, indices] + np.einsum("nij,nj->in", roots, noise)

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        drawn = []
        for mean, roots in zip(self.means, self._roots, strict=True):
            noise = rng.standard_normal((count, *roots.shape[:2]))
            drawn.append(mean[:, None] + np.einsum("mij,cmj->icm", roots, noise))
        return self.problem.prior.joined(drawn)

    def _divergence(self) -> Divergence:
        log_det = 2 * sum(np.log(roots.diagonal(axis1=1, axis2=2)).sum() for roots in self._roots)
        kl = self.problem.prior.mean_field_kl(self.means, self.triangles, log_det)
        return Divergence(max(0.0, kl), "exact")

    def divergence_at(self, theta: np.ndarray) -> Divergence:
        log_density = -len(theta) * np.log(2 * np.pi) / 2
        blocks = zip(self.problem.prior.blocks(theta), self.means, self._roots, strict=True)
        for vectors, mean, roots in blocks:
            white = np.linalg.solve(roots, (vectors - mean).T[..., None])
            log_density -= (white**2).sum() / 2 + np.log(roots.diagonal(axis1=1, axis2=2)).sum()
        return divergence_from_density(self.problem, theta, log_density)

    def mean_risk(self, problem: Any, *, certified: bool) -> Average:
        if not certified and problem.offers(ConjugateBlocks):
            means, triangles = self.means, self.triangles
            risk = problem.risk_in_block(0, means[1], triangles[1])
            return Average(float(risk.at(means[0], triangles[0])))
        # Clipping has no closed form, and leaving it out would hold VB to a looser bound.
        rng = random_stream(0, "fresh draws")
        return problem.risk_of_vectors(
            lambda side, indices: self._draw_vectors(side, indices, rng), certified=certified
        )
