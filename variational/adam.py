"""A diagonal Gaussian fit by Adam, for a model whose mean risk has no closed form.

Blundell, Cornebise, Kavukcuoglu and Wierstra (2015), Weight uncertainty in neural networks, ICML.
The parameters are in float32, and in units of the prior, so that one learning rate suits any prior.
"""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

import bench_pacvb as bp
from bench_pacvb.extend import (
    Array,
    Diverged,
    Normal,
    Posterior,
    Reparameterised,
    count_evaluations,
    random_stream,
    tracked,
)

_BATCH = 256
# Beyond so many rows, the steps grow as their square root.
_USUAL_ROWS = 4000
_STEPS_PER_ITERATION = 3
_FIRST_RATE, _LAST_SHARE_OF_RATE = 0.1, 0.003
# The KL starts at a low weight. At its full one, it would switch units off before they have learnt.
_FIRST_KL_WEIGHT, _WARM_UP_SHARE = 0.1, 0.3
_FIRST_SPREAD_OF_MEANS, _FIRST_LOG_DEVIATION = 0.3, -2.0
_ROUNDS = 20


class _Objective(NamedTuple):
    risk: Reparameterised
    lam: float
    prior: Any
    #: The normal with the prior's moments.
    units: Normal
    steps: int
    #: The weight of the KL at the first step.
    first_weight: float
    first_rate: float


def adam_fit(
    problem: bp.Problem, iterations: int, seed: int, init: Posterior | None
) -> bp.Gaussian:
    rng, units = random_stream(seed, "vb by Adam"), problem.prior.as_normal()
    steps = step_count(problem, iterations)
    parameters = _first_parameters(units, init, rng)
    risk, weight = problem.capability(Reparameterised), _FIRST_KL_WEIGHT if init is None else 1.0
    # A posterior narrows as the root of λ, and so must the steps.
    rate = _FIRST_RATE / math.sqrt(max(1, problem.lam / problem.usual_lam))
    objective = _Objective(risk, problem.lam, problem.prior, units, steps, weight, rate)
    objective = jax.device_put(objective)
    mean, log_deviation = run_adam(partial(_advance, objective), parameters, steps, rng)
    count_evaluations(gradient=steps, examples=_BATCH)

    fitted = Normal(units.from_white(mean), units.covariance_factor * np.exp(log_deviation))
    return bp.Gaussian.from_normal(problem, fitted, diagnostics={"steps": steps})


def run_adam(
    advance: Callable[..., Any], parameters: Array, steps: int, rng: np.random.Generator
) -> np.ndarray:
    """The final parameters. `advance(state, key, first, last)` takes one round of the steps."""
    state = parameters, optax.scale_by_adam().init(parameters)
    key = rng.integers(2**32, size=2, dtype=np.uint32)
    ends = np.linspace(0, steps, _ROUNDS + 1).astype(int)
    for first, last in tracked(list(pairwise(ends)), "Adam"):
        state = jax.block_until_ready(advance(state, key, first, last))
    fitted = np.asarray(state[0], dtype=np.float64)
    if not np.isfinite(fitted).all():
        raise Diverged("Adam left the finite numbers. Rescale the data, or narrow the prior.")
    return fitted


def step_count(problem: bp.Problem, iterations: int) -> int:
    return round(_STEPS_PER_ITERATION * iterations * math.sqrt(max(1, problem.size / _USUAL_ROWS)))


def _first_parameters(units: Normal, init: Posterior | None, rng: np.random.Generator) -> Array:
    """The means and log deviations. A centred prior is a saddle between symmetric modes."""
    if init is not None:
        start = init.as_normal()
        mean, variances = units.to_white(start.mean), start.variances / units.variances
        return np.float32([mean, np.log(variances) / 2])  # type: ignore[arg-type]
    spread = 0.0 if units.mean.any() else _FIRST_SPREAD_OF_MEANS
    mean = spread * rng.standard_normal(units.dimension)
    return np.float32([mean, np.full(units.dimension, _FIRST_LOG_DEVIATION)])  # type: ignore[arg-type]


def _free_energy(parameters: Array, objective: _Objective, key: Array, weight: Array) -> Array:
    """A noisy estimate, up to a constant, with that `weight` on the KL."""
    (white_mean, log_deviation), units = parameters, objective.units
    mean = units.from_white(white_mean).astype(jnp.float32)
    deviation = units.covariance_factor.astype(jnp.float32) * jnp.exp(log_deviation)
    risk_key, prior_key = jax.random.split(key)
    if isinstance(objective.prior, bp.GaussianPrior):
        log_prior = -(white_mean**2 + jnp.exp(2 * log_deviation)).sum() / 2
    else:
        noise = jax.random.normal(prior_key, mean.shape, mean.dtype)
        log_prior = objective.prior.log_density(mean + deviation * noise)
    risk = objective.risk.risk_under_diagonal(mean, deviation, risk_key, _BATCH)
    return objective.lam * risk - weight * (log_prior + log_deviation.sum())


@jax.jit
def _advance(objective: _Objective, state: Any, key: Array, first: Array, last: Array) -> Any:
    def step(index: Array, state: Any) -> Any:
        (parameters, moments), done = state, index / objective.steps
        warmth = jnp.minimum(1, done / _WARM_UP_SHARE)
        weight = objective.first_weight + (1 - objective.first_weight) * warmth
        step_key = jax.random.fold_in(key, index)
        slopes = jax.grad(_free_energy)(parameters, objective, step_key, jnp.float32(weight))
        moves, moments = optax.scale_by_adam().update(slopes, moments)
        rate = objective.first_rate * optax.cosine_decay_schedule(1, 1, _LAST_SHARE_OF_RATE)(done)
        return parameters - jnp.float32(rate) * moves, moments

    return jax.lax.fori_loop(first, last, step, state)
