"""A matrix's informed prior, in which each row and each column has a normal of its own."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._support import checks
from .._support.numerics import Array, Seed, random_stream
from ..distributions.triangles import Quadratic, packed
from .factor import OnVectors

# Below, a sweep's rounding would show beside the deviations.
_LEAST_VARIANCE = 1e-10
# In nats. A mirror image that the prior holds to be so much less likely has no mass to speak of.
_EXCLUDED = 50.0


class InformedFactorPrior(OnVectors):
    """Independent vectors N(mean_i, variance·covariance_i), as from `bp.tune(..., informed=)`.

    θ is laid out as for `FactorPrior`, and cut by the same `blocks` and `joined`.

    Parameters
    ----------
    rank
        The factors in a vector. One more coordinate is its offset.
    means, covariances
        For the m rows, and for the m columns, an array (k, m) and an array (k, k, m).

    Examples
    --------
    >>> means = [np.ones((1, 3)), np.ones((1, 2))]
    >>> covariances = [np.ones((1, 1, 3)), np.ones((1, 1, 2))]
    >>> prior = bp.extend.InformedFactorPrior(1, means, covariances).with_variance(1e-6)
    >>> prior.sample(1).round(1)
    array([[1., 1., 1., 1., 1.]])
    """

    def __init__(self, rank: int, means: Sequence[Any], covariances: Sequence[Any]) -> None:
        self.rank, self.width = rank, len(means[0])
        self.shape = means[0].shape[1], means[1].shape[1]
        self.mean = self.joined(list(means))
        #: The factor on the covariances that were given.
        self.variance = 1.0
        self.roots = np.linalg.cholesky(np.moveaxis(np.concatenate(covariances, axis=-1), -1, 0))
        self.inverse_roots = np.linalg.inv(self.roots)
        self.given_log_det = 2 * float(np.log(np.einsum("mii->mi", self.roots)).sum())
        precisions = np.einsum("mji,mjk->ikm", self.inverse_roots, self.inverse_roots)
        self._precisions = np.split(precisions, self.shape[:1], axis=-1)
        self._energies: dict[int, Quadratic] = {}

    def with_variance(self, variance: float, mean: Any = None) -> Self:
        """With `variance` times the covariances that were given."""
        if mean is not None:
            raise ValueError("An informed matrix's prior is centred on its fit.")
        if checks.scale("prior_variance", variance) < _LEAST_VARIANCE:
            raise ValueError(
                "On an informed matrix, prior_variance multiplies the fit's covariances, and must "
                f"be at least {_LEAST_VARIANCE:g}."
            )
        changed = copy.copy(self)
        changed.variance, changed._energies = float(variance), {}
        return changed

    def sample(self, count: int, seed: Seed = 0) -> np.ndarray:
        noise = random_stream(seed, "factor prior").standard_normal((count, *self.roots.shape[:2]))
        shifts = np.moveaxis(self.roots @ np.moveaxis(noise, 0, -1), -1, 0)
        return self.mean + math.sqrt(self.variance) * shifts.reshape(count, self.dimension)

    def log_density(self, theta: Array) -> Array:
        xp = theta.__array_namespace__()
        shifts = (theta - self.mean).reshape(-1, self.vectors, self.width)
        white = self.inverse_roots @ xp.moveaxis(shifts, 0, -1)
        squares = (white**2).sum(axis=(0, 1)).reshape(theta.shape[:-1]) / self.variance
        normaliser = self.dimension * xp.log(2 * math.pi * self.variance) + self.given_log_det
        return -(squares + normaliser) / 2

    def energy(self, side: int, *, batched: bool = False) -> Quadratic:
        """Minus the log density of a block, but for a constant. It may have an axis for a batch."""
        if side not in self._energies:
            halves = self._precisions[side] / (2 * self.variance)
            slope = (halves * self.blocks(self.mean)[side]).sum(axis=1)
            self._energies[side] = Quadratic(packed(halves), slope, 0.0)
        curvature, slope, _ = energy = self._energies[side]
        return Quadratic(curvature[:, None], slope[:, None], 0.0) if batched else energy

    def mean_field_kl(self, means: list[Array], covariances: list[Array], log_det: float) -> float:
        """The KL of independent normal vectors. The arguments are as for `FactorPrior`."""
        spread = 0.0
        for side, centre in enumerate(self.blocks(self.mean)):
            about_centre = Quadratic(self.energy(side).curvature, np.zeros(centre.shape), 0.0)
            spread += about_centre.at(means[side] - centre, covariances[side])
        own_log_det = self.given_log_det + self.dimension * math.log(self.variance)
        return max(0.0, float(spread + (own_log_det - log_det - self.dimension) / 2))

    @property
    def leaves_a_sign_open(self) -> bool:
        """True if some factor is about as likely with the other sign, which scores alike."""
        sides = zip(self.blocks(self.mean), self._precisions, strict=True)
        costs = sum(2 * np.einsum("km,kkm->k", mean**2, precision) for mean, precision in sides)
        return bool((np.asarray(costs)[: self.rank] < _EXCLUDED * self.variance).any())
