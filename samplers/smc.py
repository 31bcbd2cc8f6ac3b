"""`smc`: annealed SMC whose estimate of Z is unbiased, so that its particles can be certified.

Del Moral, Doucet and Jasra (2006), Sequential Monte Carlo samplers, JRSS B 68.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import ConjugateBlocks, Posterior, StoredMargins, scaled, setting, tracked

from .annealing import Knot, Path, ladder
from .both_ways import backward_log_z, forward_log_z
from .conjugate import ConjugatePath, EvenPath
from .index_path import IndexPath
from .leapfrog import LeapfrogPath
from .long_ladder import has_fit_by_adam, long_plan, suits_long_ladder
from .plans import (
    MOST_EXTRA_PARTICLES,
    Plan,
    coordinate_plan,
    default_particles,
    lengthened,
    topped_up,
    usual_plan,
)
from .population import Population
from .standard_error import log_z_se
from .starts import NO_VB_FIT, gaussian_fit, has_gaussian_fit, widened

_MOST_PATH_POINTS = 40
# Copies of θ, most of them the draws that whiten a start from the prior.
_ROWS_OF_A_LONG_LADDER = 600
# In nats of λ·risk.
_FLAT = 0.1
_ONE_MODE = "started from one copy of the posterior's symmetric modes, so log Z is a lower estimate"


@dataclass(frozen=True)
class SMC(bp.Backend):
    """Certified SMC: a pilot run chooses the ladder, kernels and effort, then a frozen run follows.

    Parameters
    ----------
    particles, stages
        By default from the dimension and from the pilot. Effort multiplies each by its square root.
        On a large network it all goes to the stages of one particle, until they are enough.
    start
        "auto" is a Gaussian VB fit where that has a closed form or the problem is large, a centred
        normal for a matrix whose γ is free, and otherwise the prior.
    kernel
        The Markov moves, on a problem without conjugate blocks.
    path
        Lower values of λ whose posteriors to keep, as `posterior.path`; True for the pilot's.
    """

    requires = (bp.Continuous | ConjugateBlocks,)
    family = "SMC"

    particles: int | None = setting(None)
    stages: int | None = setting(None)
    start: Literal["auto", "prior", "vb"] = setting("auto")
    kernel: Literal["auto", "coordinate", "pcn", "steered"] = setting("auto")
    path: bool | Sequence[float] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.path, bool) and not _are_positive_numbers(self.path):
            raise ValueError(f"path must be True or a list of positive λ, not {self.path!r}.")
        if self.path is not False and self.start == "vb":
            raise ValueError("Only a run from the prior passes through the posteriors at lower λ.")
        if self.kernel == "coordinate" and self._is_from_prior:
            raise ValueError("The coordinate kernel follows a VB fit's axes, so starts from one.")

    @property
    def _is_from_prior(self) -> bool:
        return self.start == "prior" or self.path is not False

    def refusal(self, problem: bp.Problem) -> str | None:
        is_conjugate = problem.offers(ConjugateBlocks)
        if self.kernel != "auto" and is_conjugate:
            return "moves by Gibbs sweeps on this problem, so takes no kernel setting"
        if self.kernel == "steered" and not problem.offers(extend.Steerable):
            return "has no gradient to steer by on this problem"
        if self.kernel == "coordinate" and not problem.offers(StoredMargins):
            return "has no stored margins to move coordinates on in this problem"
        needs_fit = self.start == "vb" or self.kernel == "coordinate"
        if needs_fit and not (
            is_conjugate or has_gaussian_fit(problem) or has_fit_by_adam(problem)
        ):
            return NO_VB_FIT
        return super().refusal(problem)

    def guide(self, problem: bp.Problem) -> str | None:
        if suits_long_ladder(problem) or problem.offers(extend.SquaredIndex):
            return "vb-diagonal"
        return "vb-full" if has_gaussian_fit(problem) else None

    def memory(self, problem: bp.Problem, effort: float) -> float:
        if self._takes_long_ladder(problem) and self.particles is None:
            return 8.0 * _ROWS_OF_A_LONG_LADDER * problem.dimension
        rows = 8 * scaled(self.particles or default_particles(problem), math.sqrt(effort))
        if problem.offers(ConjugateBlocks):
            rows = MOST_EXTRA_PARTICLES * rows + 6 * problem.prior.width
        if not self._is_from_prior and has_gaussian_fit(problem):
            rows += 30 * problem.dimension
        return 8.0 * rows * problem.dimension

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Particles:
        with extend.serial_blas():
            # An init may be an earlier run with this seed, whose noise must not be drawn again.
            salt = "" if init is None else f" after {zlib.crc32(init.mean.tobytes())}"
            start = self._starting_fit(problem, seed, init)
            pilot = extend.random_stream(seed, f"pilot run{salt}")
            plan, count, length = self._sized_plan(problem, effort, start, pilot)
            stops = self._stops(problem, plan.knots)
            stages = ladder(plan.knots, length, list(stops))

            rng = extend.random_stream(seed, f"frozen run{salt}")
            population = plan.path.start(count, rng)
            alarms = [_ONE_MODE] if start is not None and problem.has_symmetries else []
            # One particle is always level with itself, so then the pilot must find no slope either.
            if start is None and (count > 1 or len(plan.knots) == 1):
                alarms += _plateau_alarms(population)
            last, lower, acceptances = 0.0, [], []
            for beta, kernel in tracked(stages, "frozen run"):
                acceptances.append(plan.path.anneal(population, last, beta, kernel, rng))
                if beta in stops:
                    error = log_z_se(population, plan.knots, length, len(acceptances) / len(stages))
                    passed = problem.with_lam(stops[beta])
                    lower.append(_posterior(passed, population, acceptances, error))
                last = beta
            ceiling = _free_energy_ceiling(start) if start and start.problem is problem else None
            extras = {"alarms": alarms, "path": lower, "free_energy_ceiling": ceiling}
            error = log_z_se(population, plan.knots, length, 1.0)
            return _posterior(problem, population, acceptances, error, **extras)

    def both_ways(
        self, problem: bp.Problem, theta: np.ndarray, *, seed: int, effort: float
    ) -> tuple[float, float]:
        """For `bp.bracket`. The ladder is frozen before θ is read, and no fit shares a stream."""
        pilot, up, down = extend.random_stream(seed, "both ways").spawn(3)
        with extend.serial_blas():
            # θ lies in another copy of the modes than a fit, which costs more than the fit saves.
            shuns_fit = self.start == "auto" and problem.has_symmetries
            start = None if shuns_fit else self._starting_fit(problem, seed, None)
            plan, count, length = self._sized_plan(problem, effort, start, pilot, both_ways=True)
            stages = ladder(plan.knots, length, [])
            return (
                forward_log_z(plan.path, stages, count, up),
                backward_log_z(plan.path, stages, theta, count, down),
            )

    def _starting_fit(
        self, problem: bp.Problem, seed: int, init: Posterior | None
    ) -> Posterior | None:
        if init is not None and self._is_from_prior:
            raise ValueError("This run starts from the prior, so it takes no init.")
        if init is not None or self._is_from_prior:
            return init
        if problem.offers(ConjugateBlocks):  # a fit covers one copy of the modes, so is no default
            return bp.fit(problem, "vb-cavi", seed=seed) if self.start == "vb" else None
        if has_gaussian_fit(problem):
            return gaussian_fit(problem, seed)
        wants_fit = self.start == "vb" or suits_long_ladder(problem)
        return bp.fit(problem, "vb-diagonal", seed=seed) if wants_fit else None

    def _takes_long_ladder(self, problem: bp.Problem) -> bool:
        return self.kernel != "pcn" and suits_long_ladder(problem)

    def _sized_plan(
        self,
        problem: bp.Problem,
        effort: float,
        start: Posterior | None,
        rng: np.random.Generator,
        *,
        both_ways: bool = False,
    ) -> tuple[Plan, int, int]:
        """With the particles and the stages of this run."""
        share = math.sqrt(effort)
        count = self.particles and scaled(self.particles, share)
        length = self.stages and scaled(self.stages, share)
        if self._takes_long_ladder(problem):
            plan = long_plan(problem, widened(start) if start else None, effort, count, rng)
            return plan, round(plan.particles), length or round(plan.stages)
        plan = self._plan(problem, share, start, rng)
        plan = lengthened(plan) if both_ways else plan
        return plan, count or scaled(plan.particles, share), length or scaled(plan.stages, share)

    def _plan(
        self, problem: bp.Problem, share: float, start: Posterior | None, rng: np.random.Generator
    ) -> Plan:
        particles = scaled(self.particles or default_particles(problem), share)
        if start and self.kernel in ("auto", "coordinate") and problem.offers(StoredMargins):
            return coordinate_plan(problem, start, particles, rng)
        path: Path
        if start is None and self.kernel == "auto" and problem.offers(extend.SquaredIndex):
            path = IndexPath(problem)
        elif not problem.offers(ConjugateBlocks):
            path = LeapfrogPath(problem, particles, widened(start) if start else None, self.kernel)
        elif start is None and not (self._is_from_prior or problem.prior.is_fixed.all()):
            path = EvenPath(problem)
        elif start is None or isinstance(start, extend.Factorised):
            path = ConjugatePath(problem, start)
        else:
            raise ValueError("On this problem the only init that smc takes is a vb-cavi fit.")
        plan = usual_plan(problem, path, particles, rng)
        return topped_up(plan) if isinstance(path, EvenPath) else plan

    def _stops(self, problem: bp.Problem, knots: list[Knot]) -> dict[float, float]:
        """The λ of each β at which to keep the particles."""
        if self.path is False:
            return {}
        if self.path is True:
            chosen = knots[:: -math.ceil(len(knots) / _MOST_PATH_POINTS)]
            return {knot.beta: knot.beta * problem.lam for knot in chosen}
        if max(self.path) > problem.lam:
            raise ValueError(f"path goes up to {max(self.path):g}, beyond λ = {problem.lam:g}.")
        return {float(lam) / problem.lam: float(lam) for lam in self.path}


def _are_positive_numbers(values: Any) -> bool:
    items = np.asarray(values, dtype=object)
    is_list = items.ndim == 1 and items.size > 0
    return is_list and all(isinstance(item, Real) and 0 < float(item) < math.inf for item in items)


def _plateau_alarms(draws: Population) -> list[str]:
    """Equal weights look perfect. But a well that all N draws of the prior miss may still hold
    most of the posterior, if the plateau's λ·risk is above log N.
    """
    count, energies = len(draws.potentials), draws.potentials
    height = float(np.median(energies))
    if np.ptp(energies) > _FLAT or height <= math.log(count):
        return []
    return [f"the risk was flat at all {count} starting points, so a small well may be missed"]


def _free_energy_ceiling(fit: Posterior) -> float | None:
    """A risk averaged over a sample of many pairs may be low by several standard errors."""
    if fit.kl is None or fit.kl_status != "exact":
        return None
    risk, draws = fit.mean_risk(fit.problem, certified=False)
    if draws is None:  # a closed form
        extend.count_evaluations(gradient=1)
    error = 0.0 if draws is None else 4 * math.sqrt(abs(risk) / draws) + 16 / draws
    return fit.problem.lam * (risk + error) + fit.kl


def _posterior(
    problem: bp.Problem,
    population: Population,
    acceptances: list[float],
    error: float,
    **extras: Any,
) -> bp.Particles:
    diagnostics = {
        "acceptance": float(np.mean(acceptances)),
        "ancestor_ess": population.ancestor_ess,
        "log_z_se": error,
        "particles": len(population.theta),
        "stages": len(acceptances),
        "resamplings": population.resamplings,
    }
    return bp.Particles(
        problem,
        population.theta,
        population.log_weights,
        log_z=population.log_z,
        kl_status="certified",
        diagnostics=diagnostics,
        **extras,
    )
