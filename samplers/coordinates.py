"""The path from a Gaussian fit to the posterior of a risk of margins, by coordinate moves.

Particles are held as z, with θ = mean + axes·(deviations·z) along the fit's principal axes. There
the fit and the prior both have independent coordinates.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy.linalg.lapack import dgejsv
from scipy.special import gammaln

from bench_pacvb._support.numerics import blocks
from bench_pacvb.core.capabilities import MarginTable, StoredMargins
from bench_pacvb.distributions.normal import Normal

from .annealing import Moved, Population
from .margin_sweeps import FRESH_STEP, ROW_GROUP, Margins, Smooth, sweep

_SWEEPS_PER_STAGE = 4
# Low, since a rough risk rejects even short moves, so long ones pay.
_TARGET_ACCEPTANCE = 0.22
_MOST_TUNING_SWEEPS = 12
# Covers the rounding of margins to float32.
_REACH_SAFETY = 0.99
_FARTHEST = 1e18


class CoordinatePath:
    def __init__(self, problem: Any, fit: Normal) -> None:
        self._problem, self._mean = problem, fit.mean
        root = np.diag(fit.covariance_factor) if fit.is_diagonal else fit.covariance_factor
        axes, deviations = _principal_axes(root)
        self._root = axes * deviations
        margins = _margins(
            problem.capability(StoredMargins).margin_table(), problem.lam, fit.mean, self._root
        )
        centre = (fit.mean - problem.prior.mean) @ axes / deviations
        relative = deviations**2 / problem.prior.variance
        smooth = (_on_directions if problem.is_scale_free else _on_points)(centre, relative)
        self._sweep = partial(sweep, margins, smooth, centre, relative)
        self._steps = np.full(problem.dimension, FRESH_STEP)

    def start(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        z = rng.standard_normal((count, self._problem.dimension))
        return z, self._sweep(z, self._steps, 0, (0.0, 0.0), rng)[0]

    def parameters(self, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """θ. Where only its direction was sampled, its length is drawn from the prior."""
        theta = self._mean + z @ self._root.T
        if not self._problem.is_scale_free:
            return theta
        squares = self._problem.prior.variance * rng.chisquare(z.shape[1], size=len(z))
        return theta * (np.sqrt(squares) / np.linalg.norm(theta, axis=1))[:, None]

    def glide(
        self,
        z: np.ndarray,
        betas: tuple[float, float],
        steps: np.ndarray,
        rng: np.random.Generator,
        sweeps: int = _SWEEPS_PER_STAGE,
    ) -> tuple[Moved, np.ndarray]:
        z = z.copy()
        potentials, log_factors, accepted = self._sweep(z, steps, sweeps, betas, rng)
        return Moved(z, potentials, float(accepted.sum() / (sweeps * z.size))), log_factors

    def move(
        self,
        theta: np.ndarray,
        potentials: np.ndarray,
        beta: float,
        kernel: np.ndarray,
        rng: np.random.Generator,
    ) -> Moved:
        return self.glide(theta, (beta, beta), kernel, rng)[0]

    def tune(self, population: Population, beta: float, rng: np.random.Generator) -> np.ndarray:
        """A step for each coordinate."""
        for _ in range(_MOST_TUNING_SWEEPS):
            population.theta = z = population.theta.copy()
            population.potentials, _, accepted = self._sweep(z, self._steps, 1, (beta, beta), rng)
            rates = accepted / len(z)
            change = np.exp(3 * (rates - _TARGET_ACCEPTANCE))
            self._steps = np.minimum(self._steps * change, FRESH_STEP)
            if np.median(rates) > 0.7 * _TARGET_ACCEPTANCE:
                break
        return self._steps


def _principal_axes(root: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By Jacobi's method, which keeps the short axes whatever the units of the coordinates."""
    deviations, _, axes, work, _, _ = dgejsv(root.T, joba=0, jobu=0, jobv=0)
    return axes, deviations * (work[0] / work[1])


def _on_points(centre: np.ndarray, variances: np.ndarray) -> Smooth:
    """log(fit/prior). `variances` are the fit's, as shares of the prior's."""
    return Smooth(-float(np.log(variances).sum()) / 2, 0.0, 0.0, 0.5, 0.0)


def _on_directions(centre: np.ndarray, variances: np.ndarray) -> Smooth:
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


def _margins(table: MarginTable, lam: float, mean: np.ndarray, root: np.ndarray) -> Margins:
    """Zero-one rows are scaled to unit length in z, where float32 is safe whatever their units."""
    is_hinge = table.loss == "hinge"
    parts = blocks(*table.rows.shape)
    lengths = np.concatenate([np.linalg.norm(table.rows[part] @ root, axis=1) for part in parts])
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
    columns = np.zeros((len(mean), groups * ROW_GROUP), kind)
    for part in blocks(len(moving), len(mean)):
        chosen = moving[part]
        columns[:, part] = (table.rows[chosen] @ root / scales[chosen, None]).T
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
        lam / len(lengths),
        (_REACH_SAFETY * distances[::ROW_GROUP]) ** 2,
        errors[::-1].cumsum()[::-1] + float(of_zero_rows.sum()),
        None if table.shares is None else weights,
    )
