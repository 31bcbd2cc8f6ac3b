"""Losses of a margin ⟨θ,a⟩: their closed forms under a normal θ, and smoothed gradients."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from ..numerics import Array, block_length
from .capabilities import ExpectedRisk
from .normal import LEAST_TRIANGLE, Normal, times_root
from .normal_margins import diagonal_sums, fill_losses, split_by_sign
from .tracing import Traceable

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
    loss: str, rows: np.ndarray, tie: Array, normal: Normal, weight: float = 1.0
) -> ExpectedRisk:
    """`weight` times the sum of the rows' mean losses, with its gradients."""
    ties = _for_each(tie, len(rows))
    if not normal.is_diagonal:
        return summed_losses(partial(expected_loss, loss), rows, ties, normal, weight)
    # Numba would compile the loop again for a posterior's read-only arrays.
    mean, root = normal.mean.copy(), normal.root.copy()
    by_mean, by_variances = np.zeros(len(mean)), np.zeros(len(mean))
    value = diagonal_sums(loss == "hinge", rows, ties, weight, mean, root, by_mean, by_variances)
    return ExpectedRisk(value, by_mean, by_variances)


def summed_losses(
    loss: Callable[[np.ndarray, np.ndarray, np.ndarray], ExpectedLoss],
    rows: np.ndarray,
    details: np.ndarray,
    normal: Normal,
    weight: float,
) -> ExpectedRisk:
    """`weight` times the sum of loss(mean, variance, detail) over the rows' scores."""
    length = block_length(normal.dimension)
    by_mean: Array
    by_covariance: Array
    value = by_mean = by_covariance = 0.0
    for start in range(0, len(rows), length):
        part = rows[start : start + length]
        white = times_root(part, normal.root)
        expected = loss(
            part.dot(normal.mean), np.vecdot(white, white), details[start : start + length]
        )
        value += expected.value.sum()
        by_mean += expected.by_mean.dot(part)
        by_covariance += _weighted_squares(normal, part, expected.by_variance, white)
    return ExpectedRisk(weight * value, weight * by_mean, weight * by_covariance)


def _weighted_squares(
    normal: Normal, rows: np.ndarray, weights: np.ndarray, scratch: np.ndarray
) -> np.ndarray:
    """Σ weight·row·rowᵀ, or its diagonal if that is all that the normal's covariance has."""
    if normal.is_diagonal:
        return weights.dot(np.square(rows, out=scratch))
    if normal.dimension < LEAST_TRIANGLE:
        return rows.T.dot(np.multiply(rows, weights[:, None], out=scratch))
    # NumPy computes only half of a matrix's product with itself.
    rising, falling = split_by_sign(rows, weights, scratch)
    return rising.T @ rising - falling.T @ falling


class MarginSteering(Traceable):
    """The gradient of the rows' mean loss, with each kink or step spread over a ramp.

    Rows are scaled so that a unit step in z moves each margin by about one. That makes one width
    right for all of them, and float32 safe whatever the units of the data.
    """

    def __init__(self, loss: str, rows: np.ndarray, frame: Normal) -> None:
        self.loss = loss
        white = frame.whitened_rows(rows)
        deviation = np.linalg.norm(white, axis=1)
        deviation[deviation == 0] = 1.0
        excess = rows @ frame.mean - (loss == "hinge")
        self.rows = (white / deviation[:, None]).astype(np.float32)
        self.offsets = np.clip(excess / deviation, -1e30, 1e30).astype(np.float32)
        weights = deviation / len(rows) if loss == "hinge" else np.full(len(rows), 1 / len(rows))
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
