"""The blocked Gibbs sweep, and the SMC path that moves by it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bench_pacvb.numerics import Array, block_length
from bench_pacvb.posteriors.factorised import Factorised
from bench_pacvb.problems.capabilities import Quadratic

from .annealing import Moved, Population
from .particle_blocks import in_blocks

_LARGEST_BLOCK = 256
_HOPELESS = 1e200


class ConjugatePath:
    """From the prior, or from a mean-field fit. The sweep has no settings and always accepts."""

    def __init__(self, problem: Any, particles: int, fit: Factorised | None = None) -> None:
        self._problem = problem
        self._fit = fit
        self._target = jax.device_put((problem, None if fit is None else _Start.of(fit)))
        cells = problem.dimension * problem.prior.width
        self._block = min(particles, _LARGEST_BLOCK, 4 * block_length(cells))

    def start(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        if self._fit is None:
            theta = self._problem.prior.sample(count, rng)
        else:
            theta = self._fit.sample(count, seed=int(rng.integers(2**63)))
        return theta, in_blocks(lambda part: [_potential(*self._target, part)], self._block, theta)[
            0
        ]

    def sweep(self, theta: np.ndarray, beta: float, rng: np.random.Generator) -> list[np.ndarray]:
        """The new θ and its potential."""
        prior = self._problem.prior
        # The prior to the power β is again a mixture of normals, over a gamma of β times the shape.
        shape = prior.posterior_shape * (1.0 if self._fit is None else beta)

        def kernel(theta: np.ndarray) -> Any:
            # NumPy draws these faster than XLA does, and JAX's gamma takes seconds to compile.
            normal = rng.standard_normal(theta.shape)
            gamma = rng.gamma(shape, size=(len(theta), prior.width))
            return _sweep(*self._target, theta, float(beta), normal, gamma)

        return in_blocks(kernel, self._block, theta)

    def move(
        self,
        theta: np.ndarray,
        potentials: np.ndarray,
        beta: float,
        kernel: None,
        rng: np.random.Generator,
    ) -> Moved:
        moved, potentials = self.sweep(theta, beta, rng)
        if self._fit is not None:
            return Moved(moved, potentials, 1.0)
        # A vague prior has draws so large that rounding wrecks their sweep. Giving those no weight
        # can only lower Ẑ, which is safe; a negative λ·r would raise it.
        sound = (potentials > -1e-6) & (potentials < _HOPELESS)
        moved = np.where(sound[:, None], moved, theta)
        return Moved(moved, np.where(sound, potentials, _HOPELESS), float(sound.mean()))

    def tune(self, population: Population, beta: float, rng: np.random.Generator) -> None:
        population.move(self, beta, None, rng)


class _Start(NamedTuple):
    """Minus the log density of a mean-field fit, block by block, with an axis for the particles."""

    blocks: list[Quadratic]

    @classmethod
    def of(cls, fit: Factorised) -> "_Start":
        blocks = []
        for mean, covariance in zip(fit.means, fit.covariances, strict=True):
            stacked = np.moveaxis(covariance, -1, 0)
            half_precision = np.moveaxis(np.linalg.inv(stacked), 0, -1) / 2
            slope = (half_precision * mean).sum(axis=1)
            constant = (slope * mean).sum() + np.linalg.slogdet(2 * np.pi * stacked)[1].sum() / 2
            blocks.append(Quadratic(half_precision[:, :, None], slope[:, None], constant))
        return cls(blocks)

    def log_ratio_to_prior(self, prior: Any, theta: Array) -> Array:
        parts = zip(self.blocks, prior.blocks(theta), strict=True)
        return -sum(block.at(vectors) for block, vectors in parts) - prior.log_density(theta)


@jax.jit
def _potential(problem: Any, start: _Start | None, theta: Array) -> Array:
    log_ratio = 0.0 if start is None else start.log_ratio_to_prior(problem.prior, theta)
    return problem.lam * problem.risk(theta) + log_ratio


@jax.jit
def _sweep(
    problem: Any, start: _Start | None, theta: Array, beta: float, normal: Array, gamma: Array
) -> tuple[Array, Array]:
    """Draw γ given θ, then each block given the other. γ is forgotten again."""
    prior, weight = problem.prior, 2 * beta * problem.lam
    precisions = prior.precisions(prior.squares(theta), gamma)
    if start is not None:
        precisions *= jnp.where(prior.is_fixed, beta, 1.0)
    diagonal = (jnp.eye(prior.width)[:, :, None] * precisions.T)[..., None]
    blocks, noise = prior.blocks(theta), prior.blocks(normal)
    for side in (0, 1):
        risk = problem.risk_in_block(side, blocks[1 - side])
        precision, shift = weight * risk.curvature + diagonal, weight * risk.slope
        if start is not None:
            precision += 2 * (1 - beta) * start.blocks[side].curvature
            shift += 2 * (1 - beta) * start.blocks[side].slope
        blocks[side] = _draw_normals(precision, shift, noise[side], precisions.T)
    theta = prior.joined(blocks)
    log_ratio = 0.0 if start is None else start.log_ratio_to_prior(prior, theta)
    return theta, problem.lam * risk.at(blocks[1]) + log_ratio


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
