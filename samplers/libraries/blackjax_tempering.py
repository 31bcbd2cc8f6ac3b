"""blackjax's adaptive tempered SMC, for `smc-blackjax` and `smc-waste-free`.

It adapts on its own particles, so its log Z is only an estimate.

Jasra, Stephens, Doucet and Tsagaris (2011), Scandinavian Journal of Statistics 38.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.smc.tempered import TemperedSMCState
from blackjax.smc.waste_free import waste_free_smc

import bench_pacvb as bp
from bench_pacvb.extend import (
    Array,
    Differentiable,
    Normal,
    Steerable,
    Steering,
    count_evaluations,
    setting,
    tracked,
)

from ..starts import jax_key
from ..tempering.population import ancestor_ess
from . import blackjax_kernels as kernels
from .peers import MOST_STAGES, TemperingPeer, adapted, stalled

# A rough risk rejects even short trajectories, so long ones pay.
_SMOOTH_ACCEPTANCE, _ROUGH_ACCEPTANCE = 0.7, 0.35


class Layout(NamedTuple):
    """A stage resamples `chains` particles, and each makes `moves` steps."""

    chains: int
    moves: int
    #: Whether every state of a chain becomes a particle, and not its last alone.
    is_waste_free: bool

    @property
    def particles(self) -> int:
        return self.chains * (self.moves + 1) if self.is_waste_free else self.chains


class _Program(NamedTuple):
    """What compiled code depends on, besides the shapes."""

    kernel: str
    is_diagonal: bool
    #: None unless every state is kept.
    waste_free: Layout | None


class _Numbers(NamedTuple):
    """These are traced, so that another effort or step compiles nothing."""

    target_ess: float
    moves: int
    step: float
    leapfrog_steps: int
    is_fixed: bool


@dataclass(frozen=True, kw_only=True)
class BlackjaxTempering(TemperingPeer):
    """The settings that blackjax's two updates share.

    Parameters
    ----------
    kernel
        "independent" proposes from the normal with the particles' moments. "gradient" is
        Hamiltonian Monte Carlo, steered by a smoothed risk where there is no true gradient.
    leapfrog_steps
        Those of a gradient move. One is MALA.
    precision
        That of the particles and the data.
    """

    kernel: Literal["random-walk", "independent", "gradient"] = setting("random-walk")
    leapfrog_steps: int = setting(5)
    precision: Literal["float64", "float32"] = setting("float64")

    def refusal(self, problem: bp.Problem) -> str | None:
        if self.kernel == "gradient" and not problem.offers(Steerable):
            return "has no gradient to steer by on this problem"
        return super().refusal(problem)

    def temper(
        self, problem: bp.Problem, layout: Layout, seed: int, rng: np.random.Generator
    ) -> bp.Particles:
        """Run blackjax's stages until β reaches one."""
        particles, start = layout.particles, self.starting_normal(problem, seed)
        if start is None:
            theta = problem.prior.sample(particles, rng)
        else:
            theta = rng.standard_normal((particles, problem.dimension))
        weights = np.full(particles, 1 / particles)
        on_device, theta = _on_device(((problem, start), theta), self.precision)
        target = *on_device, jax.device_put(self._steering(problem, start))
        is_diagonal, is_fixed = self.covariance != "full", self.covariance == "start"
        program = _Program(self.kernel, is_diagonal, layout if layout.is_waste_free else None)
        step, aim = kernels.first_step(self.kernel, problem.dimension), self._aim(problem)
        beta, log_z, acceptances = 0.0, 0.0, []
        ancestors = np.arange(particles)
        for stage in tracked(itertools.count(1), "stages"):
            state = TemperedSMCState(theta, weights, beta)
            numbers = _Numbers(self.target_ess, layout.moves, step, self.leapfrog_steps, is_fixed)
            outcome = _stage(target, state, jax_key(rng), numbers, program)
            theta, weights, reached, increment, acceptance, parents = outcome
            self._count(layout)
            ancestors = ancestors[np.asarray(parents)]
            log_z += float(increment)
            acceptances.append(float(acceptance))
            step = adapted(step, acceptances[-1], aim)
            # The solver takes a full step when the risks are NaN, and none when they are infinite.
            if not (np.isfinite(log_z) and float(reached) > beta) or stage > MOST_STAGES:
                raise stalled("blackjax", beta, theta, start)
            if (beta := float(reached)) >= 1 - 1e-12:
                break
        with np.errstate(divide="ignore"):
            log_weights = np.log(np.asarray(weights))  # the final particles are weighted
        diagnostics = {
            "acceptance": float(np.mean(acceptances)),
            "ancestor_ess": ancestor_ess(ancestors, np.asarray(weights)),
            "stages": stage,
        }
        theta = theta if start is None else start.from_white(np.asarray(theta))
        return bp.Particles(problem, theta, log_weights, log_z=log_z, diagnostics=diagnostics)

    def _steering(self, problem: bp.Problem, start: Normal | None) -> Steering | None:
        if self.kernel != "gradient" or problem.offers(Differentiable):
            return None
        unchanged = Normal(np.zeros(problem.dimension), np.ones(problem.dimension))
        return problem.capability(Steerable).steering(start or unchanged)

    def _aim(self, problem: bp.Problem) -> float | None:
        if self.kernel != "gradient" or self.target_acceptance is not None:
            return self.target_acceptance
        return _SMOOTH_ACCEPTANCE if problem.offers(Differentiable) else _ROUGH_ACCEPTANCE

    def _count(self, layout: Layout) -> None:
        """Besides the moves, a stage starts each chain, chooses β, and weighs."""
        if self.kernel == "gradient":
            gradients = layout.chains * (layout.moves * self.leapfrog_steps + 1)
            count_evaluations(risk=2 * layout.particles, gradient=gradients)
        else:
            count_evaluations(risk=layout.chains * (layout.moves + 1) + 2 * layout.particles)


def usual_moves(problem: bp.Problem) -> int:
    return min(max(problem.dimension, 10), 30)


def _on_device(tree: Any, precision: str) -> Any:
    def rounded(leaf: Any) -> Any:
        return np.asarray(leaf, precision) if np.asarray(leaf).dtype.kind == "f" else leaf

    return jax.device_put(jax.tree.map(rounded, tree))


class _Moved(NamedTuple):
    acceptance_rate: Array


def _take_last(
    moves: Array, init: Any, log_density: Any, move: Any, n_particles: int, num_mcmc_steps: None
) -> tuple[Callable[..., Any], int]:
    """blackjax's usual update, for a traced number of moves."""

    def chain(key: Array, position: Array, _: Any) -> tuple[Array, _Moved]:
        def one_move(number: Array, carried: tuple[Any, Array]) -> tuple[Any, Array]:
            state, info = move(jax.random.fold_in(key, number), carried[0], log_density)
            return state, carried[1] + info.acceptance_rate.astype(jnp.float64)

        first = init(position, log_density), jnp.zeros((), jnp.float64)
        state, accepted = jax.lax.fori_loop(0, moves, one_move, first)
        return state.position, _Moved(accepted / moves.astype(jnp.float64))

    return jax.vmap(chain), n_particles


@partial(jax.jit, static_argnames="program")
def _stage(
    target: tuple[bp.Problem, Normal | None, Steering | None],
    state: Any,
    key: Array,
    numbers: Any,
    program: _Program,
) -> tuple[Array, ...]:
    """With a normal `start`, particles are in its white coordinates."""
    (problem, start, steering), (theta, weights, _) = target, state
    log_prior = problem.capability(bp.Continuous).log_prior
    spread = kernels.spread_of(theta, weights, program.is_diagonal)
    if program.is_diagonal:
        spread = kernels.unless_fixed(spread, numbers.is_fixed)
    step = numbers.step.astype(theta.dtype)

    def log_start(point: Array) -> Array:
        density = log_prior if start is None else start.log_density_at_white
        return density(point).astype(weights.dtype)

    def log_ratio(point: Array) -> Array:
        theta = point[None] if start is None else start.from_white(point[None])
        if steering is None:
            risk = problem.risk(theta)[0]
        else:
            risk = problem.risk(jax.lax.stop_gradient(theta))[0]
            risk += kernels.smoothed_slope(steering, spread, step, point).astype(risk.dtype)
        if start is None:
            return (-problem.lam * risk).astype(weights.dtype)
        return (log_prior(theta)[0] - problem.lam * risk).astype(weights.dtype) - log_start(point)

    if program.kernel == "gradient":
        kernel = kernels.hamiltonian(spread, step, numbers.leapfrog_steps)
    elif program.kernel == "independent":
        kernel = kernels.independent(spread)
    else:
        kernel = kernels.walk(spread, step)
    updates: dict[str, Any] = {"update_strategy": partial(_take_last, numbers.moves)}
    if (layout := program.waste_free) is not None:
        updates = {
            "update_strategy": waste_free_smc(layout.particles, layout.moves + 1),
            "batch_size": layout.chains,  # or all particles would score all rows at once
        }
    smc = blackjax.adaptive_tempered_smc(
        log_start,
        log_ratio,
        kernel.step,
        kernel.init,
        {},
        blackjax.smc.resampling.systematic,
        numbers.target_ess,
        num_mcmc_steps=None,
        **updates,
    )
    state, info = smc.step(key, state)
    acceptance = info.update_info.acceptance_rate.mean()
    parents = info.ancestors
    if layout is not None:  # the chains' starts come first, then each chain's later states
        parents = jnp.concatenate([parents, jnp.repeat(parents, layout.moves)])
    return *state, info.log_likelihood_increment, acceptance, parents
