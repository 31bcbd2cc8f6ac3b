"""Regret against the best fixed predictor, and its bound.

With η the learning rate and G_t(ρ) = Σ_{h≤t} E_ρ ℓ_h + KL(ρ‖π)/η, forecasts from posteriors ρ_t
lose at most G_T(ρ_T) + ηT/2 + Σ_{t<T} Δ_t in all, where Δ_t = G_t(ρ_t) − inf G_t.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from .._support.progress import tracked
from ..core.problem import Problem
from ..posteriors.base import Posterior
from .game import Game, Sequential
from .reference import reference_log_z

Snapshot = Callable[[Problem], Posterior]

_SHORTEST_PADDED = 64
_PADDING_RATIO = 3


class LossBound(NamedTuple):
    """On the cumulative loss, at each checkpoint. Δ_t is interpolated between them."""

    deltas: np.ndarray
    summed_deltas: np.ndarray
    without_deltas: np.ndarray


def least_loss(game: Game, inputs: np.ndarray, labels: np.ndarray) -> float:
    """That of the best fixed predictor. Clipping is not convex, so a linear one is a local best."""
    if game.has_experts:
        return float(game.loss(game.clipped(inputs), labels[:, None]).sum(axis=0).min())
    scales = np.sqrt((inputs**2).sum(axis=0))
    rows = inputs * game.width / np.where(scales > 0, scales, 1.0)
    low, high = game.label_range

    def total(theta: np.ndarray) -> tuple[float, np.ndarray]:
        predictions = game.clipped(rows @ theta)
        slopes = (predictions - labels) * ((low < predictions) & (predictions < high))
        return game.loss(predictions, labels).sum(), 2 * slopes @ rows / game.width**2

    start = np.linalg.lstsq(rows, labels - game.centre)[0]
    return float(minimize(total, start, jac=True, method="L-BFGS-B").fun)


def loss_bound(stream: Sequential, snapshots: Mapping[int, Snapshot]) -> LossBound:
    game, (inputs, labels), steps = stream.game(), stream.examples(), stream.checkpoints
    energies, gaps = [], []
    for step in tracked(steps.tolist(), "checkpoints"):
        past = game.past(inputs[:step], labels[:step], _padded_length(step, game.horizon))
        posterior, log_z = snapshots[step](past), reference_log_z(past)
        # Particles stand for the exact weights, and are held to the bound of those.
        is_sampled = posterior.kl_status != "exact"
        energy = -log_z if is_sampled or posterior.free_energy is None else posterior.free_energy
        energies.append(energy)
        gaps.append(energy + log_z)
    rate = game.learning_rate
    deltas = np.round(gaps, 9) / rate  # exact weights have none but for rounding
    every_delta = np.interp(np.arange(game.horizon), [0, *steps], [0, *deltas])
    summed = np.maximum(np.cumsum(every_delta)[steps - 1], 0)
    return LossBound(deltas, summed, np.array(energies) / rate + rate * steps / 2)


def _padded_length(step: int, horizon: int) -> int:
    length = horizon
    while length // _PADDING_RATIO >= max(step, _SHORTEST_PADDED):
        length //= _PADDING_RATIO
    return length
