"""The SMC path on ℝᵈ, from a Gaussian fit or from the prior, and its two kernels.

Both work in a frame where the target is near N(0, I), and follow that part exactly, by rotating
position into momentum. One rotation alone is preconditioned Crank-Nicolson (Cotter et al. 2013).
The steered kernel adds kicks from a smoothed gradient of the rest (Shahbaba et al. 2014, Split
Hamiltonian Monte Carlo). Both accept on the exact risk, so both are exact.

A move is compiled, unless the problem is faster on the host: then the same lines run in NumPy.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bench_pacvb._support.numerics import Array, block_length
from bench_pacvb._support.tracing import host_is_the_device
from bench_pacvb.core.capabilities import FastOnHost, Steerable, Steering
from bench_pacvb.distributions.normal import Normal

from .annealing import Moved, Population, slowness
from .particle_blocks import in_blocks
from .preconditioning import corrected_frame, first_frame

KERNELS = ("pcn", "steered")

_LARGEST_BLOCK = 256
# Low for a leapfrog kernel: a rough risk rejects even short moves, so long ones pay.
_TARGET_ACCEPTANCE = 0.35
# A margin should take a few steps to cross its ramp, or the integrator misses the kick.
_WIDTH_PER_STEP = 2.0
_LARGEST_STEP = {"pcn": np.pi / 2, "steered": 0.4}
_TRAJECTORY = 1.8
_MOST_KICKS = 10
# Relative to one exact risk. A constant, as a choice made on the clock would not repeat.
_COST_OF_A_KICK = 0.2
_TUNING_MOVES = 2


class Kernel(NamedTuple):
    frame: Normal
    step: float
    kicks: int


class LeapfrogPath:
    """A `fit` is both the start and the frame. From the prior, the pilot learns the frames."""

    def __init__(
        self, problem: Any, particles: int, fit: Normal | None, kernels: Sequence[str] = KERNELS
    ) -> None:
        self._problem = problem
        self._on_host = problem.offers(FastOnHost) and host_is_the_device()
        self._placed = problem if self._on_host else jax.device_put(problem)
        self._fit = fit
        self._frame = fit or first_frame(problem.starting_points(_LARGEST_BLOCK, 0))
        self._steps = {
            kind: _LARGEST_STEP[kind] / 2
            for kind in kernels
            if kind == "pcn" or problem.offers(Steerable)
        }
        self._block = min(particles, _LARGEST_BLOCK, max(16, 4 * block_length(problem.size)))
        self._prepared: tuple[Normal, Any] | None = None

    def start(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        theta = np.asarray((self._fit or self._problem.prior).sample(count, rng), dtype=np.float64)
        frame, _ = self._placed_frame(self._frame)
        potential = _potential if self._on_host else _compiled_potential

        def potentials(z: np.ndarray) -> list[Array]:
            return [potential(self._placed, frame, z, self._fit is None)]

        return theta, self._in_blocks(potentials, self._frame.to_white(theta))[0]

    def _in_blocks(self, kernel: Callable[..., Any], *arrays: np.ndarray) -> list[np.ndarray]:
        if not self._on_host:
            return in_blocks(kernel, self._block, *arrays)
        with np.errstate(over="ignore", invalid="ignore"):  # such a proposal is rejected
            return list(kernel(*arrays))

    def _placed_frame(self, frame: Normal) -> tuple[Normal, Steering | None]:
        if self._prepared is None or self._prepared[0] is not frame:
            problem, steering = self._problem, None
            if "steered" in self._steps and self._on_host:
                steering = problem.capability(FastOnHost).host_steering(frame)
            elif "steered" in self._steps:
                steering = problem.capability(Steerable).steering(frame)
            placed = (frame, steering) if self._on_host else jax.device_put((frame, steering))
            self._prepared = frame, placed
        return self._prepared[1]

    def move(
        self,
        theta: np.ndarray,
        potentials: np.ndarray,
        beta: float,
        kernel: Kernel,
        rng: np.random.Generator,
    ) -> Moved:
        target = self._placed, *self._placed_frame(kernel.frame)
        proposal: Any = _propose if self._on_host else _compiled_propose

        def propose(z: np.ndarray, potential: np.ndarray) -> Any:
            momentum, slack = rng.standard_normal(z.shape), rng.standard_exponential(len(z))
            # A random length keeps trajectories from resonating with the target.
            step = kernel.step * rng.uniform(0.6, 1.0, size=(len(z), 1))
            settings = float(beta), step, kernel.kicks, self._fit is None
            return proposal(*target, z, potential, momentum, slack, *settings)

        white = kernel.frame.to_white(theta)
        proposed, new_potentials, accepted = self._in_blocks(propose, white, potentials)
        return Moved(
            np.where(accepted[:, None], proposed, theta),
            np.where(accepted, new_potentials, potentials),
            float(accepted.mean()),
        )

    def tune(self, population: Population, beta: float, rng: np.random.Generator) -> Kernel:
        """Tune each kind of kernel, and choose the one that does more for its cost."""
        if self._fit is None:
            mean = population.theta.mean(axis=0)
            white = self._frame.to_white(population.theta - mean + self._frame.mean)
            self._frame = corrected_frame(self._frame, mean, white, len(white) / 8)
        merits = {kind: self._tuned_merits(kind, population, beta, rng) for kind in self._steps}
        if len(merits) == 1:
            return self._kernel(*merits)
        # Each measure alone flatters pCN: far jumps can shun the tails, and on a rough risk tiny
        # ones decorrelate the potential.
        return self._kernel("pcn" if (merits["pcn"] > merits["steered"]).all() else "steered")

    def _tuned_merits(
        self, kind: str, population: Population, beta: float, rng: np.random.Generator
    ) -> np.ndarray:
        """How far a move jumps, and how fast it decorrelates the potential, for its cost."""
        for _ in range(_TUNING_MOVES):
            kernel, theta, potentials = self._kernel(kind), population.theta, population.potentials
            change = np.exp(2 * (population.move(self, beta, kernel, rng) - _TARGET_ACCEPTANCE))
            self._steps[kind] = min(_LARGEST_STEP[kind], kernel.step * float(change))
        jump = ((self._frame.to_white(population.theta) - self._frame.to_white(theta)) ** 2).mean()
        speed = 1 / slowness(potentials, population.potentials)
        return np.array([jump, speed]) / (1 + _COST_OF_A_KICK * kernel.kicks)

    def _kernel(self, kind: str) -> Kernel:
        step = self._steps[kind]
        kicks = 0 if kind == "pcn" else min(round(_TRAJECTORY / step), _MOST_KICKS)
        return Kernel(self._frame, step, kicks)


def _log_frame_over_prior(problem: Any, frame: Normal, z: Array) -> Array:
    return frame.log_density_at_white(z) - problem.log_prior(frame.from_white(z))


def _mismatch_gradient(problem: Any, frame: Normal, z: Array) -> Array:
    if not isinstance(z, np.ndarray):
        return jax.grad(lambda z: _log_frame_over_prior(problem, frame, z).sum())(z)
    prior = problem.prior
    return frame.whitened_rows((frame.from_white(z) - prior.mean) / prior.variance) - z


def _potential(problem: Any, frame: Normal, z: Array, from_prior: bool) -> Array:
    energy = problem.lam * problem.risk(frame.from_white(z))
    return energy if from_prior else energy + _log_frame_over_prior(problem, frame, z)


def _propose(
    problem: Any,
    frame: Normal,
    steering: Steering | None,
    z: Array,
    potential: Array,
    momentum: Array,
    slack: Array,
    beta: float,
    step: Array,
    kicks: int,
    from_prior: bool,
) -> tuple[Array, Array, Array]:
    """The proposed θ, its potential, and whether to accept it.

    `slack` is −log of a uniform draw: the rise in energy that the move may accept.
    """
    xp = z.__array_namespace__()
    cos, sin = xp.cos(step / 2), xp.sin(step / 2)
    mismatch = partial(_log_frame_over_prior, problem, frame)

    def half_turn(z: Array, p: Array) -> tuple[Array, Array]:
        return cos * z + sin * p, cos * p - sin * z

    def leapfrog(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        assert steering is not None
        z, p = half_turn(*state)
        force = beta * problem.lam * steering.gradient(z, _WIDTH_PER_STEP * step)
        force += (1.0 if from_prior else beta) * _mismatch_gradient(problem, frame, z)
        return half_turn(z, p - step * force)

    def energy(z: Array, p: Array, potential: Array) -> Array:
        gaussian = (z**2 + p**2).sum(axis=1) / 2
        return gaussian + beta * potential + (mismatch(z) if from_prior else 0.0)

    state: tuple[Array, Array] = z, momentum
    if xp is np:
        for kick in range(kicks):
            state = leapfrog(kick, state)
        state = state if kicks else half_turn(*half_turn(*state))
    else:
        turned = half_turn(*half_turn(*state))
        state = jnp.where(kicks == 0, turned[0], z), jnp.where(kicks == 0, turned[1], momentum)
        if steering is not None:
            state = jax.lax.fori_loop(0, kicks, leapfrog, state)
    proposed_potential = _potential(problem, frame, state[0], from_prior)
    rise = energy(state[0], state[1], proposed_potential) - energy(z, momentum, potential)
    return frame.from_white(state[0]), proposed_potential, rise < slack


_compiled_potential = jax.jit(_potential, static_argnames="from_prior")
_compiled_propose = jax.jit(_propose, static_argnames="from_prior")
