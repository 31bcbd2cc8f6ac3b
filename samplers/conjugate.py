"""The blocked Gibbs sweep, and the SMC path from the prior that moves by it."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bench_pacvb.numerics import Array, block_length

from .annealing import Moved
from .particle_blocks import in_blocks

_LARGEST_BLOCK = 32


class ConjugatePath:
    """Targets π·exp(−β·λ·r). The sweep has no step size and always accepts."""

    first_step = 1.0
    pilot_moves = 2

    def __init__(self, problem: Any, particles: int) -> None:
        self._problem = problem
        self._on_device = jax.device_put(problem)
        cells = problem.dimension * problem.prior.width
        self._block = min(particles, _LARGEST_BLOCK, 4 * block_length(cells))

    def start(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        theta = self._problem.prior.sample(count, rng)
        return theta, self._problem.lam * self._problem.risk(theta)

    def sweep(self, theta: np.ndarray, beta: float, rng: np.random.Generator) -> list[np.ndarray]:
        """The new θ and its λ·r."""
        prior = self._problem.prior

        def kernel(theta: np.ndarray) -> Any:
            # NumPy draws these faster than XLA does, and JAX's gamma takes seconds to compile.
            normal = rng.standard_normal(theta.shape)
            gamma = rng.gamma(prior.posterior_shape, size=(len(theta), prior.width))
            return _sweep(self._on_device, theta, float(beta), normal, gamma)

        return in_blocks(kernel, self._block, theta)

    def move(
        self,
        positions: np.ndarray,
        potentials: np.ndarray,
        beta: float,
        step: float,
        rng: np.random.Generator,
    ) -> Moved:
        theta, potentials = self.sweep(positions, beta, rng)
        return Moved(theta, potentials, 1.0)

    def tuned(self, step: float, acceptance: float) -> float:
        return step

    def theta(self, positions: np.ndarray) -> np.ndarray:
        return positions


@jax.jit
def _sweep(
    problem: Any, theta: Array, beta: float, normal: Array, gamma: Array
) -> tuple[Array, Array]:
    """Draw γ given θ, then each block given the other. γ is forgotten again."""
    prior, weight = problem.prior, 2 * beta * problem.lam
    precisions = prior.precisions(prior.squares(theta), gamma).T
    diagonal = (jnp.eye(prior.width)[:, :, None] * precisions)[..., None]
    blocks, noise = prior.blocks(theta), prior.blocks(normal)
    for side in (0, 1):
        risk = problem.risk_in_block(side, blocks[1 - side])
        precision = weight * risk.curvature + diagonal
        blocks[side] = _draw_normals(precision, weight * risk.slope, noise[side], precisions)
    return prior.joined(blocks), problem.lam * risk.at(blocks[1])


def _draw_normals(precision: Array, shift: Array, noise: Array, floor: Array) -> Array:
    """Draws from N(P⁻¹·shift, P⁻¹) for many small P of shape (k, k, ...), by elimination.

    Written out so that each step runs over the whole batch. LAPACK takes the matrices one by one.
    A pivot is at least the prior's precision `floor`, unless rounding has eaten it.
    """
    eliminated = []
    for k in range(len(shift)):
        pivot, column = jnp.maximum(precision[0, 0], floor[k, :, None]), precision[1:, 0]
        ratios = column / pivot
        eliminated.append((shift[0] / pivot + noise[k] * jax.lax.rsqrt(pivot), ratios))
        precision = precision[1:, 1:] - ratios[:, None] * column[None, :]
        shift = shift[1:] - ratios * shift[0]
    drawn = shift  # empty by now
    for value, ratios in reversed(eliminated):
        drawn = jnp.concatenate([(value - (ratios * drawn).sum(axis=0))[None], drawn])
    return drawn
