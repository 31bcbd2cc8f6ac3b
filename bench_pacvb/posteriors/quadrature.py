"""Integrals over one or two dimensions, on a grid that finds the mass and checks itself."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from ..core.errors import Unsupported
from ..distributions.normal import Normal

# In standard deviations. The tails of a log-concave density may be only exponential.
_REACH = 14.0
_SEARCH_POINTS = 65
_SEARCH_ROUNDS = 200
_POINTS = (181, 361, 721, 1441)
_TOLERANCE = 1e-4
_UNRESOLVED = "Quadrature cannot resolve this posterior: it is too sharp or too wide."
_NEGLIGIBLE_WEIGHT = 1e-16


class Grid(NamedTuple):
    """Nodes with normalised weights. Each stands for the cell `cell`·[−½, ½]ᵈ around it."""

    log_integral: float
    nodes: np.ndarray
    weights: np.ndarray
    cell: np.ndarray

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        centres = rng.choice(self.nodes, size=count, p=self.weights)
        return centres + (rng.random(centres.shape) - 0.5) @ self.cell.T


def _on_grid(log_f: Callable[[np.ndarray], np.ndarray], frame: Normal, points: int) -> Grid:
    axis, spacing = np.linspace(-_REACH, _REACH, points, retstep=True)
    white = np.stack(np.meshgrid(*[axis] * frame.dimension), axis=-1).reshape(-1, frame.dimension)
    nodes = frame.from_white(white)
    values = log_f(nodes)
    total = logsumexp(values)
    weights = np.exp(values - total)
    kept = weights > _NEGLIGIBLE_WEIGHT
    log_volume = frame.log_det_factor + frame.dimension * np.log(spacing)
    weights = weights[kept] / weights[kept].sum()
    return Grid(float(total + log_volume), nodes[kept], weights, spacing * frame.covariance_factor)


def _located(log_f: Callable[[np.ndarray], np.ndarray], frame: Normal) -> Normal:
    """Move and shrink a coarse grid until it has the density's own mean and covariance."""
    for _ in range(_SEARCH_ROUNDS):
        grid = _on_grid(log_f, frame, _SEARCH_POINTS)
        mean = grid.weights @ grid.nodes
        if np.abs(frame.to_white(mean)).max() > _REACH / 2:
            frame = Normal(mean, 1.5 * frame.covariance_factor)
            continue
        centred = grid.nodes - mean
        covariance = (centred.T * grid.weights) @ centred + grid.cell @ grid.cell.T / 2
        previous, frame = frame, Normal(mean, np.linalg.cholesky(covariance))
        if abs(frame.log_det_factor - previous.log_det_factor) < 0.05:
            break
    return frame


def integrate(log_f: Callable[[np.ndarray], np.ndarray], start: Normal) -> Grid:
    """Refine until log ∫ exp(log_f) settles. `start` is a first guess of where the mass is."""
    try:
        frame = _located(log_f, Normal(start.mean, np.linalg.cholesky(start.covariance)))
    except np.linalg.LinAlgError:
        raise Unsupported(_UNRESOLVED) from None
    previous = None
    for points in _POINTS:
        grid = _on_grid(log_f, frame, points)
        if previous is not None and abs(grid.log_integral - previous) < _TOLERANCE:
            at_edge = np.abs(frame.to_white(grid.nodes)).max(axis=1) > _REACH - 1
            if grid.weights[at_edge].sum() < _TOLERANCE / 10:
                return grid
            frame, previous = Normal(frame.mean, 2 * frame.covariance_factor), None
        else:
            previous = grid.log_integral
    raise Unsupported(_UNRESOLVED)
