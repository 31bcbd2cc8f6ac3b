"""The plan of `smc` for a large model with no closed form, such as a network.

Such a path is hundreds of nats long, so no population could weigh it evenly. What a run loses falls
with the length of its ladder, and only as the logarithm of its particles. So the work goes to the
ladder first. The pilot is short too, and needs no more than one particle.
"""

import math

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d
from scipy.optimize import isotonic_regression

import bench_pacvb as bp
from bench_pacvb.extend import KnowsKL, Normal, Reparameterised, SquaredIndex, tracked

from ..tempering.annealing import KNOT_SPACING, Knot
from ..tempering.plans import LOG_WEIGHT_VARIANCE, Plan, default_particles
from .leapfrog import LeapfrogPath

# Rows times coordinates. Below it, a large population from the prior is affordable.
_LEAST_WORK = 20_000
# A run at effort 1 takes so many gradients, or as many as make up so much work.
_FEWEST_GRADIENTS, _USUAL_WORK = 12_000, 3e10
_PILOT_STAGES, _PILOT_SHARE, _MOST_PILOT_PARTICLES = 64, 0.05, 16
_FEWEST_STAGES = 32
# A ladder has at most so many times the stages that it needs.
_SPARE = 4
_FIRST_STEP_SIZE, _LARGEST_STEP_SIZE = 0.3, 0.5
_TRAJECTORY_LENGTH, _MOST_LEAPFROG_STEPS = 2.0, 40
_TARGET_ACCEPTANCE, _ADAPTATION = 0.65, 0.3
_SMOOTHED_STAGES = 9
# Of the potential, in moves. One short run cannot measure it.
_AUTOCORRELATION_TIME = 8.0


def suits_long_ladder(problem: bp.Problem) -> bool:
    is_large = problem.size * problem.dimension >= _LEAST_WORK
    return is_large and has_fit_by_adam(problem) and not problem.offers(SquaredIndex)


def has_fit_by_adam(problem: bp.Problem) -> bool:
    return problem.offers(Reparameterised) and isinstance(problem.prior, KnowsKL)


def long_plan(
    problem: bp.Problem, fit: Normal | None, effort: float, particles: int | None, rng: Generator
) -> Plan:
    """Its size is for this effort. Without a `fit` it starts from the prior."""
    gradients = effort * max(_FEWEST_GRADIENTS, _USUAL_WORK / (problem.size * problem.dimension))
    pilot_gradients = _PILOT_STAGES * _leapfrog_steps(_FIRST_STEP_SIZE / 2)
    count = _power_of_four(min(_PILOT_SHARE * gradients / pilot_gradients, _MOST_PILOT_PARTICLES))
    pilot = LeapfrogPath(problem, count, fit, "steered")
    betas = _pilot_ladder(is_from_prior=fit is None)
    potentials, step_sizes = _pilot_run(pilot, betas, count, rng)

    # The mean potential falls by its variance, so this is each stage's thermodynamic length.
    falls = -np.diff(isotonic_regression(potentials, increasing=False).x)
    lengths = uniform_filter1d(np.sqrt(falls * np.diff(betas)), _SMOOTHED_STAGES)
    # A hasty pilot lags, and sees the fall late. So half of the stages follow its own ladder.
    lengths = np.maximum((lengths + lengths.mean()) / 2, 1e-6)
    step_sizes = np.exp(uniform_filter1d(np.log(step_sizes), _SMOOTHED_STAGES))
    steps = [_leapfrog_steps(size) for size in step_sizes]

    moves = gradients / np.average(steps, weights=lengths)
    needed = max(_AUTOCORRELATION_TIME * lengths.sum() ** 2 / LOG_WEIGHT_VARIANCE, _FEWEST_STAGES)
    particles = particles or _power_of_four(min(moves / needed, default_particles(problem)))
    path = pilot if particles == count else LeapfrogPath(problem, particles, fit, "steered")
    times = _AUTOCORRELATION_TIME * (lengths / KNOT_SPACING) ** 2
    knots = [
        Knot(float(beta), path.steered(float(size), number), float(time))
        for beta, size, number, time in zip(betas[1:], step_sizes, steps, times, strict=True)
    ]
    return Plan(path, knots, particles, min(max(moves / particles, 1), _SPARE * needed))


def _pilot_ladder(*, is_from_prior: bool) -> np.ndarray:
    """Dense near β = 1, where a fit lets go of θ, and near 0 if the prior has to be narrowed."""
    way = np.linspace(0, 1, _PILOT_STAGES + 1)
    return way**5 if is_from_prior else 1 - (1 - way) ** 3


def _pilot_run(
    path: LeapfrogPath, betas: np.ndarray, count: int, rng: Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The mean potential at each β, and a step size for each but the first."""
    population, step_size = path.start(count, rng), _FIRST_STEP_SIZE
    potentials, step_sizes = [population.potentials.mean()], []
    for beta in tracked(betas[1:], "pilot run"):
        kernel = path.steered(step_size, _leapfrog_steps(step_size))
        acceptance = path.move(population, float(beta), kernel, rng)
        change = _ADAPTATION * (acceptance - _TARGET_ACCEPTANCE)
        step_size = min(step_size * math.exp(change), _LARGEST_STEP_SIZE)
        potentials.append(population.potentials.mean())
        step_sizes.append(step_size)
    return np.array(potentials), np.array(step_sizes)


def _leapfrog_steps(step_size: float) -> int:
    return min(round(_TRAJECTORY_LENGTH / step_size), _MOST_LEAPFROG_STEPS)


def _power_of_four(count: float) -> int:
    """Each size of a block is compiled apart, so there are few."""
    return 4 ** int(math.log(max(count, 1), 4) + 1e-9)
