"""blackjax's random-walk, independent and Hamiltonian moves, shaped by weighted particles."""

from collections.abc import Callable
from typing import Any, NamedTuple

import blackjax
import jax
import jax.numpy as jnp
from blackjax.mcmc import hmc, metrics, random_walk
from jax.scipy.linalg import solve_triangular

from bench_pacvb.extend import Array, Steering

from .peers import WALK_LENGTH

# As for the steered kernel of `smc`: a margin should take a few steps to cross its ramp.
_WIDTH_PER_STEP = 2.0


class Spread(NamedTuple):
    """The particles' moments. The last two are vectors if the correlations are left out."""

    mean: Array
    covariance: Array
    factor: Array


class Kernel(NamedTuple):
    init: Callable[..., Any]
    step: Callable[..., Any]


def spread_of(theta: Array, weights: Array, is_diagonal: bool) -> Spread:
    mean = weights @ theta
    centred = theta - mean
    if is_diagonal:
        covariance = weights @ centred**2
        factor = jnp.sqrt(covariance)
    else:
        covariance = (centred * weights[:, None]).T @ centred
        covariance += 1e-10 * jnp.diag(jnp.diag(covariance))
        factor = jnp.linalg.cholesky(covariance)
    return Spread(*(each.astype(theta.dtype) for each in (mean, covariance, factor)))


def unless_fixed(spread: Spread, is_fixed: Array) -> Spread:
    """A diagonal spread, or in its place that of the standard normal."""
    return Spread(*map(jnp.where, [is_fixed] * 3, (0.0, 1.0, 1.0), spread))


def first_step(kernel: str, dimension: int) -> float:
    """In deviations of the particles."""
    lengths = {"random-walk": WALK_LENGTH / dimension**0.5, "gradient": dimension**-0.25}
    return lengths.get(kernel, 1.0)


def walk(spread: Spread, step: Array) -> Kernel:
    def move(key: Array, state: Any, log_density: Any) -> Any:
        # blackjax calls this a covariance, but multiplies the noise by it.
        return random_walk.normal_random_walk(log_density, step * spread.factor).step(key, state)

    return Kernel(random_walk.init, move)


def independent(spread: Spread) -> Kernel:
    noise, factor = random_walk.normal(spread.factor), spread.factor

    def log_proposal(_: Any, reached: Any) -> Array:
        shift = reached.position - spread.mean
        white = shift / factor if factor.ndim == 1 else inverse @ shift
        return -(white @ white).astype(reached.logdensity.dtype) / 2

    def move(key: Array, state: Any, log_density: Any) -> Any:
        def propose(key: Array) -> Array:
            return spread.mean + noise(key, spread.mean)

        return blackjax.irmh(log_density, propose, log_proposal).step(key, state)

    if factor.ndim == 2:
        inverse = solve_triangular(factor, jnp.eye(len(factor), dtype=factor.dtype), lower=True)
    return Kernel(random_walk.init, move)


def hamiltonian(spread: Spread, step: Array, leapfrog_steps: Array) -> Kernel:
    def momentum(key: Array, position: Array) -> Array:
        return usual.sample_momentum(key, position).astype(position.dtype)  # or it may be float64

    usual = metrics.default_metric(spread.covariance)
    metric = usual._replace(sample_momentum=momentum)

    def move(key: Array, state: Any, log_density: Any) -> Any:
        for_length, for_move = jax.random.split(key)
        # A random length keeps trajectories from resonating with the target.
        length = step * jax.random.uniform(for_length, (), step.dtype, 0.6, 1.0)
        sampler = blackjax.hmc(log_density, length, metric, leapfrog_steps)
        return sampler.step(for_move, state)

    return Kernel(hmc.init, move)


def smoothed_slope(steering: Steering, spread: Spread, step: Array, point: Array) -> Array:
    """Zero, but its gradient is that of the smoothed risk. So a move accepts on the exact one."""
    deviation = jnp.sqrt((spread.factor**2).sum() / len(spread.factor))
    fixed = jax.lax.stop_gradient(point)
    slope = steering.gradient(fixed[None], _WIDTH_PER_STEP * step * deviation)[0]
    return slope.astype(point.dtype) @ (point - fixed)
