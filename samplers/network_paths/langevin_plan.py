"""How long a run of Langevin dynamics on a network is, and how long its steps are.

A run loses nats in two ways. Its particle lags behind β, in proportion to 1/(steps × size). And the
integrator heats it, by half the squared error of each step, which grows as size⁴. The best size
makes the second a fixed share of the first, so a longer run takes shorter steps.
"""

import math

import numpy as np
from numpy.random import Generator

import bench_pacvb as bp
from bench_pacvb.extend import Layered, Normal, Posterior, tracked

from ..general_paths.long_ladder import suits_long_ladder
from ..tempering.annealing import KNOT_SPACING, Knot
from ..tempering.plans import Plan
from ..tempering.request import Request
from .langevin import LangevinPath, Steps
from .network_start import TurnedNormal, mass_for, network_fit, turned_back

# At effort 1, the gradients make up so many rows times coordinates, within limits.
_USUAL_WORK, _FEWEST_GRADIENTS, _MOST_GRADIENTS = 4e10, 2000, 40_000
_STEPS_PER_STAGE = 16
_PILOT_STAGES, _PILOT_SHARE, _MOST_PILOT_STEPS = 12, 0.05, 32
_FIRST_SIZE, _LARGEST_SIZE, _LARGEST_CHANGE = 0.2, 1.0, 1.5
# The nats lost by lagging, times steps × size, for each nat of the start's KL.
_LAG_PER_NAT = 100.0
_HEAT_PER_LAG, _LARGEST_SQUARED_ERROR = 0.25, 1.0
_FRICTION = 0.4
# Beyond it, a second gains more in the anneal.
_ADAM_EFFORT = 0.1
_CEILING_DRAWS = 5
_COPIES_OF_THETA = 64


def suits_langevin(run: Request) -> bool:
    """Given that the run starts from a fit."""
    init = run.init
    is_diagonal = init is None or (isinstance(init, bp.Gaussian) and init.as_normal().is_diagonal)
    is_network = run.problem.offers(Layered) and suits_long_ladder(run.problem)
    return run.kernel == "auto" and is_network and is_diagonal


def short_fit(run: Request) -> Posterior:
    return network_fit(run, _ADAM_EFFORT * math.sqrt(run.effort))


def langevin_memory(run: Request) -> float:
    """Some copies of each θ, and the inputs when turned and in float32."""
    rows = _COPIES_OF_THETA * (run.scaled(run.particles) if run.particles else 1)
    columns = run.problem.probe_inputs(1).shape[1]
    return 8.0 * (rows * run.problem.dimension + 2 * run.problem.size * columns)


def langevin_plan(run: Request, fit: Posterior | None, rng: Generator) -> Plan:
    """Its size is for this effort. The fit's KL tells how long the path is."""
    assert fit is not None
    problem = run.problem
    particles = run.scaled(run.particles) if run.particles else 1
    usual = np.clip(
        _USUAL_WORK / (problem.size * problem.dimension), _FEWEST_GRADIENTS, _MOST_GRADIENTS
    )
    stages = math.ceil(run.effort * usual / particles / _STEPS_PER_STAGE)
    stages = run.scaled(run.stages) if run.stages else stages
    steps, kl = stages * _STEPS_PER_STAGE, max(fit.kl or 0.0, 1.0)
    path = _path(run, fit, particles)
    # A fit lets go of θ near β = 1, and only a long run has the time to follow it there.
    power = np.clip(math.log10(steps) - 1, 1, 2)
    betas = 1 - np.linspace(1, 0, _PILOT_STAGES + 1) ** power
    size = _pilot_size(path, betas, particles, steps, kl, rng)
    kernel = Steps(_STEPS_PER_STAGE, size, _persistence(steps))
    # A log weight's variance is twice what it loses.
    difficulty = 2 * _LAG_PER_NAT * kl / (_STEPS_PER_STAGE * size)
    time = difficulty / (KNOT_SPACING * _PILOT_STAGES) ** 2
    knots = [Knot(float(beta), kernel, time) for beta in betas[1:]]
    return Plan(path, knots, particles, stages, _free_energy_ceiling(path, particles, rng))


def _path(run: Request, fit: Posterior, count: int) -> LangevinPath:
    start = turned_back(run, fit.as_normal())
    mass = mass_for(run.problem, start)
    if not isinstance(start, TurnedNormal):
        return LangevinPath(run.problem, count, start, mass)
    # On the turned problem all is diagonal, which spares each step five products on one core.
    diagonal = Normal(mass.inverse.mean, mass.inverse.covariance_factor)
    mass = mass._replace(inverse=diagonal)
    return LangevinPath(fit.problem, count, fit.as_normal(), mass, start.turned_back)


def _free_energy_ceiling(path: LangevinPath, count: int, rng: Generator) -> float:
    """The mean potential at the start is its free energy, and these few draws all but bound it."""
    rounds = math.ceil(_CEILING_DRAWS / count)
    potentials = np.concatenate([path.start(count, rng).potentials for _ in range(rounds)])
    return float(potentials.max() + np.ptp(potentials))


def _pilot_size(
    path: LangevinPath, betas: np.ndarray, count: int, steps: int, kl: float, rng: Generator
) -> float:
    """The step size for a run of so many `steps`, from the errors of a short one."""
    number = min(math.ceil(_PILOT_SHARE * steps / _PILOT_STAGES), _MOST_PILOT_STEPS)
    persistence = _persistence(number * _PILOT_STAGES)
    population, size, errors = path.start(count, rng), _FIRST_SIZE, []

    def best_size(error_at_size_one: float) -> float:
        # steps × error/2 = share × lag/(steps × size), with error = error_at_size_one × size⁴
        balanced = (2 * _HEAT_PER_LAG * _LAG_PER_NAT * kl / steps**2 / error_at_size_one) ** (1 / 5)
        return min(balanced, (_LARGEST_SQUARED_ERROR / error_at_size_one) ** (1 / 4), _LARGEST_SIZE)

    for stage in tracked(range(_PILOT_STAGES), "pilot run"):
        kernel = Steps(number, size, persistence)
        tally = path.advance(population, float(betas[stage]), float(betas[stage + 1]), kernel, rng)
        errors.append(max(tally.squared_error.mean() / number, 1e-30) / size**4)
        error = float(max(np.mean(errors), np.mean(errors[len(errors) // 2 :])))
        size = min(best_size(error), _LARGEST_CHANGE * size)
    return size


def _persistence(steps: int) -> float:
    """Slow directions need a long memory, and a short run must shed its heat sooner."""
    return math.exp(-_FRICTION / math.sqrt(steps))
