"""`vb-cavi`: mean-field VB by coordinate ascent, for problems with conjugate blocks.

Lim and Teh (2007), Variational Bayesian approach to movie rating prediction, with the
inverse-gamma column variances of Alquier, Ridgway and Chopin (2016). Any other loss than the
squared one is replaced by its best quadratic upper bound before each sweep.

For each of the two blocks a fit has means (k, m), and covariances as lower triangles (k(k+1)/2, m).
"""

from dataclasses import dataclass

import numpy as np

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import (
    BoundedByBlocks,
    Factorised,
    Posterior,
    count_evaluations,
    next_normal,
    scaled,
    setting,
    tracked,
)

# Twenty sweeps up the ladder, and twenty at its top.
_SHARES_OF_LAM = (*np.geomspace(0.05, 1, 20), *[1.0] * 20)
# In posterior deviations.
_SHAKE = 0.1


@dataclass(frozen=True)
class CAVI(bp.Backend):
    """Mean-field VB by coordinate ascent.

    Parameters
    ----------
    sweeps
        The most that it makes. Effort multiplies them.
    tolerance
        It stops when a sweep gains fewer nats.
    """

    requires = (BoundedByBlocks,)
    family = "VB"

    sweeps: int = setting(5000)
    tolerance: float = setting(1e-3)

    def memory(self, problem: bp.Problem, effort: float) -> float:
        return 8.0 * 10 * problem.dimension * problem.prior.width

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> Factorised:
        budget, ascent = scaled(self.sweeps, effort), Ascent(problem, seed, init)
        free_energy = np.inf
        with extend.serial_blas(), np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            if init is None and not ascent.is_informed:
                ascent.anneal(problem.lam, extend.random_stream(seed, "shaking"))
            for _ in tracked(range(budget), "sweeps"):
                last, free_energy = free_energy, ascent.sweep(problem.lam, ascent.best_precisions())
                if not np.isfinite(free_energy):
                    raise extend.Diverged("The free energy of coordinate ascent is not finite.")
                if has_converged := last - free_energy < self.tolerance:
                    break
        return Factorised(
            problem,
            ascent.means,
            [_whole_matrices(part, ascent.prior.width) for part in ascent.covariances],
            alarms=[] if has_converged else [f"not converged in {budget} sweeps"],
            diagnostics={"sweeps": ascent.sweeps},
        )


class Ascent:
    """The current fit, and the updates that improve it."""

    def __init__(self, problem: bp.Problem, seed: int, init: Posterior | None) -> None:
        self._blocks = problem.capability(BoundedByBlocks)
        self.prior = prior = problem.prior
        self.is_informed, self.sweeps = isinstance(prior, extend.InformedFactorPrior), 0
        # One for each block, and one to refit a bound that is not the risk itself.
        self._passes = 2 if problem.offers(extend.ConjugateBlocks) else 3
        if init is not None and getattr(init.problem.prior, "shape", None) != prior.shape:
            raise ValueError(f"init was not fitted on a matrix of shape {prior.shape}.")
        if isinstance(init, Factorised):
            self.means, self.covariances = list(init.means), init.triangles
            return
        # Zero means are a fixed point. A sampler's mean is near it, by symmetry, so take a draw.
        if init is None:
            theta = problem.starting_points(1, extend.random_stream(seed, "start"))[0]
        else:
            theta = init.sample(1, seed)[0]
        self.means = [block.copy() for block in prior.blocks(theta)]
        cells = prior.width * (prior.width + 1) // 2
        self.covariances = [np.zeros((cells, mean.shape[1])) for mean in self.means]

    def anneal(self, lam: float, rng: np.random.Generator) -> None:
        """Raise λ step by step, which leads past the poor optima of alternating least squares.

        γ is held meanwhile: at a low λ the factors look useless, and it would shrink them for good.
        Their means would still fall to zero, which is a fixed point at every λ, so they are shaken.
        """
        held = self.best_precisions()
        for share in _SHARES_OF_LAM:
            for mean, covariance in zip(self.means, self.covariances, strict=True):
                _shake(mean, covariance, extend.item_streams(rng, 1))
            self._update(share * lam, held)

    def best_precisions(self) -> np.ndarray:
        """E[1/γ] under the best law for γ. An informed prior has no γ."""
        if self.is_informed:
            return np.zeros(self.prior.width)
        squares = self.prior.expected_squares(self.means, self.covariances)
        return self.prior.precisions(squares, self.prior.posterior_shape)

    def sweep(self, lam: float, precisions: np.ndarray) -> float:
        """Update each block in turn. Gives the free energy, which `best_precisions` make fall."""
        risk, log_det = self._update(lam, precisions)
        kl = self.prior.mean_field_kl(self.means, self.covariances, log_det)
        return float(lam * risk.at(self.means[1], self.covariances[1]) + kl)

    def _update(self, lam: float, precisions: np.ndarray) -> tuple[extend.Quadratic, float]:
        """Gives the risk in the second block, and the sum of the covariances' log determinants."""
        means, covariances, log_det = self.means, self.covariances, 0.0
        bound = self._blocks.quadratic_bound(means, covariances)
        for side in (0, 1):
            risk = bound.risk_in_block(side, means[1 - side], covariances[1 - side])
            if self.is_informed:
                best = self.prior.energy(side).plus(risk, lam).normals(2.0, 0.0)
            else:
                best = risk.normals(2 * lam, precisions[:, None])
            means[side], covariances[side] = best.means, best.covariances
            log_det += best.log_det
        self.sweeps += 1
        count_evaluations(gradient=self._passes)
        return risk, log_det


@extend.native
def _shake(means: np.ndarray, covariances: np.ndarray, stream: np.ndarray) -> None:
    for k in range(len(means)):
        variances = covariances[k * (k + 3) // 2]
        for vector in range(len(variances)):
            means[k, vector] += _SHAKE * np.sqrt(variances[vector]) * next_normal(stream, 0)


def _whole_matrices(triangles: np.ndarray, order: int) -> np.ndarray:
    rows, columns = np.tril_indices(order)
    matrices = np.empty((order, order, *triangles.shape[1:]))
    matrices[rows, columns] = matrices[columns, rows] = triangles
    return matrices
