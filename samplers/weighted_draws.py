"""When `smc` does without a ladder: at a tiny effort, and where a fitted proposal is near enough.

The proposal is frozen before the run's own draws, so Ẑ is unbiased just as it is after annealing.
"""

import math

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

import bench_pacvb as bp
from bench_pacvb.extend import Diverged, Normal, Posterior, blocks

from .directions import (
    Ellipse,
    drawn_directions,
    fitted_ellipse,
    suits_directions,
)
from .fit_axes import FitAxes
from .population import Draws
from .request import Request
from .starts import has_gaussian_fit, widened

#: Up to this effort, a pilot would cost more than its run.
TINY_EFFORT = 0.002
_DRAWS_PER_EFFORT = 256_000
_FEWEST_DRAWS = 16
_DIMENSIONS = range(3, 33)
_SCREENING_DRAWS = 64
# Of the log weights of the fit's own draws.
_MOST_SCREENED_VARIANCE = 4.0
_PILOT_DRAWS, _PILOT_PAIRS = 512, 16
_PAIRS = 512
# The relative variance of one point's weight. Beyond, its tail is too heavy for a pilot to judge.
_MOST_VARIANCE = 20.0


def without_a_ladder(
    run: Request, start: Posterior | None, pilot: Generator, frozen: Generator
) -> Draws | None:
    """None where annealing is asked for, or is better. Only the pilot's stream decides."""
    is_left_open = (run.kernel, run.particles, run.stages) == ("auto", None, None)
    if not (is_left_open and isinstance(start, bp.Gaussian) and _suits(run.problem)):
        return None
    if run.effort <= TINY_EFFORT:
        count = max(round(_DRAWS_PER_EFFORT * run.effort), _FEWEST_DRAWS)
        return _drawn_from(widened(start), run.problem, count, frozen)
    if run.problem.dimension not in _DIMENSIONS or not suits_directions(run.problem):
        return None
    with np.errstate(all="ignore"):  # a proposal that is far off may overflow, and is dropped
        if (found := _near_ellipse(run.problem, start.as_normal(), pilot)) is None:
            return None
    ellipse, variance = found
    count, pairs = run.usual_particles, run.scaled(_PAIRS)
    draws = drawn_directions(run.problem, ellipse, count, pairs, frozen)
    # As after annealing, the mean of the run's own estimate and the pilot's forecast.
    return draws._replace(variance=(draws.variance + variance / (2 * pairs * count)) / 2)


def _suits(problem: bp.Problem) -> bool:
    """A Gaussian posterior has a path of its own, which is exact."""
    has_normal_prior = isinstance(problem.prior, bp.GaussianPrior)
    return has_normal_prior and has_gaussian_fit(problem) and not problem.has_gaussian_posterior


def _drawn_from(fit: Normal, problem: bp.Problem, count: int, rng: Generator) -> Draws:
    axes, z = FitAxes(problem, fit), rng.standard_normal((count, fit.dimension))
    theta = axes.parameters(z, rng)
    risks = [problem.risk(theta[part]) for part in blocks(count, min(problem.size, 2**13))]
    log_weights = -problem.lam * np.concatenate(risks) - axes.log_ratio(z)
    if not np.isfinite(log_weights).all():
        raise Diverged("At some of the fit's draws the risk is not finite.")
    # The weights' own variance is too low when the large ones were missed. The forecast takes the
    # weights, and then their mean, to be log-normal.
    weights, of_logs = softmax(log_weights), _upper_variance(log_weights)
    forecast = float(np.logaddexp(math.log1p(-1 / count), of_logs - math.log(count)))
    return Draws(theta, log_weights, (max(weights @ weights - 1 / count, 0) + forecast) / 2)


def _upper_variance(log_weights: np.ndarray) -> float:
    """From the upper half alone. The lower has a long tail, of draws that weigh nothing."""
    upper = np.sort(log_weights)[len(log_weights) // 2 :]
    return float(((upper - upper[0]) ** 2).mean())


def _near_ellipse(problem: bp.Problem, fit: Normal, rng: Generator) -> tuple[Ellipse, float] | None:
    """With the relative variance of one point's weight."""
    screened = _drawn_from(fit, problem, _SCREENING_DRAWS, rng)
    if not _upper_variance(screened.log_weights) < _MOST_SCREENED_VARIANCE:
        return None
    ellipse = fitted_ellipse(fit.sample(_PILOT_DRAWS, rng), np.zeros(_PILOT_DRAWS))
    variance = math.inf
    for count in (_PILOT_DRAWS, 2 * _PILOT_DRAWS):
        if ellipse is None:
            return None
        draws = drawn_directions(problem, ellipse, count, _PILOT_PAIRS, rng)
        variance = draws.variance * 2 * _PILOT_PAIRS * count
        if not math.isfinite(variance):
            return None
        ellipse = fitted_ellipse(draws.theta, draws.log_weights)
    return (ellipse, variance) if ellipse and variance < _MOST_VARIANCE else None
