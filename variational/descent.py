"""Minimise a closed-form free energy over a Gaussian family, by rounds of L-BFGS."""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize

from bench_pacvb.problems.capabilities import ExpectedRisk
from bench_pacvb.problems.normal import KnowsKL, Normal
from bench_pacvb.progress import tracked

from .families import Family, Full

# L-BFGS steps before the coordinates are centred again.
ROUND_STEPS = 25


class Descent:
    """Minimises the free energy λ·E r + KL over a family."""

    def __init__(self, gaussians: type[Family], problem: Any, seed: int) -> None:
        self.gaussians = gaussians
        self.expected_risk = problem.gaussian_objective(seed)
        self.prior: KnowsKL = problem.prior
        self.evaluations = 0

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
