"""`vb-fixed`, `vb-isotropic`, `vb-diagonal` and `vb-full`: annealed Gaussian VB on closed forms.

Alquier, Ridgway and Chopin (2016), On the properties of variational approximations of Gibbs
posteriors, JMLR 17.
"""

import copy
import math
from dataclasses import dataclass
from operator import attrgetter
from typing import ClassVar, get_args

import numpy as np

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import KnowsKL, Normal, Plateaued, Posterior, scaled, setting, tracked

from .adam import adam_fit
from .descent import Descent
from .families import Diagonal, Family, Fixed, Full, Isotropic
from .quasi_newton import MEMORY

_FIRST_LAM = 5.0
_SMOOTHED_WEIGHT = 1.5
# In nats an example, under the prior. Unscaled features act like a λ that many times larger.
_HUGE_LOSS = 100.0
# A stepped loss has many minima at a large λ. A coarse ladder leaps over some and a fine one tracks
# its own, and neither always ends lower.
_COARSE_RATIO = 3.0
_FINE_RATIO = 1.5
_RUNG_TOLERANCE = 0.03
_RUNG_STEPS = 50
_LARGEST_FULL_GUIDE = 200
# Beyond, a gain of a nat is lost in rounding.
_LARGEST_RESOLVED = 1e14
_UNRESOLVED = "the free energy is so large that rounding hides its minimum: rescale the data"


@dataclass(frozen=True)
class GaussianVB(bp.Backend):
    """What the four families share.

    Parameters
    ----------
    iterations
        The most L-BFGS steps at the final λ. Effort multiplies them.
    tolerance
        In nats of free energy.
    """

    requires = (extend.GaussianClosedForm,)
    family = "VB"
    takes_sparse = True
    gaussians: ClassVar[type[Family]]

    iterations: int = setting(2000)
    tolerance: float = setting(1e-4)

    def refusal(self, problem: bp.Problem) -> str | None:
        # The test of a protocol would take long beside a small fit.
        if isinstance(problem.prior, (bp.GaussianPrior, KnowsKL)):
            return super().refusal(problem)
        return super().refusal(problem) or "needs a prior with a closed-form KL (advi needs none)"

    def memory(self, problem: bp.Problem, effort: float) -> float:
        """Most of it is the history of L-BFGS."""
        cells = problem.dimension**2 if self.gaussians is Full else 4 * problem.dimension
        return 8.0 * (MEMORY + 14) * cells

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Gaussian:
        budget = scaled(self.iterations, effort)
        # A step that overflows is refused.
        with extend.serial_blas(), np.errstate(over="ignore", invalid="ignore"):
            if init is None:
                minima = self._minima(problem, budget, seed)
            else:
                start = self._descent(problem, init.as_normal(), seed)
                minima = [self._minimum(problem, start, [], budget)]
        best = min(minima, key=attrgetter("free_energy"))
        alarms = [] if best.has_converged else [not_converged(budget)]
        if not best.free_energy < _LARGEST_RESOLVED:
            alarms = [_UNRESOLVED]
        diagnostics = {"evaluations": sum(minimum.evaluations for minimum in minima)}
        return bp.Gaussian.from_normal(problem, best.fitted, alarms=alarms, diagnostics=diagnostics)

    def _minima(self, problem: bp.Problem, budget: int, seed: int) -> list[Descent]:
        """From the prior, and then from each convex twin's fit that could lead lower."""
        minima = [self._from_prior(problem, budget, seed)]
        if not problem.offers(Plateaued):
            return minima
        # Only a full covariance follows the narrow valley between an offset and the intercept.
        is_small = problem.dimension <= _LARGEST_FULL_GUIDE
        twins = problem.capability(Plateaued).convex_twins
        for twin in twins(lambda kl: all(kl < minimum.free_energy for minimum in minima)):
            guide = (FullVB() if is_small else self)._from_prior(twin, budget, seed)
            start = self._descent(problem, self.gaussians.within(guide.fitted), seed)
            start.evaluations += guide.evaluations
            ladders = _ladders_from(problem.usual_lam, problem)
            minima.append(self._minimum(problem, start, ladders, budget))
        return minima

    def _from_prior(self, problem: bp.Problem, budget: int, seed: int) -> Descent:
        start = self._descent(problem, problem.prior.as_normal(), seed)
        ladders = self._ladders(problem, float(start.risk.value))
        return self._minimum(problem, start, ladders, budget)

    def _descent(self, problem: bp.Problem, start: Normal, seed: int) -> Descent:
        return Descent(self.gaussians, problem, start, seed)

    def _minimum(
        self, problem: bp.Problem, start: Descent, ladders: list[list[float]], budget: int
    ) -> Descent:
        """Climb each ladder to the problem's λ, and go on from the lowest end."""
        descents = [start, *(copy.copy(start) for _ in ladders[1:])]
        for descent, ladder in zip(descents, ladders, strict=False):
            for lam in tracked(ladder, "annealing"):
                descent.run(lam, min(budget, _RUNG_STEPS), _RUNG_TOLERANCE)
        best = min(descents, key=attrgetter("free_energy"))
        best.run(problem.lam, budget, self.tolerance)
        best.evaluations = sum(descent.evaluations for descent in descents)
        return best

    def _ladders(self, problem: bp.Problem, first_risk: float) -> list[list[float]]:
        """Values of λ along which to follow the minimum up from the prior: it may not be unique."""
        # While an example weighs about a nat, the fit's own width smooths the loss. A given width
        # may not, and none smooths a heavy-tailed prior.
        is_smoothed = self.gaussians.can_rescale and isinstance(problem.prior, bp.GaussianPrior)
        first, usual = _FIRST_LAM, problem.usual_lam
        if _HUGE_LOSS < first_risk * usual / problem.example_count < math.inf:
            first /= first_risk
        elif problem.lam <= (_SMOOTHED_WEIGHT * usual if is_smoothed else first):
            return []
        return _ladders_from(first, problem)


@dataclass(frozen=True)
class FixedVB(GaussianVB):
    """Gaussian VB of the mean alone.

    Parameters
    ----------
    sigma
        The deviation of every coordinate. By default it is 1/√n.
    """

    gaussians = Fixed
    is_biased = True

    sigma: float | None = setting(None)

    def _descent(self, problem: bp.Problem, start: Normal, seed: int) -> Descent:
        sigma = float(self.sigma or problem.example_count**-0.5)
        return super()._descent(problem, Normal(start.mean, np.full(start.dimension, sigma)), seed)


@dataclass(frozen=True)
class IsotropicVB(GaussianVB):
    """Gaussian VB with one variance for all coordinates."""

    gaussians = Isotropic


@dataclass(frozen=True)
class DiagonalVB(GaussianVB):
    """Mean-field Gaussian VB: on a closed form where there is one, and otherwise by Adam.

    Adam takes three steps for each of `iterations`, and more on many rows.
    """

    requires = (extend.GaussianClosedForm | extend.Reparameterised,)  # type: ignore[assignment]
    gaussians = Diagonal

    def refusal(self, problem: bp.Problem) -> str | None:
        has_neither = not any(map(problem.offers, get_args(self.requires[0])))
        if has_neither and (reason := problem.withholds(extend.Reparameterised)) is not None:
            return f"needs a closed form or a gradient, but {reason}"
        return super().refusal(problem)

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Gaussian:
        if problem.offers(extend.GaussianClosedForm):
            return super().fit(problem, seed=seed, effort=effort, init=init)
        return adam_fit(problem, scaled(self.iterations, effort), seed, init)


@dataclass(frozen=True)
class FullVB(GaussianVB):
    """Gaussian VB with a full covariance."""

    gaussians = Full


def not_converged(budget: int) -> str:
    return f"not converged in {budget} iterations"


def _ladders_from(first: float, problem: bp.Problem) -> list[list[float]]:
    is_smooth = problem.offers(extend.Differentiable)
    ratios = [_COARSE_RATIO] if is_smooth else [_COARSE_RATIO, _FINE_RATIO]
    return [_ladder(first, problem.lam, ratio) for ratio in ratios]


def _ladder(first: float, lam: float, ratio: float) -> list[float]:
    rungs = max(0, math.ceil(math.log(lam, ratio) - math.log(first, ratio)))
    return [lam / ratio**rung for rung in range(rungs, -1, -1)]
