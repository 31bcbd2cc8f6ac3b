"""`ep`: expectation propagation on linear margins, with all sites updated at once.

Minka (2001), Expectation propagation for approximate Bayesian inference, UAI. Ridgway, Alquier,
Chopin and Liang (2014), PAC-Bayesian AUC classification and scoring, NeurIPS.
"""

import math
from dataclasses import dataclass

import numpy as np

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import (
    ListedMargins,
    Plateaued,
    Posterior,
    count_evaluations,
    scaled,
    setting,
)

from .sites import Sites, Update

# Where λ/n is large, plain EP has no stable fixed point. A cavity then leaves out only this power
# of a site (Minka 2004, Power EP), and toward 0 the method becomes VB.
_POWERS = (1.0, 1 / 4, 1 / 16, 1 / 64)
_LARGEST_STEP, _LEAST_STEP = 0.7, 0.02
_STEP_GROWTH, _STEP_CUT = 1.2, 0.5


@dataclass(frozen=True)
class EP(bp.Backend):
    """Expectation propagation. The diagnostic `log_z` is its estimate, which is no bound.

    Parameters
    ----------
    iterations
        The most sweeps over the margins, at each power. Effort multiplies them.
    tolerance
        In nats: the KL by which an undamped sweep would still move the Gaussian.
    """

    requires = (ListedMargins,)
    family = "VB"
    is_biased = True  # it matches moments, so it is not at the least free energy

    iterations: int = setting(300)
    tolerance: float = setting(1e-6)

    def refusal(self, problem: bp.Problem) -> str | None:
        is_normal = isinstance(problem.prior, bp.GaussianPrior)
        return super().refusal(problem) or (None if is_normal else "needs a Gaussian prior")

    def memory(self, problem: bp.Problem, effort: float) -> float:
        return 8.0 * (10 * problem.dimension**2 + 12 * problem.size)

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Gaussian:
        if init is None and _has_swamped_columns(problem):
            init = bp.fit(problem, "vb-full", seed=seed, tolerance=0.01)
        start = problem.prior if init is None else init.as_normal()
        budget, sweeps = scaled(self.iterations, effort), 0
        with extend.serial_blas(), np.errstate(all="ignore"):
            for power in _POWERS:
                sites = Sites(problem, start, power)
                last = self._settle(sites, budget)
                sweeps += sites.sweeps
                if has_settled := last.size < self.tolerance and not last.skipped:
                    break
        count_evaluations(gradient=sweeps)
        fitted, alarms, diagnostics = sites.normal(), [], {"sweeps": sweeps, "power": power}
        if not has_settled:
            alarms.append(f"not converged in {budget} iterations, so EP has no estimate of log Z")
        else:
            log_ratio = problem.prior.log_density(fitted.mean) - fitted.log_density(fitted.mean)
            diagnostics["log_z"] = last.log_normalisers + log_ratio
            if power < 1:
                alarms.append(f"EP found no fixed point, so this is power EP at {power:g}")
        return bp.Gaussian.from_normal(problem, fitted, alarms=alarms, diagnostics=diagnostics)

    def _settle(self, sites: Sites, budget: int) -> Update:
        """Sweep until the sites stay, and give the update that is left."""
        update, step = sites.update(), _LARGEST_STEP
        for _ in extend.tracked(range(budget), "EP sweeps"):
            if not self.tolerance <= update.size < math.inf:
                break
            sites.move(update, step)
            earlier, update = update, sites.update()
            step *= _STEP_CUT if update.reverses(earlier) else _STEP_GROWTH
            step = min(max(step, _LEAST_STEP), _LARGEST_STEP)
        return update


def _has_swamped_columns(problem: bp.Problem) -> bool:
    """From the prior, EP would then settle on a plateau, where it ignores the smaller columns."""
    if not problem.offers(Plateaued):
        return False
    # Under the prior itself, the free energy is at most λ.
    twins = problem.capability(Plateaued).convex_twins(lambda nats: nats < problem.lam)
    return next(twins, None) is not None
