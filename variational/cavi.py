"""Mean-field VB by coordinate ascent, for problems with conjugate blocks.

Lim and Teh (2007), Variational Bayesian approach to movie rating prediction, with the
inverse-gamma column variances of Alquier, Ridgway and Chopin (2016). Any other loss than the
squared one is replaced by its best quadratic upper bound before each sweep.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

import bench_pacvb as bp
from bench_pacvb._support import checks
from bench_pacvb._support.numerics import Array, random_stream, serial_blas
from bench_pacvb._support.progress import tracked
from bench_pacvb.core.capabilities import BoundedByBlocks
from bench_pacvb.core.errors import Diverged
from bench_pacvb.core.settings import scaled
from bench_pacvb.distributions.triangles import diagonal_places, triangle_size
from bench_pacvb.posteriors.base import Posterior
from bench_pacvb.posteriors.factorised import Factorised

# Twenty sweeps up the ladder, and twenty at its top.
_SHARES_OF_LAM = (*np.geomspace(0.05, 1, 20), *[1.0] * 20)
# In posterior deviations.
_SHAKE = 0.1


@dataclass(frozen=True)
class CAVI(bp.Backend):
    """Mean-field VB by coordinate ascent.

    It stops when a sweep gains less than `tolerance` nats, or after `sweeps`.
    """

    requires = (BoundedByBlocks,)
    family = "VB"

    sweeps: int = 5000
    tolerance: float = 1e-3

    def __post_init__(self) -> None:
        checks.whole_number("sweeps", self.sweeps)
        checks.positive_number("tolerance", self.tolerance)

    def memory(self, problem: Any, effort: float) -> float:
        return 8.0 * 10 * problem.dimension * problem.prior.width

    def fit(
        self, problem: Any, *, seed: int, effort: float, init: Posterior | None = None
    ) -> Factorised:
        budget = scaled(self.sweeps, effort)
        means, covariances = _start(problem, seed, init)
        trace = [np.inf]
        with serial_blas(), np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            if init is None:
                means, covariances = _annealed(problem, means, covariances, seed)
            for _ in tracked(range(budget), "sweeps"):
                precisions = best_precisions(problem, means, covariances)
                means, covariances, free_energy = sweep(
                    problem, means, covariances, precisions, problem.lam
                )
                trace.append(free_energy)
                if not np.isfinite(free_energy):
                    raise Diverged("The free energy of coordinate ascent is not finite.")
                if converged := trace[-2] - trace[-1] < self.tolerance:
                    break
        return Factorised(
            problem,
            means,
            [_unpacked(part, problem.prior.width) for part in covariances],
            alarms=() if converged else (f"not converged in {budget} sweeps",),
            diagnostics={"sweeps": len(trace) - 1 + len(_SHARES_OF_LAM) * (init is None)},
        )


def _unpacked(triangles: np.ndarray, order: int) -> np.ndarray:
    rows, columns = np.tril_indices(order)
    matrices = np.empty((order, order, *triangles.shape[1:]))
    matrices[rows, columns] = matrices[columns, rows] = triangles
    return matrices


def _start(problem: Any, seed: int, init: Posterior | None) -> tuple[list[Array], list[Array]]:
    if init is not None and getattr(init.problem.prior, "shape", None) != problem.prior.shape:
        raise ValueError(f"init was not fitted on a matrix of shape {problem.prior.shape}.")
    if isinstance(init, Factorised):
        return init.means, init.triangles
    # Zero means are a fixed point. A sampler's mean is near it too, by symmetry, so take a draw.
    if init is None:
        theta = problem.starting_points(1, random_stream(seed, "start"))[0]
    else:
        theta = init.sample(1, seed)[0]
    means = problem.prior.blocks(theta)
    return means, [np.zeros((triangle_size(len(mean)), mean.shape[1])) for mean in means]


def _annealed(
    problem: Any, means: list[Array], covariances: list[Array], seed: int
) -> tuple[list[Array], list[Array]]:
    """Raise λ step by step, which leads past the poor local optima of alternating least squares.

    γ is held meanwhile: at a low λ the factors look useless, and it would shrink them for good.
    Their means would still fall to zero, which is a fixed point at every λ, so they are shaken.
    """
    held, rng = best_precisions(problem, means, covariances), random_stream(seed, "shaking")
    for share in _SHARES_OF_LAM:
        means = [_shaken(*block, rng) for block in zip(means, covariances, strict=True)]
        means, covariances, _ = sweep(problem, means, covariances, held, share * problem.lam)
    return means, covariances


def _shaken(mean: Array, covariance: Array, rng: np.random.Generator) -> np.ndarray:
    deviations = np.sqrt(covariance[diagonal_places(len(mean))])
    return mean + _SHAKE * deviations * rng.standard_normal(deviations.shape)


def best_precisions(problem: Any, means: list[Array], covariances: list[Array]) -> Array:
    """E[1/γ] under the best law for γ."""
    squares = problem.prior.expected_squares(means, covariances)
    return problem.prior.precisions(squares, problem.prior.posterior_shape)


def sweep(
    problem: Any, means: list[Array], covariances: list[Array], precisions: Array, lam: float
) -> tuple[list[Array], list[Array], float]:
    """Update each block in turn. After `best_precisions` the free energy, returned too, falls."""
    prior, bound = problem.prior, problem.quadratic_bound(means, covariances)
    means, covariances, log_det = list(means), list(covariances), 0.0
    for side in (0, 1):
        risk = bound.risk_in_block(side, means[1 - side], covariances[1 - side])
        best = risk.normals(2 * lam, precisions[:, None])
        means[side], covariances[side] = best.means, best.covariances
        log_det += best.log_det
    kl = prior.mean_field_kl(means, covariances, log_det)
    return means, covariances, float(lam * risk.at(means[1], covariances[1]) + kl)
