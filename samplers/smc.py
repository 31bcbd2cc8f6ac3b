"""`smc`: annealed SMC whose estimate of Z is unbiased, so that its particles can be certified."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import bench_pacvb as bp
from bench_pacvb._support import checks
from bench_pacvb._support.numerics import random_stream, serial_blas
from bench_pacvb.core.capabilities import (
    ConjugateBlocks,
    GaussianClosedForm,
    Steerable,
    StoredMargins,
)
from bench_pacvb.core.settings import scaled
from bench_pacvb.posteriors.alarms import ancestor_ess, below_variational_bound
from bench_pacvb.posteriors.base import Posterior
from bench_pacvb.posteriors.factorised import Factorised

from .annealing import Knot, Path, Population, frozen_run, ladder
from .conjugate import ConjugatePath
from .leapfrog import KERNELS, LeapfrogPath
from .plans import Plan, coordinate_plan, default_particles, usual_plan
from .vb_start import starting_fit, widened

_MOST_PATH_POINTS = 40
_ONE_MODE = (
    "started from one copy of the posterior's symmetric modes, so log Z may be several nats too low"
)


@dataclass(frozen=True)
class SMC(bp.Backend):
    """Certified SMC: a pilot run chooses the ladder, kernels and effort, then a frozen run follows.

    Effort multiplies `particles` and `stages` each by its square root. `start` is "vb" or "prior".
    `kernel` is "coordinate", "pcn" or "steered", on problems without conjugate blocks. `path` asks
    for the posteriors at lower λ too, as `posterior.path`: a list of values, or True for the
    pilot's.
    """

    requires = (bp.Continuous | ConjugateBlocks,)
    family = "SMC"

    particles: int | None = None
    stages: int | None = None
    start: str = "auto"
    kernel: str = "auto"
    path: bool | Sequence[float] = False

    def __post_init__(self) -> None:
        if self.particles is not None:
            checks.whole_number("particles", self.particles)
        if self.stages is not None:
            checks.whole_number("stages", self.stages)
        checks.known_name("start", self.start, ["auto", "prior", "vb"])
        checks.known_name("kernel", self.kernel, ["auto", "coordinate", *KERNELS])
        if not isinstance(self.path, bool) and checks.finite_array("path", self.path, 1).min() <= 0:
            raise ValueError("Every λ in path must be positive.")
        if self.path is not False and self.start == "vb":
            raise ValueError("Only a run from the prior passes through the posteriors at lower λ.")
        if self.kernel == "coordinate" and (self.start == "prior" or self.path is not False):
            raise ValueError("The coordinate kernel follows a VB fit's axes, so starts from one.")

    def refusal(self, problem: Any) -> str | None:
        is_conjugate = problem.offers(ConjugateBlocks)
        if self.start == "vb" and not (is_conjugate or problem.offers(GaussianClosedForm)):
            return "has no VB fit of this problem to start from"
        if self.kernel != "auto" and is_conjugate:
            return "moves by Gibbs sweeps on this problem, so takes no kernel setting"
        if self.kernel == "steered" and not problem.offers(Steerable):
            return "has no gradient to steer by on this problem"
        if self.kernel == "coordinate" and not problem.offers(StoredMargins):
            return "has no stored margins to move coordinates on in this problem"
        return super().refusal(problem)

    def guide(self, problem: Any) -> str | None:
        return "vb-full" if problem.offers(GaussianClosedForm) else None

    def memory(self, problem: Any, effort: float) -> float:
        particles = scaled(self.particles or default_particles(problem), math.sqrt(effort))
        from_vb = (
            self.start != "prior" and self.path is False and problem.offers(GaussianClosedForm)
        )
        sweep = 6 * problem.prior.width if problem.offers(ConjugateBlocks) else 0
        return 8.0 * problem.dimension * (8 * particles + sweep + 30 * problem.dimension * from_vb)

    def fit(
        self, problem: Any, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Particles:
        share = math.sqrt(effort)
        with serial_blas():
            # An init may be an earlier run with this seed, whose noise must not be drawn again.
            salt = "" if init is None else f" after {zlib.crc32(init.mean.tobytes())}"
            start = self._starting_fit(problem, seed, init)
            plan = self._plan(problem, share, start, random_stream(seed, f"pilot run{salt}"))
            stops = self._stops(problem, plan.knots)
            stages = ladder(plan.knots, scaled(self.stages or plan.stages, share), list(stops))
            particles = scaled(self.particles or plan.particles, share)

            lower, acceptances = [], []
            rng = random_stream(seed, f"frozen run{salt}")
            for beta, population, acceptance in frozen_run(plan.path, stages, particles, rng):
                acceptances.append(acceptance)
                if beta in stops:
                    lower.append(_posterior(problem.with_lam(stops[beta]), population, acceptances))
            alarms = []
            if start is not None and problem.has_symmetries:
                alarms.append(_ONE_MODE)
            if start is not None and start.problem is problem and start.kl_status == "exact":
                alarms += below_variational_bound(population.log_z, _free_energy_ceiling(start))
            return _posterior(problem, population, acceptances, alarms=alarms, path=lower)

    def _starting_fit(self, problem: Any, seed: int, init: Posterior | None) -> Posterior | None:
        from_prior = self.start == "prior" or self.path is not False
        if init is not None and from_prior:
            raise ValueError("This run starts from the prior, so it takes no init.")
        if init is not None or from_prior:
            return init
        is_conjugate = problem.offers(ConjugateBlocks)
        has_closed_form = problem.offers(GaussianClosedForm)
        if is_conjugate:  # a fit covers one copy of the modes, so it is used only on request
            return bp.fit(problem, "vb-cavi", seed=seed) if self.start == "vb" else None
        return starting_fit(problem, seed) if has_closed_form else None

    def _plan(
        self, problem: Any, share: float, start: Posterior | None, rng: np.random.Generator
    ) -> Plan:
        particles = scaled(self.particles or default_particles(problem), share)
        if start and self.kernel in ("auto", "coordinate") and problem.offers(StoredMargins):
            return coordinate_plan(problem, start, particles, rng)
        return usual_plan(problem, self._path(problem, particles, start), particles, rng)

    def _path(self, problem: Any, particles: int, start: Posterior | None) -> Path:
        if not problem.offers(ConjugateBlocks):
            kernels = KERNELS if self.kernel == "auto" else [self.kernel]
            return LeapfrogPath(problem, particles, widened(start) if start else None, kernels)
        if start is not None and not isinstance(start, Factorised):
            raise ValueError("On this problem smc starts only from the prior or a vb-cavi fit.")
        return ConjugatePath(problem, start)

    def _stops(self, problem: Any, knots: list[Knot]) -> dict[float, float]:
        """The λ of each β at which to keep the particles."""
        if self.path is False:
            return {}
        if self.path is True:
            chosen = knots[:: -math.ceil(len(knots) / _MOST_PATH_POINTS)]
            return {knot.beta: knot.beta * problem.lam for knot in chosen}
        if max(self.path) > problem.lam:
            raise ValueError(f"path goes up to {max(self.path):g}, beyond λ = {problem.lam:g}.")
        return {float(lam) / problem.lam: float(lam) for lam in self.path}


def _free_energy_ceiling(fit: Posterior) -> float:
    """A risk averaged over a sample of many pairs may be low by several standard errors."""
    risk, draws = fit.mean_risk(fit.problem, certified=False)
    slack = 0.0 if draws is None else 4 * math.sqrt(abs(risk) / draws) + 16 / draws
    assert fit.kl is not None
    return fit.problem.lam * (risk + slack) + fit.kl


def _posterior(
    problem: Any, population: Population, acceptances: list[float], **extras: Any
) -> bp.Particles:
    diagnostics = {
        "acceptance": float(np.mean(acceptances)),
        "ancestor_ess": ancestor_ess(population.ancestors, np.exp(population.log_weights)),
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
