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
from bench_pacvb.extend import ConjugateBlocks, Posterior, setting, tracked

from .general_paths.density_plan import with_named_start
from .general_paths.long_ladder import suits_long_ladder
from .starts import has_gaussian_fit
from .tempering.annealing import Knot, ladder
from .tempering.both_ways import backward_log_z, forward_log_z
from .tempering.population import Population
from .tempering.request import GENERAL_STARTS, Request
from .tempering.routes import refusal, route_for
from .tempering.standard_error import log_z_se
from .tempering.weighted_draws import TINY_EFFORT

_MOST_PATH_POINTS = 40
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
        On a large network it all goes to the stages of one particle.
    start
        "auto" is a Gaussian VB fit where that has a closed form or the problem is large, a centred
        normal for a matrix whose γ is free, and otherwise the prior. The name of a backend, such as
        "ep" or "vb-flow", starts from its fit, as `init` would.
    kernel
        The Markov moves, on a problem without conjugate blocks.
    path
        Lower values of λ whose posteriors to keep, as `posterior.path`; True for the pilot's.
    """

    requires = (bp.Continuous | ConjugateBlocks,)
    family = "SMC"

    particles: int | None = setting(None)
    stages: int | None = setting(None)
    start: str = "auto"
    kernel: Literal["auto", "coordinate", "pcn", "steered"] = setting("auto")
    path: bool | Sequence[float] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.path, bool) and not _are_positive_numbers(self.path):
            raise ValueError(f"path must be True or a list of positive λ, not {self.path!r}.")
        if not (isinstance(self.start, str) and _is_known_start(self.start)):
            raise ValueError(
                f"start must be 'auto', 'prior', 'vb' or a backend, such as 'ep', not "
                f"{self.start!r}. A fitted posterior goes in init."
            )
        if self.path is not False and self.start not in ("auto", "prior"):
            raise ValueError("Only a run from the prior passes through the posteriors at lower λ.")
        if self.kernel == "coordinate" and self._is_from_prior:
            raise ValueError("The coordinate kernel follows a VB fit's axes, so starts from one.")

    @property
    def _is_from_prior(self) -> bool:
        return self.start == "prior" or self.path is not False

    def _request(self, problem: bp.Problem, **of_run: Any) -> Request:
        start = "prior" if self._is_from_prior else self.start
        return Request(problem, start, self.kernel, self.particles, self.stages, **of_run)

    def refusal(self, problem: bp.Problem) -> str | None:
        return refusal(self._request(problem)) or super().refusal(problem)

    def guide(self, problem: bp.Problem) -> str | None:
        if problem.offers(extend.BoundedByBlocks):
            return "vb-cavi"
        if suits_long_ladder(problem) or problem.offers(extend.SquaredIndex):
            return "vb-diagonal"
        return "vb-full" if has_gaussian_fit(problem) else None

    def memory(self, problem: bp.Problem, effort: float) -> float:
        run = self._request(problem, effort=effort)
        name = run.starting_backend
        of_start = None if name is None else extend.backend_named(name).memory(problem, 1.0)
        return route_for(run).memory(run) + (of_start or 0.0)

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Particles:
        if init is not None and self._is_from_prior:
            raise ValueError("This run starts from the prior, so it takes no init.")
        run = with_named_start(self._request(problem, effort=effort, seed=seed, init=init))
        route, init = route_for(run), run.init
        with extend.serial_blas():
            # An init may be an earlier run with this seed, whose noise must not be drawn again.
            salt = "" if init is None else f" after {zlib.crc32(init.mean.tobytes())}"
            start = route.start(run)
            pilot = extend.random_stream(seed, f"pilot run{salt}")
            rng = extend.random_stream(seed, f"frozen run{salt}")
            if (draws := route.without_a_ladder(run, start, pilot, rng)) is not None:
                # A fit's own draws cannot fall short of its free energy, but for their noise.
                ceiling = None if effort <= TINY_EFFORT else _free_energy_ceiling(start, problem)
                population, error = draws.population(), math.sqrt(draws.variance)
                return _posterior(problem, population, [], error, free_energy_ceiling=ceiling)
            plan = route.sized_plan(run, start, pilot)
            count, length = int(plan.particles), int(plan.stages)
            stops = self._stops(problem, plan.knots)
            stages = ladder(plan.knots, length, list(stops))

            population = plan.path.start(count, rng)
            sees_one_mode = start is not None and problem.has_symmetries
            # On a large model no run could do better. Elsewhere the default start would have.
            is_lower_estimate = sees_one_mode and suits_long_ladder(problem)
            alarms = [_ONE_MODE] if sees_one_mode and not is_lower_estimate else []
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
            ceiling = plan.free_energy_ceiling or _free_energy_ceiling(start, problem)
            extras = {"alarms": alarms, "path": lower, "free_energy_ceiling": ceiling}
            error = log_z_se(population, plan.knots, length, 1.0)
            return _posterior(problem, population, acceptances, error, is_lower_estimate, **extras)

    def both_ways(
        self, problem: bp.Problem, theta: np.ndarray, *, seed: int, effort: float
    ) -> tuple[float, float]:
        """For `bp.bracket`. The ladder is frozen before θ is read, and no fit shares a stream."""
        pilot, up, down = extend.random_stream(seed, "both ways").spawn(3)
        run = with_named_start(self._request(problem, effort=effort, seed=seed, is_both_ways=True))
        route = route_for(run)
        with extend.serial_blas():
            plan = route.sized_plan(run, route.start(run), pilot)
            count, stages = int(plan.particles), ladder(plan.knots, int(plan.stages), [])
            return (
                forward_log_z(plan.path, stages, count, up),
                backward_log_z(plan.path, stages, theta, count, down),
            )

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


def _is_known_start(name: str) -> bool:
    return name in GENERAL_STARTS or name in bp.backends()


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


def _free_energy_ceiling(fit: Posterior | None, problem: bp.Problem) -> float | None:
    """A risk averaged over a sample of many pairs may be low by several standard errors."""
    if fit is None or fit.problem is not problem or fit.kl is None or fit.kl_status != "exact":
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
    is_lower_estimate: bool = False,
    **extras: Any,
) -> bp.Particles:
    """`acceptances` has one for each stage. A run with no ladder has none, and counts as one."""
    of_moves = {"acceptance": float(np.mean(acceptances))} if acceptances else {}
    diagnostics = of_moves | {
        "ancestor_ess": population.ancestor_ess,
        "log_z_se": error,
        "particles": len(population.theta),
        "stages": len(acceptances) or 1,
        "resamplings": population.resamplings,
    }
    if is_lower_estimate:
        diagnostics["log_z_is_lower_estimate"] = 1
    return bp.Particles(
        problem,
        population.theta,
        population.log_weights,
        log_z=population.log_z,
        kl_status="certified",
        diagnostics=diagnostics,
        **extras,
    )
