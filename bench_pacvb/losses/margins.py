"""Losses of a margin ⟨θ,a⟩: their closed forms under a normal θ, and smoothed gradients."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from .._support.numerics import Array, blocks
from .._support.tracing import Traceable
from ..core.capabilities import ExpectedRisk
from ..distributions.normal import Normal, times_factor
from .normal_margins import diagonal_sums, fill_losses, full_sums

LOSSES = ("zero-one", "hinge")


class ExpectedLoss(NamedTuple):
    value: np.ndarray
    by_mean: np.ndarray
    by_variance: np.ndarray


def expected_loss(loss: str, mean: np.ndarray, variance: np.ndarray, tie: Array) -> ExpectedLoss:
    """The mean loss of margins N(mean, variance). `tie` is the zero-one loss of a zero margin."""
    out = np.empty((3, len(mean)))
    fill_losses(loss == "hinge", mean, variance, _for_each(tie, len(mean)), out)
    return ExpectedLoss(out[0], out[1], out[2])


def _for_each(tie: Array, count: int) -> np.ndarray:
    return tie if isinstance(tie, np.ndarray) else np.full(count, tie)


def summed_over_rows(
    loss: str, rows: np.ndarray, tie: Array, normal: Normal, weight: Array = 1.0
) -> ExpectedRisk:
    """The sum of the rows' mean losses, with its gradients. `weight` may vary by row."""
    factor, shares = (1.0, weight) if isinstance(weight, np.ndarray) else (weight, None)
    is_hinge, ties, root = loss == "hinge", _for_each(tie, len(rows)), normal.covariance_factor
    # The copies are writable. Numba would compile again for a posterior's read-only arrays.
    mean, by_mean, by_covariance = normal.mean.copy(), np.zeros(len(root)), np.zeros(root.shape)
    if normal.is_diagonal:
        gradients = by_mean, by_covariance
        value = diagonal_sums(is_hinge, rows, ties, factor, shares, mean, root.copy(), *gradients)
        return ExpectedRisk(value, *gradients)
    value = 0.0
    for block in blocks(len(rows), len(root)):
        part = rows[block]
        white = times_factor(part, root)
        weights = factor, None if shares is None else shares[block]
        total, count, concave = full_sums(
            is_hinge, part, ties[block], *weights, mean, white, by_mean
        )
        value += total
        # NumPy computes only half of a matrix's product with itself.
        by_covariance += white[:count].T.dot(white[:count])
        if len(concave):
            by_covariance -= concave.T.dot(concave)
    return ExpectedRisk(value, by_mean, by_covariance)


def summed_losses(
    loss: Callable[[np.ndarray, np.ndarray, np.ndarray], ExpectedLoss],
    rows: np.ndarray,
    details: np.ndarray,
    normal: Normal,
    weight: Array,
) -> ExpectedRisk:
    """As `summed_over_rows`, for any loss(mean, variance, detail) of the rows' scores."""
    factor, shares = (1.0, weight) if isinstance(weight, np.ndarray) else (weight, None)
    value, by_mean, by_covariance = (
        0.0,
        np.zeros(normal.dimension),
        np.zeros(normal.covariance_factor.shape),
    )
    for block in blocks(len(rows), normal.dimension):
        part = rows[block]
        white = times_factor(part, normal.covariance_factor)
        expected = loss(part @ normal.mean, np.einsum("ij,ij->i", white, white), details[block])
        if shares is not None:
            expected = ExpectedLoss(*(term * shares[block] for term in expected))
        value += expected.value.sum()
        by_mean += expected.by_mean @ part
        by_covariance += weighted_products(normal, white * expected.by_variance[:, None], white)
    return ExpectedRisk(factor * value, factor * by_mean, factor * by_covariance)


def weighted_products(normal: Normal, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """leftᵀ·right, or only its diagonal if that is all that the normal's covariance has."""
    return np.einsum("ij,ij->j", left, right) if normal.is_diagonal else left.T.dot(right)


class MarginSteering(Traceable):
    """The gradient of the rows' mean loss, with each kink or step spread over a ramp.

    Rows are scaled so that a unit step in z moves each margin by about one. That makes one width
    right for all of them, and float32 safe whatever the units of the data.
    """

    def __init__(
        self, loss: str, rows: np.ndarray, frame: Normal, shares: np.ndarray | None = None
    ) -> None:
        self.loss = loss
        white = frame.whitened_rows(rows)
        deviation = np.linalg.norm(white, axis=1)
        deviation[deviation == 0] = 1.0
        excess = rows @ frame.mean - (loss == "hinge")
        self.rows = (white / deviation[:, None]).astype(np.float32)
        self.offsets = np.clip(excess / deviation, -1e30, 1e30).astype(np.float32)
        weights = deviation / len(rows) if loss == "hinge" else np.full(len(rows), 1 / len(rows))
        if shares is not None:
            weights *= len(rows) * shares
        self.scale = float(weights.max())
        self.weights = (weights / self.scale).astype(np.float32)

    def gradient(self, z: Array, width: Array) -> Array:
        sharpness = (1 / width).astype(jnp.float32)
        excess = (z.astype(jnp.float32) @ self.rows.T + self.offsets) * sharpness
        if self.loss == "hinge":
            descent = jnp.clip(0.5 - 0.5 * excess, 0, 1)
        else:
            descent = jnp.maximum(1 - jnp.abs(excess), 0) * sharpness
        return -self.scale * ((descent * self.weights) @ self.rows).astype(z.dtype)
