"""The path from a Gaussian fit to the posterior of a risk of margins, by coordinate moves.

Particles are held as z, with θ = mean + axes·(deviations·z) along the fit's principal axes. There
the fit and the prior both have independent coordinates.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.linalg import norm
from scipy.linalg.lapack import dgejsv
from scipy.special import gammaln

import bench_pacvb as bp
from bench_pacvb.extend import (
    Normal,
    StoredMargins,
    blocks,
    count_evaluations,
    item_streams,
    spread,
)

from .annealing import RESAMPLE_BELOW, Path
from .margin_sweeps import ALIGNMENT, FRESH_STEP, ROW_GROUP, TOGETHER, Margins, Smooth, sweep
from .population import Population

# Low, since a rough risk rejects even short moves, so long ones pay.
_TARGET_ACCEPTANCE = 0.22
_MOST_TUNING_SWEEPS = 12
# Covers the rounding of margins to float32.
_REACH_SAFETY = 0.99
_FARTHEST = 1e18


class CoordinatePath(Path):
    """A kernel is a step size for each coordinate, and a move is `sweeps` over all of them."""

    def __init__(self, problem: bp.Problem, fit: Normal, sweeps: int = 4) -> None:
        self._mean, self._sweeps, self._is_scale_free = fit.mean, sweeps, problem.is_scale_free
        prior: bp.GaussianPrior = problem.prior
        self._prior_variance = prior.variance
        factor = np.diag(fit.covariance_factor) if fit.is_diagonal else fit.covariance_factor
        axes, deviations = _principal_axes(factor)
        self._factor = axes * deviations
        centre = (fit.mean - prior.mean) @ axes / deviations
        relative = deviations**2 / prior.variance
        smooth = on_directions(centre, relative) if self._is_scale_free else _on_points(relative)
        self._to_z, self._centre, self._smooth = axes / deviations, centre, smooth
        margins = _margins(problem, fit.mean, self._factor, fit.mean @ self._to_z)
        self._move_nanoseconds = 25 + 0.06 * problem.size
        self._compiled_sweep = partial(sweep, margins, smooth, centre, relative)
        self._step_sizes = np.full(problem.dimension, FRESH_STEP)

    def start(self, count: int, rng: Generator) -> Population:
        return self._population_at(rng.standard_normal((count, len(self._mean))), rng)

    def finish(self, theta: np.ndarray, rng: Generator) -> Population:
        """Where only directions are sampled, the length is drawn anew from this path's own law."""
        if not self._is_scale_free:
            return self._population_at((theta - self._mean) @ self._to_z, rng)
        x = theta @ self._to_z
        squares = rng.gamma(-self._smooth.by_log_a, 1 / self._smooth.by_a, size=len(x))
        x *= (np.sqrt(squares) / np.linalg.norm(x, axis=1))[:, None]
        return self._population_at(x - self._centre, rng)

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
        """θ. Where only its direction was sampled, its length is drawn from the prior."""
        theta = self._mean + z @ self._factor.T
        if not self._is_scale_free:
            return theta
        squares = self._prior_variance * rng.chisquare(z.shape[1], size=len(z))
        return theta * (np.sqrt(squares) / np.linalg.norm(theta, axis=1))[:, None]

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
        return np.concatenate(potentials), np.concatenate(log_factors), sum(accepted)

    def _swept(self, population: Population, *settings: Any) -> tuple[np.ndarray, np.ndarray]:
        """Apply `sweep`. Gives the log factors on the weights, and each coordinate's accepts."""
        z = population.theta.copy()
        potentials, log_factors, accepted = self._sweep(z, *settings)
        population.place(z, potentials)
        return log_factors, accepted


def _principal_axes(factor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By Jacobi's method, which keeps the short axes whatever the units of the coordinates."""
    deviations, _, axes, work, _, _ = dgejsv(factor.T, joba=0, jobu=0, jobv=0)
    return axes, deviations * (work[0] / work[1])


def _on_points(variances: np.ndarray) -> Smooth:
    """log(fit/prior). `variances` are the fit's, as shares of the prior's."""
    return Smooth(-float(np.log(variances).sum()) / 2, 0.0, 0.0, 0.5, 0.0)


def on_directions(centre: np.ndarray, variances: np.ndarray) -> Smooth:
    """log(fit/prior), for a prior with the same uniform direction but lengths like the fit's.

    A risk that ignores the length of θ has the same Z under both. Its posterior is a cone, which
    no Gaussian fits, and this cuts a slice from it. Here ‖x‖² has a gamma law.
    """
    half = len(centre) / 2
    mean = float(centre @ centre) + len(centre)
    shape = mean / 4 + half / 2
    rate = shape / mean
    normalisers = gammaln(shape) - shape * np.log(rate) - gammaln(half) - half * np.log(2)
    constant = float(normalisers - np.log(variances).sum() / 2)
    return Smooth(constant, rate, -shape, 0.0, half)


def aligned_zeros(shape: tuple[int, int], kind: Any) -> np.ndarray:
    size = shape[0] * shape[1]
    space = np.zeros(size + ALIGNMENT, kind)
    skipped = -space.ctypes.data % ALIGNMENT // space.itemsize
    return space[skipped : skipped + size].reshape(shape)


def _margins(
    problem: bp.Problem, mean: np.ndarray, factor: np.ndarray, white_mean: np.ndarray
) -> Margins:
    """Zero-one rows are scaled to unit length in z, where float32 is safe whatever their units."""
    distance = float(norm(white_mean))
    nearness = 1 / distance if 1 / _FARTHEST < distance < _FARTHEST else 0.0
    table = problem.capability(StoredMargins).margin_table()
    is_hinge = table.is_hinge
    parts = blocks(*table.rows.shape)
    lengths = np.concatenate([np.linalg.norm(table.rows[part] @ factor, axis=1) for part in parts])
    moving = np.flatnonzero(lengths > 0)
    scales = np.ones(len(lengths)) if is_hinge else np.where(lengths > 0, lengths, 1.0)
    offsets = (table.rows @ mean - is_hinge) / scales
    if is_hinge:
        distances = np.zeros(len(moving))
    else:
        offsets = offsets.clip(-_FARTHEST, _FARTHEST)
        moving = moving[np.argsort(np.abs(offsets[moving]), kind="stable")]
        distances = np.abs(offsets[moving])

    groups = -(-len(moving) // ROW_GROUP)
    kind: Any = np.float64 if is_hinge else np.float32
    columns = aligned_zeros((len(mean), groups * ROW_GROUP), kind)
    for part in blocks(len(moving), len(mean)):
        chosen = moving[part]
        columns[:, part] = (table.rows[chosen] @ factor / scales[chosen, None]).T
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
