"""Add directions to a diagonal Gaussian by Adam, for a model whose mean risk has no closed form.

Given a draw along the directions, θ is a diagonal Gaussian again, so that is all that the problem
need offer. The parameters are in float32, and in units of the start's deviations.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

import bench_pacvb as bp
from bench_pacvb.extend import (
    Array,
    LowRankGaussian,
    LowRankNormal,
    Normal,
    Reparameterised,
    count_evaluations,
)

from .adam import run_adam, step_count

# A step has so many draws along the directions, each for so many rows.
_DRAWS, _ROWS_PER_DRAW = 8, 32
_FIRST_RATE, _LAST_SHARE_OF_RATE = 0.03, 0.003
# Over √d. A direction's entries are that much smaller than its length, and noise would swamp them.
_RATE_OF_DIRECTIONS = 0.15


class _Objective(NamedTuple):
    risk: Reparameterised
    lam: float
    prior: Any
    units: Normal
    steps: int
    #: The first learning rate of each row of the parameters.
    rates: np.ndarray


def adam_refit(
    problem: bp.Problem, start: LowRankNormal, iterations: int, rng: np.random.Generator
) -> LowRankGaussian:
    units, steps = Normal(start.mean, start.deviations), step_count(problem, iterations)
    # The rows are the mean, the log deviations, and then the directions.
    parameters = np.vstack([np.zeros((2, start.dimension)), start.directions.T / start.deviations])
    rates = np.full((len(parameters), 1), _FIRST_RATE, np.float32)
    rates[2:] = min(_FIRST_RATE, _RATE_OF_DIRECTIONS / math.sqrt(start.dimension))
    risk, parameters = problem.capability(Reparameterised), parameters.astype(np.float32)
    objective = jax.device_put(_Objective(risk, problem.lam, problem.prior, units, steps, rates))
    fitted = run_adam(partial(_advance, objective), parameters, steps, rng)
    count_evaluations(gradient=steps, examples=_DRAWS * _ROWS_PER_DRAW)

    deviations, directions = start.deviations * np.exp(fitted[1]), (start.deviations * fitted[2:]).T
    return LowRankGaussian(
        problem,
        units.from_white(fitted[0]),
        deviations,
        directions,
        diagnostics={"steps": 2 * steps},
    )


def _free_energy(parameters: Array, objective: _Objective, key: Array) -> Array:
    """A noisy estimate, up to a constant."""
    prior, units = objective.prior, objective.units.covariance_factor.astype(jnp.float32)
    mean = objective.units.mean.astype(jnp.float32) + units * parameters[0]
    deviations, directions = units * jnp.exp(parameters[1]), units * parameters[2:]
    along_key, risk_key, prior_key = jax.random.split(key, 3)
    along = jax.random.normal(along_key, (_DRAWS // 2, len(directions)), jnp.float32)
    means = mean + jnp.concatenate([along, -along]) @ directions

    def risk_at(mean: Array, key: Array) -> Array:
        return objective.risk.risk_under_diagonal(mean, deviations, key, _ROWS_PER_DRAW)

    risk = jax.vmap(risk_at)(means, jax.random.split(risk_key, _DRAWS)).mean()
    if isinstance(prior, bp.GaussianPrior):
        squares = ((mean - prior.mean.astype(jnp.float32)) ** 2 + deviations**2).sum()
        log_prior = -(squares + (directions**2).sum()) / (2 * prior.variance)
    else:
        noise = jax.random.normal(prior_key, means.shape, jnp.float32)
        log_prior = prior.log_density(means + deviations * noise).mean()
    white = directions / deviations
    gained = jnp.linalg.slogdet(jnp.eye(len(white), dtype=white.dtype) + white @ white.T)[1] / 2
    return objective.lam * risk - log_prior - parameters[1].sum() - gained


@jax.jit
def _advance(objective: _Objective, state: Any, key: Array, first: Array, last: Array) -> Any:
    def step(index: Array, state: Any) -> Any:
        parameters, moments = state
        slopes = jax.grad(_free_energy)(parameters, objective, jax.random.fold_in(key, index))
        moves, moments = optax.scale_by_adam().update(slopes, moments)
        share = optax.cosine_decay_schedule(1.0, 1, _LAST_SHARE_OF_RATE)(index / objective.steps)
        return parameters - jnp.float32(share) * objective.rates * moves, moments

    return jax.lax.fori_loop(first, last, step, state)
