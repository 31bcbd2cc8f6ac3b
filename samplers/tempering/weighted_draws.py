"""When `smc` does without a ladder: at a tiny effort, and where a fitted proposal is near enough.

The proposal is frozen before the run's own draws, so Ẑ is unbiased just as it is after annealing.
"""

import math

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

import bench_pacvb as bp
from bench_pacvb.extend import Diverged, Normal, Posterior, blocks

from ..margin_paths.directions import Directions, Lines, stratified_variance
from ..margin_paths.ellipse import Ellipse, fitted_ellipse
from ..margin_paths.fit_axes import FitAxes
from ..margin_paths.line_risks import line_risk_of
from ..margin_paths.rank_path import PROBES, TOLERABLE_ROUNDING
from ..starts import has_gaussian_fit, widened
from .plans import default_particles
from .population import Draws
from .request import Request

#: Up to this effort, a pilot would cost more than its run.
TINY_EFFORT = 0.002
_DRAWS_PER_EFFORT = 256_000
_FEWEST_DRAWS = 16
_DIMENSIONS = range(3, 33)
_SCREENING_DRAWS = 64
# Of the log weights of the fit's own draws.
_MOST_SCREENED_VARIANCE = 4.0
# Of the pilot's second round. Its first has half as many of both.
_PILOT_PAIRS = 16_384
_PILOT_DRAWS_PER_CELL, _FEWEST_PILOT_DRAWS, _MOST_PILOT_DRAWS = 8, 1024, 4096
# The relative variance of one point's weight. Beyond, its tail is too heavy for a pilot to judge.
_MOST_VARIANCE = 20.0


def weighted_draws(
    run: Request, start: Posterior | None, pilot: Generator, frozen: Generator
) -> Draws | None:
    """None where annealing is asked for, or is better. Only the pilot's stream decides."""
    is_left_open = (run.kernel, run.particles, run.stages) == ("auto", None, None)
    if not (is_left_open and isinstance(start, bp.Gaussian) and _suits(run.problem)):
        return None
    if run.effort <= TINY_EFFORT:
        count = max(round(_DRAWS_PER_EFFORT * run.effort), _FEWEST_DRAWS)
        return _drawn_from(widened(start), run.problem, count, frozen)
    if run.problem.dimension not in _DIMENSIONS or line_risk_of(run.problem) is None:
        return None
    with np.errstate(all="ignore"):  # a proposal that is far off may overflow, and is dropped
        if (found := _near_ellipse(run.problem, start.as_normal(), pilot)) is None:
            return None
    ellipse, variance = found
    directions, count = Directions(run.problem, ellipse), run.usual_particles
    pairs = run.scaled(directions.usual_pairs(default_particles(run.problem)))
    draws = directions.draws(count, pairs, frozen)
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
    # The ellipse has d² cells to fit, from one draw of each batch.
    wanted = _PILOT_DRAWS_PER_CELL * problem.dimension**2
    most = min(max(wanted, _FEWEST_PILOT_DRAWS), _MOST_PILOT_DRAWS)
    ellipse = fitted_ellipse(fit.sample(most // 2, rng), np.zeros(most // 2))
    pairs = _PILOT_PAIRS // most
    for count in (most // 2, most):
        if ellipse is None:
            return None
        directions = Directions(problem, ellipse)
        lines = directions.lines(count, pairs, rng)
        variance = stratified_variance(lines.log_weights) * 2 * pairs * count
        if not math.isfinite(variance):
            return None
        ellipse = fitted_ellipse(ellipse.at(lines.w), lines.log_weights)
    # Rounding leaves Ẑ unbiased, but its noise is not averaged over a batch.
    heaviest = np.argsort(lines.log_weights)[-PROBES:]
    rounding = directions.rounding(Lines(*(each[heaviest] for each in lines)))
    is_near = variance < _MOST_VARIANCE and np.abs(rounding).max() < TOLERABLE_ROUNDING
    return (ellipse, variance) if ellipse and is_near else None
