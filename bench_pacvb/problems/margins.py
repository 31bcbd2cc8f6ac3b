"""Losses of a margin ⟨θ,a⟩: their closed forms under a normal θ, and smoothed gradients."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from scipy.special import ndtr

from ..numerics import Array, blocks
from .capabilities import ExpectedRisk
from .normal import Normal
from .tracing import Traceable

LOSSES = ("zero-one", "hinge")


class ExpectedLoss(NamedTuple):
    value: np.ndarray
    by_mean: np.ndarray
    by_variance: np.ndarray


def expected_loss(loss: str, mean: np.ndarray, variance: np.ndarray, tie: Array) -> ExpectedLoss:
    """The mean loss of margins N(mean, variance). `tie` is the zero-one loss of a zero margin."""
    certain = variance <= 0
    any_certain = certain.any()
    deviation = np.sqrt(np.where(certain, 1.0, variance) if any_certain else variance)
    shortfall = 1 - mean if loss == "hinge" else -mean
    z = np.clip(shortfall / deviation, -37, 37)  # beyond, the density is subnormal and slow
    chance = ndtr(z)
    density = np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)
    if loss == "hinge":
        value = shortfall * chance + deviation * density
        expected = ExpectedLoss(value, -chance, density / (2 * deviation))
    else:
        slope = density / deviation
        expected = ExpectedLoss(chance, -slope, -slope * z / (2 * deviation))
    if not any_certain:
        return expected
    if loss == "hinge":
        at_mean = np.maximum(shortfall, 0), -1.0 * (shortfall > 0), 0.0
    else:
        at_mean = np.where(mean == 0, tie, mean < 0), 0.0, 0.0
    return ExpectedLoss(*(np.where(certain, *pair) for pair in zip(at_mean, expected, strict=True)))


def weighted_products(normal: Normal, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """leftᵀ·right, or only its diagonal if that is all that the normal's covariance has."""
    return np.einsum("ij,ij->j", left, right) if normal.is_diagonal else left.T @ right


def summed_over_rows(loss: str, rows: np.ndarray, tie: Array, normal: Normal) -> ExpectedRisk:
    tie = np.broadcast_to(tie, len(rows))
    return summed_losses(partial(expected_loss, loss), rows, tie, normal)


def summed_losses(
    loss: Callable[[np.ndarray, np.ndarray, np.ndarray], ExpectedLoss],
    rows: np.ndarray,
    details: np.ndarray,
    normal: Normal,
) -> ExpectedRisk:
    """The sum of loss(mean, variance, detail) over the rows' scores, with its gradients."""
    value, by_mean, by_covariance = 0.0, np.zeros_like(normal.mean), np.zeros_like(normal.root)
    for block in blocks(len(rows), normal.dimension):
        part = rows[block]
        white = normal.whitened_rows(part)
        variance = np.einsum("ij,ij->i", white, white)
        expected = loss(part @ normal.mean, variance, details[block])
        value += expected.value.sum()
        by_mean += expected.by_mean @ part
        by_covariance += weighted_products(normal, part * expected.by_variance[:, None], part)
    return ExpectedRisk(value, by_mean, by_covariance)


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
