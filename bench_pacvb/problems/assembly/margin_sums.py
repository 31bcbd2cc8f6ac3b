"""Sums over margins ⟨θ,a⟩: their closed forms under a normal θ, and smoothed gradients."""

from collections.abc import Callable
from functools import reduce

import jax.numpy as jnp
import numpy as np

from ..._support.numerics import Array, blocks
from ..._support.spreading import spread
from ..._support.tracing import Traceable
from ..._support.triangular_product import times_lower_triangle
from ...core.capabilities import ExpectedRisk
from ...distributions.low_rank import AnyNormal, LowRankNormal, no_products, weighted_products
from ...distributions.normal import LEAST_TRIANGLE, Normal, times_factor
from ...losses.margins import MarginLoss
from ...losses.normal_margins import diagonal_sums, full_sums

# In nanoseconds. A fit of less work an evaluation would feel what it costs to slice it.
_LEAST_SLICED = 3_000_000
# Each slice returns a d × d matrix. With so many rows a column, those cost little time or memory.
_ROWS_PER_COLUMN = 4


def summed_over_rows(
    loss: MarginLoss, rows: np.ndarray, tie: Array, normal: AnyNormal, weight: Array = 1.0
) -> ExpectedRisk:
    """The sum of the rows' mean losses, with its gradients. `weight` may vary by row."""
    scale, shares = (1.0, weight) if isinstance(weight, np.ndarray) else (weight, None)
    ties = tie if isinstance(tie, np.ndarray) else np.full(len(rows), tie)
    if isinstance(normal, LowRankNormal):
        return _under_low_rank(loss, rows, ties, normal, np.broadcast_to(weight, len(rows)))
    is_hinge, factor = loss.is_hinge, normal.covariance_factor
    # The copies are writable. Numba would compile again for a posterior's read-only arrays.
    mean, (count, dimension) = normal.mean.copy(), rows.shape
    if factor.ndim == 1:
        gradients = np.zeros(dimension), np.zeros(dimension)
        value = diagonal_sums(is_hinge, rows, ties, scale, shares, mean, factor.copy(), *gradients)
        return ExpectedRisk(value, *gradients)
    groups, nanoseconds = count // (_ROWS_PER_COLUMN * dimension), rows.size * (2 + dimension / 16)
    if groups < 2 or nanoseconds < _LEAST_SLICED:
        return _under_full(is_hinge, rows, ties, scale, shares, mean, factor, times_factor)
    whiten = times_factor if dimension < LEAST_TRIANGLE else times_lower_triangle

    def of_groups(part: slice) -> ExpectedRisk:
        own = slice(count * part.start // groups, count * part.stop // groups)
        weights = scale, None if shares is None else shares[own]
        return _under_full(is_hinge, rows[own], ties[own], *weights, mean, factor, whiten)

    return reduce(ExpectedRisk.plus, spread(of_groups, groups, nanoseconds / groups))


def _under_full(
    is_hinge: bool,
    rows: np.ndarray,
    ties: np.ndarray,
    scale: float,
    shares: np.ndarray | None,
    mean: np.ndarray,
    factor: np.ndarray,
    whiten: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> ExpectedRisk:
    value, by_mean, by_covariance = 0.0, np.zeros(len(factor)), np.zeros(factor.shape)
    for block in blocks(len(rows), len(factor)):
        part = rows[block]
        white = whiten(part, factor)
        weights = scale, None if shares is None else shares[block]
        total, count, concave = full_sums(
            is_hinge, part, ties[block], *weights, mean, white, by_mean
        )
        value += total
        # NumPy computes only half of a matrix's product with itself.
        by_covariance += white[:count].T.dot(white[:count])
        if len(concave):
            by_covariance -= concave.T.dot(concave)
    return ExpectedRisk(value, by_mean, by_covariance)


def _under_low_rank(
    loss: MarginLoss, rows: np.ndarray, ties: np.ndarray, normal: LowRankNormal, weights: np.ndarray
) -> ExpectedRisk:
    total = ExpectedRisk(0.0, np.zeros(normal.dimension), no_products(normal))
    for block in blocks(len(rows), normal.dimension + normal.rank):
        part, white = rows[block], normal.whitened_rows(rows[block])
        losses = loss.of_normal_margins(part @ normal.mean, np.vecdot(white, white), ties[block])
        value, by_mean, by_variance = (term * weights[block] for term in losses)
        by_covariance = weighted_products(normal, white * by_variance[:, None], white)
        total = total.plus(ExpectedRisk(value.sum(), by_mean @ part, by_covariance))
    return total


class MarginSteering(Traceable):
    """The gradient of the rows' mean loss, with each kink or step spread over a ramp.

    Rows are scaled so that a unit step in z moves each margin by about one. That makes one width
    right for all of them, and float32 safe whatever the units of the data.
    """

    def __init__(
        self,
        loss: MarginLoss,
        rows: np.ndarray,
        whitening: Normal,
        shares: np.ndarray | None = None,
    ) -> None:
        self.is_hinge = loss.is_hinge
        white = whitening.whitened_rows(rows)
        deviation = np.linalg.norm(white, axis=1)
        deviation[deviation == 0] = 1.0
        excess = rows @ whitening.mean - loss.is_hinge
        self.rows = (white / deviation[:, None]).astype(np.float32)
        self.offsets = np.clip(excess / deviation, -1e30, 1e30).astype(np.float32)
        weights = deviation / len(rows) if loss.is_hinge else np.full(len(rows), 1 / len(rows))
        if shares is not None:
            weights *= len(rows) * shares
        self.scale = float(weights.max())
        self.weights = (weights / self.scale).astype(np.float32)

    def gradient(self, z: Array, width: Array) -> Array:
        sharpness = (1 / width).astype(jnp.float32)
        excess = (z.astype(jnp.float32) @ self.rows.T + self.offsets) * sharpness
        if self.is_hinge:
            descent = jnp.clip(0.5 - 0.5 * excess, 0, 1)
        else:
            descent = jnp.maximum(1 - jnp.abs(excess), 0) * sharpness
        return -self.scale * ((descent * self.weights) @ self.rows).astype(z.dtype)
