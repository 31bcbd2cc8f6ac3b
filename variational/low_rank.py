"""`vb-low-rank`: Gaussian VB whose covariance is diagonal plus low rank.

Ong, Nott and Smith (2018), Gaussian variational approximation with a factor covariance structure,
Journal of Computational and Graphical Statistics 27.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import (
    LowRankClosedForm,
    LowRankGaussian,
    LowRankNormal,
    Posterior,
    count_evaluations,
    scaled,
    setting,
)

from .gaussian import DiagonalVB, not_converged
from .low_rank_adam import adam_refit

_STEPS_PER_ROUND, _SECANTS = 40, 10
# In deviations. With no directions at all, the fit would stay at a saddle.
_FIRST_LENGTH = 0.3
# Within a round, a deviation changes by at most this many nats.
_MOST_STRETCH = 3.0


@dataclass(frozen=True)
class LowRankVB(bp.Backend):
    """Goes on from the fit of `vb-diagonal`: on a closed form if there is one, or else by Adam.

    Parameters
    ----------
    rank
        The number of directions in which the covariance may exceed its diagonal part.
    iterations
        The most L-BFGS steps, of the start and then of this fit. Effort multiplies them.
    tolerance
        In nats of free energy.
    """

    requires = (LowRankClosedForm | extend.Reparameterised,)
    family = "VB"
    takes_sparse = True

    rank: int = setting(8)
    iterations: int = setting(2000)
    tolerance: float = setting(1e-3)

    def refusal(self, problem: bp.Problem) -> str | None:
        if (reason := DiagonalVB().refusal(problem)) is not None:
            return reason
        return super().refusal(problem)

    def memory(self, problem: bp.Problem, effort: float) -> float:
        """Most of it is the history of L-BFGS."""
        rank = min(self.rank, problem.dimension)
        return 8.0 * (2 * _SECANTS + 30) * (rank + 4) * problem.dimension

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> LowRankGaussian:
        settings: dict[str, Any] = {"iterations": self.iterations, "tolerance": self.tolerance}
        diagonal = bp.fit(problem, "vb-diagonal", seed=seed, effort=effort, init=init, **settings)
        rng, dimension = extend.random_stream(seed, "low rank"), problem.dimension
        white = rng.normal(
            0, _FIRST_LENGTH / dimension**0.5, (dimension, min(self.rank, dimension))
        )
        deviations = diagonal.as_normal().covariance_factor
        start = LowRankNormal(diagonal.mean, deviations, deviations[:, None] * white)
        budget = scaled(self.iterations, effort)
        if not problem.offers(LowRankClosedForm):
            return adam_refit(problem, start, budget, rng)

        criterion = _FreeEnergy(problem, seed)
        # A step that overflows is refused.
        with extend.serial_blas(), np.errstate(all="ignore"):
            fitted, energy, has_converged = _descended(criterion, start, budget, self.tolerance)
            plain = LowRankNormal(start.mean, deviations, np.zeros_like(white))
            if not energy < criterion(plain)[0]:
                fitted = plain
        alarms = [] if has_converged else [not_converged(budget)]
        # The start need not have converged, but what else is wrong with it stays wrong.
        alarms += [alarm for alarm in diagonal.alarms if alarm != not_converged(budget)]
        evaluations = diagonal.diagnostics["evaluations"] + criterion.evaluations
        parts = fitted.mean, fitted.deviations, fitted.directions
        return LowRankGaussian(
            problem, *parts, alarms=alarms, diagnostics={"evaluations": evaluations}
        )


class _FreeEnergy:
    def __init__(self, problem: bp.Problem, seed: int) -> None:
        self._risk = problem.capability(LowRankClosedForm).low_rank_objective(seed)
        self._lam, self._prior, self.evaluations = problem.lam, problem.prior, 0

    def __call__(self, normal: LowRankNormal) -> tuple[float, np.ndarray, np.ndarray]:
        """With its gradients: in the log deviations, and in the columns (mean, directions)."""
        self.evaluations += 1
        count_evaluations(gradient=1)
        marginals, deviations, lam = normal.marginals, normal.deviations, self._lam
        risk, kl = self._risk(normal), self._prior.kl_gradient(marginals)
        value = lam * risk.value + kl.value + marginals.log_det_factor - normal.log_det_factor

        axes, spreads = normal.principal_axes
        # The entropy's gradients are deviations²·diag(Σ⁻¹) and Σ⁻¹·directions.
        white, by_white = normal.directions / deviations[:, None], risk.by_white_covariance
        by_log_deviations = 2 * (lam * by_white[:, 0] + kl.by_variances * deviations**2)
        by_log_deviations -= 1 - axes**2 @ (1 - spreads**-2)
        by_directions = 2 * lam * by_white[:, 1:] - axes / spreads**2 @ (axes.T @ white)
        by_directions /= deviations[:, None]
        by_directions += 2 * kl.by_variances[:, None] * normal.directions
        by_columns = np.column_stack([lam * risk.by_mean + kl.by_mean, by_directions])
        return float(value), by_log_deviations, by_columns


def _descended(
    criterion: _FreeEnergy, normal: LowRankNormal, budget: int, tolerance: float
) -> tuple[LowRankNormal, float, bool]:
    """The fit, its free energy, and whether its last round gained less than the tolerance."""
    energy = math.inf
    for taken in extend.tracked(range(0, budget, _STEPS_PER_ROUND), "L-BFGS"):
        steps, earlier = min(_STEPS_PER_ROUND, budget - taken), energy
        normal, energy = _round(criterion, normal, steps)
        if not earlier - energy >= tolerance:
            return normal, energy, True
    return normal, energy, False


def _round(criterion: _FreeEnergy, start: LowRankNormal, steps: int) -> tuple[LowRankNormal, float]:
    """L-BFGS in coordinates that are whitened by `start`, whatever the scale of the features."""
    (axes, spreads), units = start.principal_axes, start.deviations[:, None]
    origin = np.column_stack([start.mean, start.directions])

    def stretched(white: np.ndarray) -> np.ndarray:
        return white + axes * (spreads - 1) @ (axes.T @ white)

    def normal_at(point: np.ndarray) -> LowRankNormal:
        table = point.reshape(start.dimension, -1)
        columns = origin + units * stretched(table[:, 1:])
        stretch = _MOST_STRETCH * np.tanh(table[:, 0] / _MOST_STRETCH)
        return LowRankNormal(
            columns[:, 0].copy(), start.deviations * np.exp(stretch), columns[:, 1:]
        )

    def with_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        if not np.isfinite(point).all():
            return math.inf, point
        value, by_stretch, by_columns = criterion(normal_at(point))
        by_stretch *= 1 - np.tanh(point.reshape(start.dimension, -1)[:, 0] / _MOST_STRETCH) ** 2
        return value, np.column_stack([by_stretch, stretched(units * by_columns)]).ravel()

    options = {"maxiter": steps, "maxcor": _SECANTS, "ftol": 1e-14}
    first = np.zeros(start.dimension * (start.rank + 2))
    best = minimize(with_gradient, first, jac=True, method="L-BFGS-B", options=options)
    return (normal_at(best.x), best.fun) if np.isfinite(best.fun) else (start, math.inf)
