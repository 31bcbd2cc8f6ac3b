"""The start of a run on a network, and the mass matrix of its moves.

Correlated inputs, such as pixels, correlate the weights on them. A diagonal Gaussian then fits
badly, and a few stiff directions keep every step short. On the inputs' principal axes neither
happens.
"""

from typing import NamedTuple

import numpy as np

import bench_pacvb as bp
from bench_pacvb.extend import Array, Axes, Layered, Normal, Posterior, Turnable

from ..tempering.request import Request

_STIFFEST_SHARE = 0.02


class TurnedNormal(Normal):
    """Independent coordinates with the deviations `covariance_factor`, on a network's `axes`."""

    is_diagonal = False

    def __init__(self, mean: np.ndarray, deviations: np.ndarray, axes: Axes) -> None:
        super().__init__(mean, deviations)
        self.directions, self.units = axes.directions, axes.units

    def from_white(self, z: Array) -> Array:
        return self.mean + self.turned_back(z * self.covariance_factor)

    def turned_back(self, theta: Array) -> Array:
        return _turned(theta, self.directions.T, self.units)

    def to_white(self, theta: Array) -> Array:
        return _turned(theta - self.mean, self.directions, self.units) / self.covariance_factor

    def whitened_rows(self, rows: Array) -> Array:
        return _turned(rows, self.directions, self.units) * self.covariance_factor


def _turned(theta: Array, matrix: Array, units: int) -> Array:
    xp, count = theta.__array_namespace__(), units * len(matrix)
    weights = theta[..., :count].reshape(-1, len(matrix)) @ matrix
    return xp.concatenate([weights.reshape(*theta.shape[:-1], count), theta[..., count:]], axis=-1)


def _turns(run: Request) -> bool:
    is_ours = run.init is None and run.start == "auto" and not run.is_both_ways
    return is_ours and run.problem.offers(Turnable)


def network_fit(run: Request, effort: float) -> Posterior:
    """`vb-diagonal`, by default of the turned problem."""
    problem = run.problem
    if _turns(run):
        network = problem.capability(Turnable)
        problem = network.turned(network.principal_axes())
    return run.init or bp.fit(problem, "vb-diagonal", seed=run.seed, effort=effort)


def turned_back(run: Request, normal: Normal) -> Normal:
    """The normal of what `network_fit` gave, as a law of the run's own θ."""
    if not _turns(run):
        return normal
    axes = run.problem.capability(Turnable).principal_axes()
    mean = _turned(normal.mean, axes.directions.T, axes.units)
    return TurnedNormal(mean, normal.covariance_factor, axes)


class Mass(NamedTuple):
    """A mass matrix that follows the precision of the path's target."""

    #: At β = 1, as a centred normal.
    inverse: Normal
    #: The mass at β = 0 over that at 1, along each of its axes.
    at_start: np.ndarray


def mass_for(problem: bp.Problem, start: Normal) -> Mass:
    """Each coordinate gets the precision of its layer's narrowest ones.

    VB switches many units off, and leaves their weights as wide as the prior. The anneal switches
    some on again, and steps of that width would then be unstable.
    """
    layers, deviations = problem.capability(Layered).layer_slices(), start.covariance_factor.copy()
    centre, at_start = np.zeros(start.dimension), np.ones(start.dimension)
    for layer in layers:
        deviations[layer] = np.quantile(deviations[layer], _STIFFEST_SHARE)
    if not problem.offers(Turnable):
        return Mass(Normal(centre, deviations), at_start)
    # The data add a precision to a unit's weights that is a multiple of the inputs' moments.
    axes, of_prior = problem.capability(Turnable).principal_axes(), 1 / problem.prior.variance
    of_fit = start.covariance_factor[layers[0]].reshape(axes.units, -1) ** -2.0
    added = max((of_fit - of_prior).sum(axis=1).max(), 0)
    precisions = of_prior + added * axes.moments / (axes.moments.sum() or 1)
    deviations[layers[0]] = np.tile(precisions**-0.5, axes.units)
    if not isinstance(start, TurnedNormal):
        on_axes = (of_fit @ axes.directions**2).max(axis=0)
        at_start[layers[0]] = np.tile(on_axes / precisions, axes.units)
    return Mass(TurnedNormal(centre, deviations, axes), at_start)
