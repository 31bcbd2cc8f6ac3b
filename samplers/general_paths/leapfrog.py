"""The SMC path on ℝᵈ, from a Gaussian fit or from the prior, and its two kernels.

Both work in whitened coordinates z, where the target is near N(0, I), and follow that part exactly,
by rotating position into momentum. One rotation alone is preconditioned Crank-Nicolson (Cotter et
al. 2013). The steered kernel makes leapfrog steps on a smoothed gradient of the rest (Shahbaba et
al. 2014, Split Hamiltonian Monte Carlo). Both accept on the exact risk, so both are exact.

A move is compiled, unless the problem is faster on the host: then the same lines run in NumPy.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.random import Generator

import bench_pacvb as bp
from bench_pacvb.extend import (
    Array,
    FastOnHost,
    Normal,
    Steerable,
    Steering,
    blocks,
    count_evaluations,
)

from ..tempering.annealing import Path, autocorrelation_time
from ..tempering.population import Population
from ..whitening import corrected_whitening, first_whitening

_LARGEST_BLOCK = 256
# Low for a leapfrog kernel: a rough risk rejects even short moves, so long ones pay.
_TARGET_ACCEPTANCE = 0.35
# A margin should take a few steps to cross its ramp, or the integrator misses its force.
_WIDTH_PER_STEP = 2.0
_LARGEST_STEP_SIZE = {"pcn": np.pi / 2, "steered": 0.4}
_TRAJECTORY_LENGTH = 1.8
_MOST_LEAPFROG_STEPS = 10
# Relative to one exact risk. A constant, as a choice made on the clock would not repeat.
_COST_OF_A_GRADIENT = 0.2
_TUNING_MOVES = 2


class Kernel(NamedTuple):
    whitening: Normal
    step_size: float
    #: Zero for preconditioned Crank-Nicolson.
    leapfrog_steps: int


class _Target(NamedTuple):
    problem: bp.Problem
    whitening: Normal
    steering: Steering | None
    #: None on a path from the prior.
    fit: Normal | None

    def mismatch(self, z: Array) -> Array:
        """The log density of the whitening's normal, less that of the prior."""
        log_prior = self.problem.capability(bp.Continuous).log_prior
        return self.whitening.log_density_at_white(z) - log_prior(self.whitening.from_white(z))

    def mismatch_gradient(self, z: Array) -> Array:
        if not isinstance(z, np.ndarray):
            return jax.grad(lambda z: self.mismatch(z).sum())(z)
        prior: bp.GaussianPrior = self.problem.prior  # as FastOnHost promises
        shift = self.whitening.from_white(z) - prior.mean
        return self.whitening.whitened_rows(shift / prior.variance) - z

    def potential(self, z: Array) -> Array:
        energy = self.problem.lam * self.problem.risk(self.whitening.from_white(z))
        return energy if self.fit is None else energy + self.mismatch(z)


class LeapfrogPath(Path):
    """A `fit` is both the start and the whitening. From the prior, the pilot learns whitenings."""

    def __init__(
        self, problem: bp.Problem, particles: int, fit: Normal | None, kernel: str = "auto"
    ) -> None:
        self._problem, self._fit = problem, fit
        self._on_host = problem.offers(FastOnHost)
        self._placed = problem if self._on_host else jax.device_put(problem)
        self._whitening = fit or first_whitening(problem.starting_points(_LARGEST_BLOCK, 0))
        possible = ["pcn", "steered"] if problem.offers(Steerable) else ["pcn"]
        kinds = possible if kernel == "auto" else [kernel]
        self._step_sizes = {kind: _LARGEST_STEP_SIZE[kind] / 2 for kind in kinds}
        in_cache = blocks(_LARGEST_BLOCK, problem.size)[0].stop
        self._block = min(particles, _LARGEST_BLOCK, max(16, 4 * in_cache))
        self._latest: tuple[Normal, _Target] | None = None

    def start(self, count: int, rng: Generator) -> Population:
        theta = np.asarray((self._fit or self._problem.prior).sample(count, rng), dtype=np.float64)
        return self.finish(theta, rng)

    def finish(self, theta: np.ndarray, rng: Generator) -> Population:
        target, z = self._target(self._whitening), self._whitening.to_white(theta)
        potential = _Target.potential if self._on_host else _compiled_potential
        [potentials] = self._in_blocks(lambda z: [potential(target, z)], z)
        self._count(len(z), 0)
        return Population(theta, potentials)

    def move(self, population: Population, beta: float, kernel: Kernel, rng: Generator) -> float:
        target = self._target(kernel.whitening)
        proposal = _propose if self._on_host else _compiled_propose

        def propose(z: np.ndarray, potential: np.ndarray) -> Sequence[Array]:
            momentum, allowance = rng.standard_normal(z.shape), rng.standard_exponential(len(z))
            # A random length keeps trajectories from resonating with the target.
            step_size = kernel.step_size * rng.uniform(0.6, 1.0, size=(len(z), 1))
            noise = momentum, allowance, step_size
            return proposal(target, z, potential, noise, float(beta), kernel.leapfrog_steps)

        z = kernel.whitening.to_white(population.theta)
        theta, potentials, accepted = self._in_blocks(propose, z, population.potentials)
        self._count(len(z), kernel.leapfrog_steps)
        population.place(
            np.where(accepted[:, None], theta, population.theta),
            np.where(accepted, potentials, population.potentials),
        )
        return float(accepted.mean())

    def tune(self, population: Population, beta: float, rng: Generator) -> Kernel:
        """Tune each kind of kernel, and choose the one that does more for its cost."""
        if self._fit is None:
            mean = population.theta.mean(axis=0)
            white = self._whitening.to_white(population.theta - mean + self._whitening.mean)
            self._whitening = corrected_whitening(self._whitening, mean, white, len(white) / 8)
        merits = {kind: self._merits(kind, population, beta, rng) for kind in self._step_sizes}
        if len(merits) == 1:
            return self._kernel(*merits)
        # Each measure alone flatters pCN: far jumps can shun the tails, and on a rough risk tiny
        # ones decorrelate the potential.
        return self._kernel("pcn" if (merits["pcn"] > merits["steered"]).all() else "steered")

    def _merits(self, kind: str, population: Population, beta: float, rng: Generator) -> np.ndarray:
        """How far a tuned move jumps, and how fast it decorrelates the potential, for its cost."""
        for _ in range(_TUNING_MOVES):
            kernel, theta, potentials = self._kernel(kind), population.theta, population.potentials
            change = np.exp(2 * (self.move(population, beta, kernel, rng) - _TARGET_ACCEPTANCE))
            self._step_sizes[kind] = min(_LARGEST_STEP_SIZE[kind], kernel.step_size * float(change))
        jumps = self._whitening.to_white(population.theta) - self._whitening.to_white(theta)
        speed = 1 / autocorrelation_time(potentials, population.potentials)
        cost = 1 + _COST_OF_A_GRADIENT * kernel.leapfrog_steps
        return np.array([(jumps**2).mean(), speed]) / cost

    def steered(self, step_size: float, steps: int) -> Kernel:
        return Kernel(self._whitening, step_size, steps)

    def _kernel(self, kind: str) -> Kernel:
        size = self._step_sizes[kind]
        steps = 0 if kind == "pcn" else min(round(_TRAJECTORY_LENGTH / size), _MOST_LEAPFROG_STEPS)
        return Kernel(self._whitening, size, steps)

    def _target(self, whitening: Normal) -> _Target:
        """Kept while the whitening stays, since a steering takes a pass over the data."""
        if self._latest is None or self._latest[0] is not whitening:
            steering = None
            if "steered" in self._step_sizes and self._on_host:
                steering = self._problem.capability(FastOnHost).host_steering(whitening)
            elif "steered" in self._step_sizes:
                steering = self._problem.capability(Steerable).steering(whitening)
            parts = whitening, steering, self._fit
            placed = parts if self._on_host else jax.device_put(parts)
            self._latest = whitening, _Target(self._placed, *placed)
        return self._latest[1]

    def _count(self, particles: int, steps: int) -> None:
        """On the host, the harness sees the risks for itself."""
        count_evaluations(risk=0 if self._on_host else particles, gradient=particles * steps)

    def _in_blocks(self, function: Callable[..., Sequence[Array]], *arrays: Array) -> list[Array]:
        """Its results on arrays with a row a particle. Blocks of one size share a compilation."""
        if self._on_host:
            with np.errstate(over="ignore", invalid="ignore"):  # such a proposal is rejected
                return list(function(*arrays))
        count, rows = len(arrays[0]), np.arange(self._block)
        # All blocks are dispatched before any is awaited, so the host draws noise while XLA works.
        results = [
            function(*(array.take(first + rows, axis=0, mode="clip") for array in arrays))
            for first in range(0, count, self._block)
        ]
        return [np.concatenate(parts)[:count] for parts in zip(*results, strict=True)]


def _propose(
    target: _Target, z: Array, potential: Array, noise: Sequence[Array], beta: float, steps: int
) -> tuple[Array, Array, Array]:
    """The θ proposed after so many leapfrog steps, its potential, and whether to accept it.

    `allowance` is −log of a uniform draw: the rise in energy that the move may accept.
    """
    momentum, allowance, step_size = noise
    xp, from_prior = z.__array_namespace__(), target.fit is None
    cos, sin = xp.cos(step_size / 2), xp.sin(step_size / 2)

    def half_turn(z: Array, p: Array) -> tuple[Array, Array]:
        return cos * z + sin * p, cos * p - sin * z

    def leapfrog(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        assert target.steering is not None
        z, p = half_turn(*state)
        force = beta * target.problem.lam * target.steering.gradient(z, _WIDTH_PER_STEP * step_size)
        force += (1.0 if from_prior else beta) * target.mismatch_gradient(z)
        return half_turn(z, p - step_size * force)

    def energy(z: Array, p: Array, potential: Array) -> Array:
        gaussian = (z**2 + p**2).sum(axis=1) / 2
        return gaussian + beta * potential + (target.mismatch(z) if from_prior else 0.0)

    state, is_pcn = (z, momentum), steps == 0
    if xp is np:
        for number in range(steps):
            state = leapfrog(number, state)
        state = half_turn(*half_turn(*state)) if is_pcn else state
    else:
        turned = half_turn(*half_turn(*state))
        state = jnp.where(is_pcn, turned[0], z), jnp.where(is_pcn, turned[1], momentum)
        if target.steering is not None:
            state = jax.lax.fori_loop(0, steps, leapfrog, state)
    proposed_potential = target.potential(state[0])
    rise = energy(state[0], state[1], proposed_potential) - energy(z, momentum, potential)
    return target.whitening.from_white(state[0]), proposed_potential, rise < allowance


_compiled_potential = jax.jit(_Target.potential)
_compiled_propose = jax.jit(_propose)
