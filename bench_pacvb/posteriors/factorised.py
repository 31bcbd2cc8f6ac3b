"""A mean-field posterior over two blocks of vectors, each vector an independent Gaussian."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from .._support.item_streams import item_streams, next_normal
from .._support.native import native
from .._support.numerics import random_stream
from ..core.block_capabilities import BoundedByBlocks, ConjugateBlocks
from ..core.capabilities import Average
from ..core.problem import Problem
from ..distributions.triangles import packed
from .base import Posterior
from .divergence import Divergence
from .guards import fitted_array


class Factorised(Posterior):
    """Two blocks of vectors, such as a matrix's rows and columns, each an independent Gaussian.

    Parameters
    ----------
    problem, alarms, diagnostics
        As for `Posterior`.
    means, covariances
        For each block of m vectors, an array (k, m) and an array (k, k, m).

    Examples
    --------
    >>> problem = bp.problem("factorization", ([0, 1], [0, 1]), [1.0, 2.0], rank=1)
    >>> means, covariances = [np.ones((1, 2))] * 2, [np.ones((1, 1, 2))] * 2
    >>> bp.extend.Factorised(problem, means, covariances).predict(([0], [1]))
    array([1.])
    """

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
        self._log_det = 2 * sum(np.log(np.einsum("mii->mi", each)).sum() for each in self._roots)
        self.mean = problem.prior.joined(self.means)

    def to_saved(self) -> dict[str, Any]:
        return {"means": self.means, "covariances": self.covariances}

    @property
    def triangles(self) -> list[np.ndarray]:
        """The covariances, packed."""
        return [packed(part) for part in self.covariances]

    @property
    def _scores_at_mean(self) -> bool:
        return True  # a score is linear in each of two independent blocks

    def _draw_vectors(self, side: int, indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        means, streams = np.ascontiguousarray(self.means[side].T), item_streams(rng, 1)
        return _drawn(means, self._roots[side], indices.astype(np.int64), streams)

    def random_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        drawn = []
        for mean, roots in zip(self.means, self._roots, strict=True):
            noise = rng.standard_normal((count, *roots.shape[:2]))
            drawn.append(mean[:, None] + np.einsum("mij,cmj->icm", roots, noise))
        return self.problem.prior.joined(drawn)

    def kl_from_prior(self) -> Divergence:
        kl = self.problem.prior.mean_field_kl(self.means, self.triangles, self._log_det)
        return Divergence(kl, "exact")

    def log_density(self, theta: np.ndarray) -> np.ndarray:
        total = np.full(len(theta), -theta.shape[1] * np.log(2 * np.pi) / 2)
        blocks = zip(self.problem.prior.blocks(theta), self.means, self._roots, strict=True)
        for vectors, mean, roots in blocks:  # of shape (k, count, m)
            white = np.linalg.solve(roots, np.moveaxis(vectors - mean[:, None], -1, 0))
            total -= (white**2).sum(axis=(0, 1)) / 2
        return total - self._log_det / 2

    def mean_risk(self, problem: Problem, *, certified: bool) -> Average:
        if not certified and problem.offers(ConjugateBlocks):
            means, triangles = self.means, self.triangles
            risk = problem.capability(ConjugateBlocks).risk_in_block(0, means[1], triangles[1])
            return Average(float(risk.at(means[0], triangles[0])))
        # Clipping has no closed form, and leaving it out would hold VB to a looser bound.
        rng = random_stream(0, "certified draws" if certified else "fresh draws")
        return problem.capability(BoundedByBlocks).risk_of_vectors(
            lambda side, indices: self._draw_vectors(side, indices, rng), certified=certified
        )


@native
def _drawn(
    means: np.ndarray, roots: np.ndarray, indices: np.ndarray, streams: np.ndarray
) -> np.ndarray:
    """A new draw (k, count) for each index, from means (m, k) and lower roots (m, k, k)."""
    width = means.shape[1]
    drawn, noise = np.empty((width, len(indices))), np.empty(width)
    for place, index in enumerate(indices):
        for i in range(width):
            noise[i] = next_normal(streams, 0)
            value = means[index, i]
            for j in range(i + 1):
                value += roots[index, i, j] * noise[j]
            drawn[i, place] = value
    return drawn
