"""Gaussian VB on the closed forms, with deterministic annealing.

Alquier, Ridgway and Chopin (2016), On the properties of variational approximations of Gibbs
posteriors, JMLR 17.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize

import bench_pacvb as bp
from bench_pacvb import checks
from bench_pacvb.backend import scaled
from bench_pacvb.numerics import serial_blas
from bench_pacvb.posteriors.base import Posterior
from bench_pacvb.problems.capabilities import ExpectedRisk, GaussianClosedForm
from bench_pacvb.problems.normal import KnowsKL, Normal
from bench_pacvb.progress import tracked

from .families import Diagonal, Family, Fixed, Full, Isotropic

_FIRST_LAM = 5.0
_LADDER_RATIO = 3.0
_RUNG_TOLERANCE = 0.05
_RUNG_ROUNDS = 2
# L-BFGS steps before the coordinates are centred again.
_ROUND_STEPS = 25


@dataclass(frozen=True)
class GaussianVB(bp.Backend):
    """`iterations` caps the L-BFGS steps at the final λ; `tolerance` is in nats."""

    requires = (GaussianClosedForm,)
    family = "VB"
    gaussians: ClassVar[type[Family]]

    iterations: int = 2000
    tolerance: float = 1e-4

    def __post_init__(self) -> None:
        checks.whole_number("iterations", self.iterations)
        checks.positive_number("tolerance", self.tolerance)

    def fit(
        self, problem: Any, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Gaussian:
        budget = scaled(self.iterations, effort)
        steps = min(budget, _ROUND_STEPS)
        descent = _Descent(self.gaussians, problem.gaussian_objective(seed), problem.prior)
        with serial_blas():
            if init is None:
                fitted = self._member_near(problem.prior.as_normal(), problem)
                # The zero-one criterion is not convex, so follow its minimum up from the prior.
                for lam in tracked(_ladder_below(problem.lam), "annealing"):
                    fitted, _ = descent.run(fitted, lam, _RUNG_ROUNDS, steps, _RUNG_TOLERANCE)
            else:
                fitted = self._member_near(init.as_normal(), problem)
            rounds = -(-budget // steps)
            fitted, converged = descent.run(fitted, problem.lam, rounds, steps, self.tolerance)
            return bp.Gaussian.from_normal(
                problem,
                fitted,
                alarms=() if converged else (f"not converged in {budget} iterations",),
                diagnostics={"evaluations": descent.evaluations},
            )

    def _member_near(self, start: Normal, problem: Any) -> Normal:
        return start


@dataclass(frozen=True)
class FixedVB(GaussianVB):
    """Gaussian VB of the mean alone. Every coordinate has the deviation `sigma`, or else 1/√n."""

    gaussians = Fixed
    is_biased = True

    sigma: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sigma is not None:
            checks.positive_number("sigma", self.sigma)

    def _member_near(self, start: Normal, problem: Any) -> Normal:
        return Normal(start.mean, np.full(start.dimension, float(self.sigma or problem.size**-0.5)))


@dataclass(frozen=True)
class IsotropicVB(GaussianVB):
    """Gaussian VB with one variance for all coordinates."""

    gaussians = Isotropic


@dataclass(frozen=True)
class DiagonalVB(GaussianVB):
    """Mean-field Gaussian VB."""

    gaussians = Diagonal


@dataclass(frozen=True)
class FullVB(GaussianVB):
    """Gaussian VB with a full covariance."""

    gaussians = Full


def _ladder_below(lam: float) -> list[float]:
    rungs = max(0, int(np.ceil(np.log(lam / _FIRST_LAM) / np.log(_LADDER_RATIO))))
    return [lam / _LADDER_RATIO**rung for rung in range(rungs, 0, -1)]


@dataclass
class _Descent:
    """Minimises the free energy λ·E r + KL over a family."""

    gaussians: type[Family]
    expected_risk: Callable[[Normal], ExpectedRisk]
    prior: KnowsKL
    evaluations: int = 0

    def run(
        self, fitted: Normal, lam: float, rounds: int, steps: int, tolerance: float
    ) -> tuple[Normal, bool]:
        """Also says whether a whole round gained less than `tolerance`."""
        if self.gaussians is Full:
            fitted = self._after_natural_step(Full(fitted).centre, lam)
        for _ in tracked(range(rounds), "L-BFGS"):
            fitted, gain = self._round(self.gaussians(fitted), lam, steps, tolerance)
            if gain < tolerance:
                return fitted, True
        return fitted, False

    def _free_energy(self, member: Normal, lam: float) -> ExpectedRisk:
        """Its gradients leave out the entropy's part."""
        self.evaluations += 1
        risk, kl = self.expected_risk(member), self.prior.kl_gradient(member)
        by_prior = kl.by_variances if member.is_diagonal else np.diag(kl.by_variances)
        return ExpectedRisk(
            lam * risk.value + kl.value,
            lam * risk.by_mean + kl.by_mean,
            lam * risk.by_covariance + by_prior,
        )

    def _after_natural_step(self, fitted: Normal, lam: float) -> Normal:
        """A whole natural-gradient step, if it helps. On a Gaussian target it ends the search."""
        before = self._free_energy(fitted, lam)
        try:
            # Reversing the order makes the inverse of the precision's factor lower triangular.
            factor = np.linalg.cholesky(2 * before.by_covariance[::-1, ::-1])
        except np.linalg.LinAlgError:
            return fitted
        root = solve_triangular(factor, np.eye(len(factor)), lower=True).T[::-1, ::-1].copy()
        moved = Normal(fitted.mean - root @ (root.T @ before.by_mean), root)
        return moved if self._free_energy(moved, lam).value < before.value else fitted

    def _round(
        self, family: Family, lam: float, steps: int, tolerance: float
    ) -> tuple[Normal, float]:
        values: list[float] = []

        def free_energy(coordinates: np.ndarray) -> tuple[float, np.ndarray]:
            member = family.member(coordinates)
            energy = self._free_energy(member, lam)
            values.append(energy.value)
            return energy.value, family.gradient(member, energy.by_mean, energy.by_covariance)

        size = family.dimension + family.spread_size
        # With a unit Hessian, a gradient g leaves about |g|²/2 to gain.
        options = {"maxiter": steps, "ftol": 1e-15, "gtol": 0.3 * np.sqrt(tolerance / size)}
        result = minimize(free_energy, np.zeros(size), jac=True, method="L-BFGS-B", options=options)
        return family.member(result.x), values[0] - result.fun
