"""The path from a Gaussian fit to the posterior of a risk of margins, by coordinate moves.

Particles are held as z, the coordinates of `FitAxes`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.linalg import norm

import bench_pacvb as bp
from bench_pacvb.extend import (
    Normal,
    StoredMargins,
    blocks,
    count_evaluations,
    item_streams,
    spread,
)

from ..tempering.annealing import RESAMPLE_BELOW, Path
from ..tempering.population import Population
from .fit_axes import FitAxes
from .margin_sweeps import ALIGNMENT, FRESH_STEP, ROW_GROUP, TOGETHER, Margins, sweep

# Low, since a rough risk rejects even short moves, so long ones pay.
_TARGET_ACCEPTANCE = 0.22
_MOST_TUNING_SWEEPS = 12
# Covers the rounding of margins to float32.
_REACH_SAFETY = 0.99
_LEAST_ACROSS = 1e-3
_FARTHEST = 1e18
_MANY_ROWS = 30_000
# From θ = 0 to a fit's mean, in its deviations. A nearer fit has hardly any direction.
_LEAST_SQUEEZED, _STEADY_DISTANCE = 2.0, 10.0


class CoordinatePath(Path):
    """A kernel is a step size for each coordinate, and a move is `sweeps` over all of them."""

    def __init__(self, problem: bp.Problem, fit: Normal, sweeps: int = 4) -> None:
        is_large = problem.is_scale_free and problem.size >= _MANY_ROWS
        self._axes = axes = FitAxes(problem, _with_steady_length(fit) if is_large else fit)
        margins = _margins(problem, axes)
        self._compiled_sweep = partial(sweep, margins, axes.smooth, axes.centre, axes.variances)
        self._sweeps, self._step_sizes = sweeps, np.full(problem.dimension, FRESH_STEP)
        self._move_nanoseconds = 40 + 0.1 * problem.size

    def start(self, count: int, rng: Generator) -> Population:
        return self._population_at(rng.standard_normal((count, len(self._axes.mean))), rng)

    def finish(self, theta: np.ndarray, rng: Generator) -> Population:
        return self._population_at(self._axes.coordinates(theta, rng), rng)

    def _population_at(self, z: np.ndarray, rng: Generator) -> Population:
        return Population(z, self._sweep(z, self._step_sizes, 0, (0.0, 0.0), rng)[0])

    def move(self, population: Population, beta: float, kernel: Any, rng: Generator) -> float:
        _, accepted = self._swept(population, kernel, self._sweeps, (beta, beta), rng)
        return float(accepted.sum() / (self._sweeps * population.theta.size))

    def anneal(
        self, population: Population, last: float, beta: float, kernel: Any, rng: Generator
    ) -> float:
        """Here β rises a little before each coordinate's move. At β = 1 the particles become θ."""
        if population.ess_share < RESAMPLE_BELOW:
            population.resample(rng)
        log_factors, accepted = self._swept(population, kernel, self._sweeps, (last, beta), rng)
        population.reweight(log_factors)
        if beta == 1:
            population.theta = self.parameters(population.theta, rng)
        return float(accepted.sum() / (self._sweeps * population.theta.size))

    def anneal_back(
        self, population: Population, last: float, beta: float, kernel: Any, rng: Generator
    ) -> None:
        population.reweight(self._swept(population, kernel, self._sweeps, (last, beta), rng)[0])

    def tune(self, population: Population, beta: float, rng: Generator) -> np.ndarray:
        for _ in range(_MOST_TUNING_SWEEPS):
            _, accepted = self._swept(population, self._step_sizes, 1, (beta, beta), rng)
            rates = accepted / len(population.theta)
            change = np.exp(3 * (rates - _TARGET_ACCEPTANCE))
            self._step_sizes = np.minimum(self._step_sizes * change, FRESH_STEP)
            if np.median(rates) > 0.7 * _TARGET_ACCEPTANCE:
                break
        return self._step_sizes

    def parameters(self, z: np.ndarray, rng: Generator) -> np.ndarray:
        return self._axes.parameters(z, rng)

    def _sweep(
        self,
        z: np.ndarray,
        step_sizes: np.ndarray,
        sweeps: int,
        betas: tuple[float, float],
        rng: Generator,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # One pass computes the margins, and each sweep reads each column once.
        count_evaluations(risk=len(z) * (1 + sweeps))
        streams = item_streams(rng, len(z))
        results = spread(
            lambda part: self._compiled_sweep(z[part], streams[part], step_sizes, sweeps, betas),
            len(z),
            (0.5 + sweeps) * z.shape[1] * self._move_nanoseconds,
            multiple=TOGETHER,
        )
        potentials, log_factors, accepted = zip(*results, strict=True)
        return np.concatenate(potentials), np.concatenate(log_factors), np.sum(accepted, axis=0)

    def _swept(self, population: Population, *settings: Any) -> tuple[np.ndarray, np.ndarray]:
        """Apply `sweep`. Gives the log factors on the weights, and each coordinate's accepts."""
        z = population.theta.copy()
        potentials, log_factors, accepted = self._sweep(z, *settings)
        population.place(z, potentials)
        return log_factors, accepted


def _with_steady_length(fit: Normal) -> Normal:
    """A short θ turns far at each move, and so reaches most rows. Its length is ours to choose."""
    white_mean = -fit.to_white(np.zeros(fit.dimension))
    distance = float(norm(white_mean))
    if not _LEAST_SQUEEZED < distance < _STEADY_DISTANCE:
        return fit
    squeeze = (1 - distance / _STEADY_DISTANCE) / distance**2
    factor = fit.whitened_rows(np.eye(fit.dimension)) - squeeze * np.outer(fit.mean, white_mean)
    return Normal.from_root(fit.mean, factor)


def _aligned_zeros(shape: tuple[int, int], kind: Any) -> np.ndarray:
    size = shape[0] * shape[1]
    space = np.zeros(size + ALIGNMENT, kind)
    skipped = -space.ctypes.data % ALIGNMENT // space.itemsize
    return space[skipped : skipped + size].reshape(shape)


def _in_blocks(work: Callable[[slice], Any], rows: int, dimension: int) -> list[Any]:
    """On all cores, for work that multiplies rows by a square matrix, in bounded memory."""

    def on_own_blocks(own: slice) -> list[Any]:
        parts = blocks(own.stop - own.start, dimension)
        return [work(slice(own.start + part.start, own.start + part.stop)) for part in parts]

    results = spread(on_own_blocks, rows, 30 + 0.05 * dimension**2)
    return [result for of_slice in results for result in of_slice]


def _margins(problem: bp.Problem, axes: FitAxes) -> Margins:
    """Zero-one rows are scaled to unit length in z, where float32 is safe whatever their units."""
    mean, factor, white_mean = axes.mean, axes.factor, axes.white_mean
    distance = float(norm(white_mean))
    nearness = 1 / distance if 1 / _FARTHEST < distance < _FARTHEST else 0.0
    table = problem.capability(StoredMargins).margin_table()
    is_hinge = table.is_hinge

    def lengths_of(part: slice) -> np.ndarray:
        return np.linalg.norm(table.rows[part] @ factor, axis=1)

    lengths = np.concatenate(_in_blocks(lengths_of, *table.rows.shape))
    moving = np.flatnonzero(lengths > 0)
    scales = np.ones(len(lengths)) if is_hinge else np.where(lengths > 0, lengths, 1.0)
    offsets = (table.rows @ mean - is_hinge) / scales
    if is_hinge:
        distances = np.zeros(len(moving))
    else:
        offsets = offsets.clip(-_FARTHEST, _FARTHEST)
        moving = moving[np.argsort(np.abs(offsets[moving]), kind="stable")]
        # Only the part of a row that lies across the outward direction can change its sign.
        across = np.sqrt(np.maximum(1 - (offsets[moving] * nearness) ** 2, 0) + _LEAST_ACROSS**2)
        distances = np.abs(offsets[moving]) / across

    groups = -(-len(moving) // ROW_GROUP)
    kind: Any = np.float64 if is_hinge else np.float32
    columns = _aligned_zeros((len(mean), groups * ROW_GROUP), kind)

    def fill(part: slice) -> None:
        chosen = moving[part]
        columns[:, part] = (table.rows[chosen] @ factor / scales[chosen, None]).T

    _in_blocks(fill, len(moving), len(mean))
    padded = np.ones(groups * ROW_GROUP, kind)
    padded[: len(moving)] = offsets[moving]
    by_row = np.ones(len(lengths)) if table.shares is None else len(lengths) * table.shares
    weights = np.pad(by_row[moving], (0, len(padded) - len(moving)))
    errors = np.append((weights * (padded < 0)).reshape(groups, ROW_GROUP).sum(axis=1), 0)
    of_zero_rows = (by_row * (1.0 if is_hinge else table.ties))[lengths == 0]
    return Margins(
        columns,
        padded,
        is_hinge,
        problem.lam / len(lengths),
        (_REACH_SAFETY * distances[::ROW_GROUP]) ** 2,
        white_mean * nearness,
        nearness,
        errors[::-1].cumsum()[::-1] + float(of_zero_rows.sum()),
        None if table.shares is None else weights,
    )
