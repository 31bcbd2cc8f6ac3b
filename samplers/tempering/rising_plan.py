"""The plan of `smc` on a `RisingPath`, whose pilot measures each stage's thermodynamic length.

The deviation of a stage's log weights is that length, with the moves' autocorrelation included. A
ladder of equal lengths has the least variance: Sivak and Crooks (2012), Phys. Rev. Lett. 108.
"""

import itertools
import math

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d

from bench_pacvb.extend import tracked

from .annealing import KNOT_SPACING, RESAMPLE_BELOW, Knot, autocorrelation_time, difficulty
from .plans import Plan, default_particles
from .request import Request
from .rising import RisingPath

_FEWEST_PARTICLES, _PILOT_PARTICLES = 16, 32
# From one of the pilot's steps to the next.
_MOST_GROWTH = 2.0
_SMOOTHED_KNOTS = 5
# Of the log weights at the end of the ladder.
_USUAL_VARIANCE, _LEAST_VARIANCE = 0.5, 0.05
_FEWEST_STAGES, _MOST_STAGES = 16, 20_000
# In a path's nanoseconds, at effort 1.
_USUAL_WORK, _MOST_WORK = 3e8, 1e10
_PILOT_SHARE = 0.1


def rising_plan(path: RisingPath, run: Request, rng: Generator) -> Plan:
    """A harder path gets both more work and fewer particles."""
    most, pair = default_particles(run.problem), 2 * path.together
    count = max(_FEWEST_PARTICLES, min(run.usual_particles // 2, max(_PILOT_PARTICLES, pair)))
    affordable = _PILOT_SHARE * run.effort * _MOST_WORK / (count * path.nanoseconds)
    knots = measured_knots(path, count, min(affordable, _MOST_STAGES), rng)
    needed = max(difficulty(knots) / _USUAL_VARIANCE, _FEWEST_STAGES)
    usual = _USUAL_WORK / path.nanoseconds
    particles = min(max(math.sqrt(most * usual / needed), _FEWEST_PARTICLES), most)
    particles = pair * math.ceil(particles / pair)
    longest = min(difficulty(knots) / _LEAST_VARIANCE, usual / particles)
    limit = min(_MOST_WORK / path.nanoseconds / particles, _MOST_STAGES)
    return Plan(path, knots, particles, max(min(max(needed, longest), limit), _FEWEST_STAGES))


def measured_knots(path: RisingPath, count: int, affordable: float, rng: Generator) -> list[Knot]:
    """A knot's time is set so that `ladder` and `difficulty` see its stage's length."""
    population, beta = path.start(count, rng), 0.0
    step = KNOT_SPACING / max(float(population.potentials.std()), KNOT_SPACING)
    betas, kernels, lengths, times, before = [], [], [], [], None
    for number in tracked(itertools.count(), "pilot run"):
        kernels.append(path.tune(population, beta, rng))
        last, beta = beta, min(beta + step, 1.0)
        log_factors, _ = path.swept(population, kernels[-1], (last, beta), rng)
        betas.append(beta)
        lengths.append(max(float(log_factors.std()), 1e-6))
        times.append(1.0 if before is None else autocorrelation_time(before, log_factors))
        if beta == 1:
            break
        population.reweight(log_factors)
        is_uneven = population.ess_share < RESAMPLE_BELOW
        before = log_factors[population.resample(rng)] if is_uneven else log_factors
        # A pilot that has used up its share takes ever longer strides.
        wanted = KNOT_SPACING * math.exp(min(number / max(affordable, 1) * 2, 50))
        step *= min(math.sqrt(wanted / lengths[-1]), _MOST_GROWTH)
    smoothed = np.exp(uniform_filter1d(np.log(times), _SMOOTHED_KNOTS))
    return list(map(Knot, betas, kernels, smoothed * (np.array(lengths) / KNOT_SPACING) ** 2))
