"""Where `smc` starts and which path it takes. A run follows the first of `ROUTES` that suits it."""

from collections.abc import Callable
from typing import NamedTuple

from numpy.random import Generator

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import ConjugateBlocks, Posterior, SquaredIndex, StoredMargins

from ..general_paths.density_plan import density_plan, long_density_plan, suits_density
from ..general_paths.leapfrog import LeapfrogPath
from ..general_paths.long_ladder import has_fit_by_adam, long_plan, suits_long_ladder
from ..margin_paths.class_path import ClassPath, suits_class_path
from ..margin_paths.rank_path import RankPath, suits_rank_path
from ..matrix_paths.collapsed_path import CollapsedPath, suits_collapsed_path
from ..matrix_paths.conjugate import ConjugatePath, EvenPath
from ..matrix_paths.informed_path import InformedPath
from ..network_paths.langevin_plan import langevin_memory, langevin_plan, short_fit, suits_langevin
from ..network_paths.network_start import network_fit, turned_back
from ..regression_paths.exact_path import exact_plan, exact_start, suits_exact_path
from ..regression_paths.index_path import IndexPath
from ..regression_paths.precision_path import precision_memory, precision_plan, suits_precision_path
from ..starts import NO_VB_FIT, gaussian_fit, has_gaussian_fit, widened
from .annealing import Path
from .plans import MOST_EXTRA_PARTICLES, Plan, coordinate_plan, lengthened, topped_up, usual_plan
from .population import Draws
from .request import Request
from .rising_plan import rising_plan
from .weighted_draws import weighted_draws

# Copies of θ, most of them the draws that whiten a start from the prior.
_ROWS_OF_A_LONG_LADDER = 600


def starts_from_fit(run: Request) -> bool:
    if run.init is not None or run.start != "auto":
        return run.start != "prior"
    # A fit covers one copy of the symmetric modes. A backward run's θ lies in another, which
    # costs more than the fit saves.
    if run.problem.offers(ConjugateBlocks):
        return not run.problem.has_symmetries
    if run.is_both_ways and run.problem.has_symmetries:
        return False
    return has_gaussian_fit(run.problem) or suits_long_ladder(run.problem)


def usual_start(run: Request) -> Posterior | None:
    if run.init is not None or not starts_from_fit(run):
        return run.init
    if run.problem.offers(ConjugateBlocks):
        return bp.fit(run.problem, "vb-cavi", seed=run.seed)
    if has_gaussian_fit(run.problem):
        return gaussian_fit(run.problem, run.seed)
    return bp.fit(run.problem, "vb-diagonal", seed=run.seed)


def usual_memory(run: Request) -> float:
    problem, rows = run.problem, 8.0 * run.usual_particles
    if problem.offers(ConjugateBlocks):
        rows = MOST_EXTRA_PARTICLES * rows + 6 * problem.prior.width
    if run.start != "prior" and has_gaussian_fit(problem):
        rows += 30 * problem.dimension
    return 8.0 * rows * problem.dimension


def _always_anneals(*_: object) -> None:
    return None


class Route(NamedTuple):
    suits: Callable[[Request], bool]
    #: Runs the pilot, from what `start` gave.
    plan: Callable[[Request, Posterior | None, Generator], Plan]
    start: Callable[[Request], Posterior | None] = usual_start
    #: In bytes.
    memory: Callable[[Request], float] = usual_memory
    #: True if the plan's sizes are for the run's own effort and direction, and not for effort 1.
    sizes_itself: bool = False
    #: Tried before `plan`, with the pilot's stream and the run's. None leaves the run to `plan`.
    without_a_ladder: Callable[[Request, Posterior | None, Generator, Generator], Draws | None] = (
        _always_anneals
    )

    def sized_plan(self, run: Request, start: Posterior | None, rng: Generator) -> Plan:
        """With the whole numbers of particles and stages that this run takes."""
        plan = self.plan(run, start, rng)
        stages = run.stages and run.scaled(run.stages)
        if self.sizes_itself:
            particles = round(plan.particles)
            return plan._replace(particles=particles, stages=stages or round(plan.stages))
        plan = lengthened(plan) if run.is_both_ways else plan
        particles = run.scaled(run.particles or plan.particles)
        return plan._replace(particles=particles, stages=stages or run.scaled(plan.stages))


def _along(path: Path, run: Request, rng: Generator) -> Plan:
    return usual_plan(run.problem, path, run.usual_particles, rng)


def _by_long_ladder(run: Request, start: Posterior | None, rng: Generator) -> Plan:
    particles = run.particles and run.scaled(run.particles)
    fit = turned_back(run, widened(start)) if start else None
    return long_plan(run.problem, fit, run.effort, particles, rng)


def _long_ladder_start(run: Request) -> Posterior | None:
    is_turnable = run.problem.offers(extend.Turnable) and starts_from_fit(run)
    return network_fit(run, effort=1.0) if is_turnable else usual_start(run)


def _long_ladder_memory(run: Request) -> float:
    if run.particles is not None:
        return usual_memory(run)
    return 8.0 * _ROWS_OF_A_LONG_LADDER * run.problem.dimension


def _by_coordinates(run: Request, start: Posterior | None, rng: Generator) -> Plan:
    assert start is not None
    return coordinate_plan(run.problem, start, run.usual_particles, rng)


def _by_conjugate_sweeps(run: Request, start: Posterior | None, rng: Generator) -> Plan:
    if not (start is None or isinstance(start, extend.Factorised)):
        raise ValueError("On this problem smc starts only from a fit with a density, as vb-cavi's.")
    if isinstance(run.problem.prior, extend.InformedFactorPrior):
        return _along(InformedPath(run.problem, start), run, rng)
    if start is None and run.start != "prior" and not run.problem.prior.is_fixed.all():
        return topped_up(_along(EvenPath(run.problem), run, rng))
    return _along(ConjugatePath(run.problem, start), run, rng)


def _by_leapfrog(run: Request, start: Posterior | None, rng: Generator) -> Plan:
    fit = widened(start) if start else None
    return _along(LeapfrogPath(run.problem, run.usual_particles, fit, run.kernel), run, rng)


def _by_ranks(run: Request, start: Posterior | None, rng: Generator) -> Plan:
    assert start is not None
    path = RankPath(run.problem, widened(start))
    return rising_plan(path, run, rng) if path.is_resolved(rng) else _by_leapfrog(run, start, rng)


def _by_classes(run: Request, _: Posterior | None, rng: Generator) -> Plan:
    return rising_plan(ClassPath(run.problem), run, rng)


def _by_collapsed_sweeps(run: Request, _: Posterior | None, rng: Generator) -> Plan:
    return rising_plan(CollapsedPath(run.problem), run, rng)


def _by_index_sweeps(run: Request, _: Posterior | None, rng: Generator) -> Plan:
    return _along(IndexPath(run.problem), run, rng)


def _no_fit(_: Request) -> None:
    return None


def _suits_long_ladder(run: Request) -> bool:
    return run.kernel != "pcn" and suits_long_ladder(run.problem)


def _suits_long_density(run: Request) -> bool:
    return suits_density(run) and _suits_long_ladder(run)


def _suits_precisions(run: Request) -> bool:
    return run.kernel == "auto" and starts_from_fit(run) and suits_precision_path(run.problem)


def _suits_ranks(run: Request) -> bool:
    return run.kernel == "auto" and starts_from_fit(run) and suits_rank_path(run.problem)


def _suits_classes(run: Request) -> bool:
    needs_no_fit = run.start != "vb" and run.init is None
    return run.kernel == "auto" and needs_no_fit and suits_class_path(run.problem)


def _suits_collapsed_sweeps(run: Request) -> bool:
    return run.start == "auto" and run.init is None and suits_collapsed_path(run.problem)


def _suits_langevin(run: Request) -> bool:
    return suits_langevin(run) and starts_from_fit(run)


def _suits_coordinates(run: Request) -> bool:
    is_wanted = run.kernel in ("auto", "coordinate") and starts_from_fit(run)
    return is_wanted and run.problem.offers(StoredMargins)


def _suits_index_sweeps(run: Request) -> bool:
    return run.kernel == "auto" and not starts_from_fit(run) and run.problem.offers(SquaredIndex)


def _suits_conjugate_sweeps(run: Request) -> bool:
    return run.problem.offers(ConjugateBlocks)


def _suits_any(_: Request) -> bool:
    return True


ROUTES = (
    Route(_suits_long_density, long_density_plan, memory=_long_ladder_memory, sizes_itself=True),
    Route(suits_density, density_plan),
    Route(suits_exact_path, exact_plan, exact_start),
    Route(_suits_precisions, precision_plan, memory=precision_memory),
    Route(_suits_ranks, _by_ranks, without_a_ladder=weighted_draws),
    Route(_suits_classes, _by_classes, _no_fit),
    Route(_suits_collapsed_sweeps, _by_collapsed_sweeps),
    Route(_suits_langevin, langevin_plan, short_fit, langevin_memory, sizes_itself=True),
    Route(
        _suits_long_ladder,
        _by_long_ladder,
        _long_ladder_start,
        _long_ladder_memory,
        sizes_itself=True,
    ),
    Route(_suits_coordinates, _by_coordinates, without_a_ladder=weighted_draws),
    Route(_suits_index_sweeps, _by_index_sweeps),
    Route(_suits_conjugate_sweeps, _by_conjugate_sweeps),
    Route(_suits_any, _by_leapfrog, without_a_ladder=weighted_draws),
)


def route_for(run: Request) -> Route:
    return next(route for route in ROUTES if route.suits(run))


def refusal(run: Request) -> str | None:
    """Why no route has the start or the kernel that was asked for."""
    problem = run.problem
    is_conjugate = problem.offers(ConjugateBlocks)
    if run.kernel != "auto" and is_conjugate:
        return "moves by Gibbs sweeps on this problem, so takes no kernel setting"
    if run.kernel == "steered" and not problem.offers(extend.Steerable):
        return "has no gradient to steer by on this problem"
    if run.kernel == "coordinate" and not problem.offers(StoredMargins):
        return "has no stored margins to move coordinates on in this problem"
    if (name := run.starting_backend) is not None:
        reason = extend.backend_named(name).refusal(problem)
        return reason and f"has no fit to start from, as {name} {reason}"
    needs_fit = run.start == "vb" or run.kernel == "coordinate"
    if needs_fit and not (is_conjugate or has_gaussian_fit(problem) or has_fit_by_adam(problem)):
        return NO_VB_FIT
    return None
