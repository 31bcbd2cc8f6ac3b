"""Gaussian VB on the closed forms, with deterministic annealing.

Alquier, Ridgway and Chopin (2016), On the properties of variational approximations of Gibbs
posteriors, JMLR 17.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

import bench_pacvb as bp
from bench_pacvb import checks
from bench_pacvb.backend import scaled
from bench_pacvb.numerics import serial_blas
from bench_pacvb.posteriors.base import Posterior
from bench_pacvb.problems.capabilities import GaussianClosedForm
from bench_pacvb.problems.normal import Normal
from bench_pacvb.progress import tracked

from .descent import ROUND_STEPS, Descent
from .families import Diagonal, Family, Fixed, Full, Isotropic

_FIRST_LAM = 5.0
_LADDER_RATIO = 3.0
_RUNG_TOLERANCE = 0.05
_RUNG_ROUNDS = 2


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

    def memory(self, problem: Any, effort: float) -> float:
        """Most of it is the history of L-BFGS."""
        return 8.0 * (
            30 * problem.dimension**2 if self.gaussians is Full else 120 * problem.dimension
        )

    def fit(
        self, problem: Any, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Gaussian:
        budget = scaled(self.iterations, effort)
        steps = min(budget, ROUND_STEPS)
        descent = Descent(self.gaussians, problem, seed)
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
