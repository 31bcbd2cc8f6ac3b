"""What `smc` takes from its pilot: a path, its knots, and the size of a run at effort 1."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

import bench_pacvb as bp
from bench_pacvb.extend import ConjugateBlocks, Posterior, SquaredIndex

from ..margin_paths.coordinates import CoordinatePath
from ..starts import USUAL_WIDENING, widened
from .annealing import Knot, Path, difficulty, pilot_run

_PILOT_PARTICLES = 256
_FEWEST_PILOT_PARTICLES = 8
LOG_WEIGHT_VARIANCE = 0.7
# For each unit of the potential's autocorrelation time.
_FEWEST_STAGES_PER_TIME = 16
_MOST_STAGES = 2000
# Of log Ẑ, where the ladder is shorter than its path needs.
_TOLERABLE_VARIANCE = 0.12
#: As a multiple of the default.
MOST_EXTRA_PARTICLES = 1.5
_VARIANCE_BOTH_WAYS = 0.35
# In runs of smc.
_WORK_BOTH_WAYS = 4
_MOST_STAGES_BOTH_WAYS = 20_000
_FEWEST_PARTICLES_BOTH_WAYS = 8
_WIDENING_PER_DIFFICULTY = 0.25
_LENGTHENING = 4
# A sweep's cost and the pilot's stages both grow with d, so the lengthening ends at this one.
_LARGEST_LENGTHENED = 128
# Particles × stages × rows × dimension. On a million rows, the longest ladders get fewer particles.
_MOST_COORDINATE_WORK, _FEWEST_AFFORDABLE = 3e11, 64
# Particles × rows × dimension.
_USUAL_INDEX_WORK = 4_000_000


class Plan(NamedTuple):
    path: Path
    knots: list[Knot]
    particles: float
    stages: float
    #: An upper limit on −log Z, where the pilot has one more cheaply than the start's mean risk.
    free_energy_ceiling: float | None = None


def default_particles(problem: bp.Problem) -> int:
    """More in low dimension, where they are cheap and a Gaussian misses most of a cone's tails."""
    dimension = problem.dimension
    if problem.offers(ConjugateBlocks):
        return 32 * min(max(512 // dimension, 1), 32)
    if problem.offers(SquaredIndex):  # swaps find its modes, so a large problem can do with few
        return min(max(_USUAL_INDEX_WORK // (problem.size * dimension), 64), 256)
    return 512 if dimension > 128 else 256 * min(max(64 // dimension, 4), 16)


def usual_plan(
    problem: bp.Problem, path: Path, particles: int, rng: Generator, fewer: int = 1
) -> Plan:
    """The pilot has no more than the run's `particles`, divided by `fewer`."""
    count = max(_FEWEST_PILOT_PARTICLES, min(particles, _PILOT_PARTICLES) // fewer)
    knots = pilot_run(path, count, rng)
    fewest = _FEWEST_STAGES_PER_TIME * float(np.median([knot.time for knot in knots]))
    stages = min(max(difficulty(knots) / LOG_WEIGHT_VARIANCE, fewest), _MOST_STAGES)
    return Plan(path, knots, default_particles(problem), stages)


def coordinate_plan(problem: bp.Problem, start: Posterior, particles: int, rng: Generator) -> Plan:
    """A hard path gets a wider start, and fewer particles on a longer ladder.

    Its posterior has far tails, which the rare particle that reaches one would weigh far too much.
    Both changes send more particles there, and add little to a variance that is large anyway.
    """
    first = usual_plan(problem, CoordinatePath(problem, widened(start)), particles, rng, 4)
    nats = min(_WIDENING_PER_DIFFICULTY * difficulty(first.knots), problem.dimension)
    if nats <= 2 * USUAL_WIDENING:
        return first
    plan = usual_plan(problem, CoordinatePath(problem, widened(start, nats)), particles, rng, 2)
    longer = min(max((_LARGEST_LENGTHENED / problem.dimension) ** 2, 0.5), _LENGTHENING)
    stages = min(longer * plan.stages, _MOST_STAGES)
    affordable = _MOST_COORDINATE_WORK / (stages * problem.size * problem.dimension)
    fewer = min(plan.particles / _LENGTHENING, max(affordable, _FEWEST_AFFORDABLE))
    return plan._replace(particles=fewer, stages=stages)


def topped_up(plan: Plan) -> Plan:
    """A matrix has few particles. Some more make up for a ladder that ends at its limit."""
    needed = difficulty(plan.knots) / plan.stages / _TOLERABLE_VARIANCE
    most = MOST_EXTRA_PARTICLES * plan.particles
    return plan._replace(particles=min(max(needed, plan.particles), most))


def lengthened(plan: Plan) -> Plan:
    """Fewer particles on all the stages that the path needs, for a run that cannot resample."""
    needed = min(difficulty(plan.knots) / _VARIANCE_BOTH_WAYS, _MOST_STAGES_BOTH_WAYS)
    stages = max(plan.stages, needed)
    affordable = plan.particles * min(1.0, _WORK_BOTH_WAYS * plan.stages / stages)
    return plan._replace(particles=max(affordable, _FEWEST_PARTICLES_BOTH_WAYS), stages=stages)
