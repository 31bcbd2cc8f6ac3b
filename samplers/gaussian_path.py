"""The SMC path from a Gaussian fit to the Gibbs posterior, with a steered leapfrog kernel.

Positions are whitened, so the start is N(0, I). The integrator follows that part exactly, by a
rotation (Shahbaba et al. 2014, Split Hamiltonian Monte Carlo), and is kicked by a smoothed
gradient of the rest. Proposals are accepted on the exact risk, so the kernel is exact.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bench_pacvb.numerics import Array, block_length
from bench_pacvb.problems.capabilities import Steering
from bench_pacvb.problems.normal import Normal

from .annealing import Moved
from .particle_blocks import in_blocks

_LARGEST_BLOCK = 256
# Low for a leapfrog kernel: a rough risk rejects even short moves, so long ones pay.
_TARGET_ACCEPTANCE = 0.35
# A margin should take a few steps to cross its ramp, or the integrator misses the kick.
_WIDTH_PER_STEP = 2.0
_LONGEST_TRAJECTORY = 2.0


class GaussianPath:
    pilot_moves = 3

    def __init__(self, problem: Any, start: Normal, leapfrogs: int, particles: int) -> None:
        self._start = start
        self._leapfrogs = leapfrogs
        self._target = jax.device_put((problem, start))
        self._steering = jax.device_put(problem.steering(start))
        self._block = min(particles, _LARGEST_BLOCK, max(16, 4 * block_length(problem.size)))
        self._largest_step = min(0.5, _LONGEST_TRAJECTORY / leapfrogs)
        self.first_step = self._largest_step / 2

    def start(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        z = rng.standard_normal((count, self._start.dimension))
        return z, in_blocks(lambda z: [_potential(*self._target, z)], self._block, z)[0]

    def move(
        self,
        positions: np.ndarray,
        potentials: np.ndarray,
        beta: float,
        step: float,
        rng: np.random.Generator,
    ) -> Moved:
        def kernel(z: np.ndarray, potential: np.ndarray) -> Any:
            momentum, slack = rng.standard_normal(z.shape), rng.standard_exponential(len(z))
            # A random length keeps trajectories from resonating with the target.
            jittered = step * rng.uniform(0.7, 1.0, size=(len(z), 1))
            settings = float(beta), jittered, self._leapfrogs
            return _move(*self._target, self._steering, z, potential, momentum, slack, *settings)

        z, potentials, accepted = in_blocks(kernel, self._block, positions, potentials)
        return Moved(z, potentials, float(accepted.mean()))

    def tuned(self, step: float, acceptance: float) -> float:
        return min(self._largest_step, step * float(np.exp(2 * (acceptance - _TARGET_ACCEPTANCE))))

    def theta(self, positions: np.ndarray) -> np.ndarray:
        return self._start.from_white(positions)


def _log_start_over_prior(problem: Any, start: Normal, z: Array) -> Array:
    return start.log_density_at_white(z) - problem.log_prior(start.from_white(z))


@jax.jit
def _potential(problem: Any, start: Normal, z: Array) -> Array:
    risk = problem.risk(start.from_white(z))
    return problem.lam * risk + _log_start_over_prior(problem, start, z)


@jax.jit
def _move(
    problem: Any,
    start: Normal,
    steering: Steering,
    z: Array,
    potential: Array,
    momentum: Array,
    slack: Array,
    beta: float,
    step: Array,
    leapfrogs: int,
) -> tuple[Array, Array, Array]:
    """`slack` is −log of a uniform draw: the rise in energy that the move may accept."""
    cos, sin = jnp.cos(step / 2), jnp.sin(step / 2)
    smooth_part = jax.grad(lambda z: _log_start_over_prior(problem, start, z).sum())

    def half_turn(z: Array, p: Array) -> tuple[Array, Array]:
        return cos * z + sin * p, cos * p - sin * z

    def leapfrog(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        z, p = half_turn(*state)
        force = problem.lam * steering.gradient(z, _WIDTH_PER_STEP * step) + smooth_part(z)
        return half_turn(z, p - step * beta * force)

    def energy(z: Array, p: Array, potential: Array) -> Array:
        return (z**2 + p**2).sum(axis=1) / 2 + beta * potential

    proposed, final_momentum = jax.lax.fori_loop(0, leapfrogs, leapfrog, (z, momentum))
    proposed_potential = _potential(problem, start, proposed)
    rise = energy(proposed, final_momentum, proposed_potential) - energy(z, momentum, potential)
    accepted = rise < slack
    return (
        jnp.where(accepted[:, None], proposed, z),
        jnp.where(accepted, proposed_potential, potential),
        accepted,
    )
