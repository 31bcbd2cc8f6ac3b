"""`smc-blackjax`: the library's adaptive tempered SMC, set up as its users do.

It tempers from the prior to half the effective sample size at each stage, and moves by a random
walk scaled to the particles. It adapts on its own particles, so its log Z is only an estimate.

Jasra, Stephens, Doucet and Tsagaris (2011), Scandinavian Journal of Statistics 38.
"""

import itertools
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, Protocol

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.smc.tempered import TemperedSMCState
from blackjax.smc.waste_free import waste_free_smc

import bench_pacvb as bp
from bench_pacvb.extend import (
    Array,
    Diverged,
    Normal,
    count_evaluations,
    random_stream,
    scaled,
    setting,
    tracked,
)

from .population import ancestor_ess
from .starts import NO_VB_FIT, gaussian_fit, has_gaussian_fit, jax_key, widened

_MOST_STAGES = 2000
_PARTICLES_PER_DIMENSION = 5


class Layout(NamedTuple):
    """A stage resamples `chains` particles, and each makes `moves` steps."""

    chains: int
    moves: int
    #: Whether every state of a chain becomes a particle, and not its last alone.
    is_waste_free: bool

    @property
    def particles(self) -> int:
        return self.chains * (self.moves + 1) if self.is_waste_free else self.chains


class _Settings(Protocol):
    @property
    def target_ess(self) -> float: ...
    @property
    def start(self) -> str: ...
    @property
    def precision(self) -> str: ...


@dataclass(frozen=True)
class BlackjaxSMC(bp.Backend):
    """blackjax's adaptive tempered SMC with a random walk.

    Parameters
    ----------
    particles
        How many.
    moves
        The steps at each stage: by default d, kept between 10 and 30. Effort multiplies them.
    target_ess
        The share of effective particles that each rise of the temperature leaves.
    start
        "vb" tempers from the Gaussian that `smc` starts from.
    precision
        That of the particles and the data.
    """

    requires = (bp.Continuous,)
    family = "SMC"

    particles: int = setting(2000, least=2)
    moves: int | None = setting(None)
    target_ess: float = setting(0.5, is_fraction=True)
    start: Literal["prior", "vb"] = setting("prior")
    precision: Literal["float64", "float32"] = setting("float64")

    def refusal(self, problem: bp.Problem) -> str | None:
        if self.start == "vb" and not has_gaussian_fit(problem):
            return NO_VB_FIT
        if self.particles < (needed := _PARTICLES_PER_DIMENSION * problem.dimension):
            return (
                f"needs {needed} particles to estimate a covariance in {problem.dimension} "
                f"dimensions, and its particles setting is {self.particles}"
            )
        return super().refusal(problem)

    def memory(self, problem: bp.Problem, effort: float) -> float:
        dimension = problem.dimension
        return 8.0 * (6 * self.particles * (dimension + problem.size) + 4 * dimension**2)

    def fit(self, problem: bp.Problem, *, seed: int, effort: float) -> bp.Particles:
        moves = scaled(self.moves or usual_moves(problem), effort)
        layout = Layout(self.particles, moves, is_waste_free=False)
        return temper(problem, self, layout, seed, random_stream(seed, "smc-blackjax"))


def usual_moves(problem: bp.Problem) -> int:
    return min(max(problem.dimension, 10), 30)


def temper(
    problem: bp.Problem, backend: _Settings, layout: Layout, seed: int, rng: np.random.Generator
) -> bp.Particles:
    """Run blackjax's stages until β reaches one."""
    particles = layout.particles
    fit = widened(gaussian_fit(problem, seed)) if backend.start == "vb" else None
    if fit is None:
        theta = problem.prior.sample(particles, rng)
    else:
        theta = rng.standard_normal((particles, problem.dimension))
    weights = np.full(particles, 1 / particles)
    on_device, theta = _on_device(((problem, fit), theta), backend.precision)
    beta, log_z, acceptances = 0.0, 0.0, []
    ancestors = np.arange(particles)
    for stage in tracked(itertools.count(1), "stages"):
        state = TemperedSMCState(theta, weights, beta)
        outcome = _stage(on_device, state, jax_key(rng), backend.target_ess, layout)
        theta, weights, reached, increment, acceptance, parents = outcome
        # Besides the moves: to start each walk, to choose β, and to weigh.
        count_evaluations(risk=layout.chains * (layout.moves + 1) + 2 * particles)
        ancestors = ancestors[np.asarray(parents)]
        log_z += float(increment)
        acceptances.append(float(acceptance))
        # The solver takes a full step when the risks are NaN, and none when they are infinite.
        if not (np.isfinite(log_z) and float(reached) > beta) or stage > _MOST_STAGES:
            points = np.asarray(theta, np.float64)
            raise Diverged(
                f"blackjax's tempering stalled at β = {beta:g}: λ·risk is infinite at most "
                "particles, or varies too widely among them. Scale the data or lower λ.",
                points if fit is None else fit.from_white(points),
            )
        if (beta := float(reached)) >= 1 - 1e-12:
            break
    with np.errstate(divide="ignore"):
        log_weights = np.log(np.asarray(weights))  # the final particles are weighted
    diagnostics = {
        "acceptance": float(np.mean(acceptances)),
        "ancestor_ess": ancestor_ess(ancestors, np.asarray(weights)),
        "stages": stage,
    }
    theta = theta if fit is None else fit.from_white(np.asarray(theta))
    return bp.Particles(problem, theta, log_weights, log_z=log_z, diagnostics=diagnostics)


def _on_device(tree: Any, precision: str) -> Any:
    def rounded(leaf: Any) -> Any:
        return np.asarray(leaf, precision) if np.asarray(leaf).dtype.kind == "f" else leaf

    return jax.device_put(jax.tree.map(rounded, tree))


@partial(jax.jit, static_argnames="layout")
def _stage(
    target: tuple[bp.Problem, Normal | None],
    state: Any,
    key: Array,
    target_ess: float,
    layout: Layout,
) -> tuple[Array, ...]:
    """With a `fit`, particles are in its white coordinates and the tempering starts from it."""
    (problem, fit), (theta, weights, _) = target, state

    def log_start(theta: Array) -> Array:
        log_prior = problem.capability(bp.Continuous).log_prior
        return (log_prior if fit is None else fit.log_density_at_white)(theta).astype(weights.dtype)

    def log_ratio(theta: Array) -> Array:
        if fit is None:
            return (-problem.lam * problem.risk(theta[None])[0]).astype(weights.dtype)
        log_posterior = problem.log_posterior(fit.from_white(theta[None]))[0]
        return log_posterior.astype(weights.dtype) - log_start(theta)

    centred = theta - weights @ theta
    covariance = (centred * weights[:, None]).T @ centred
    covariance += 1e-10 * jnp.diag(jnp.diag(covariance))
    # blackjax calls this a covariance, but multiplies the noise by it.
    factor = 2.38 / problem.dimension**0.5 * jnp.linalg.cholesky(covariance).astype(theta.dtype)
    walk = blackjax.additive_step_random_walk

    def move(key: Array, state: Any, log_density: Any) -> Any:
        return walk.normal_random_walk(log_density, factor).step(key, state)

    updates: dict[str, Any] = {"num_mcmc_steps": layout.moves}
    if layout.is_waste_free:
        updates = {
            "num_mcmc_steps": None,
            "update_strategy": waste_free_smc(layout.particles, layout.moves + 1),
            "batch_size": layout.chains,  # or all particles would score all rows at once
        }
    smc = blackjax.adaptive_tempered_smc(
        log_start,
        log_ratio,
        move,
        walk.init,
        {},
        blackjax.smc.resampling.systematic,
        target_ess,
        **updates,
    )
    state, info = smc.step(key, state)
    acceptance = info.update_info.acceptance_rate.mean()
    parents = info.ancestors
    if layout.is_waste_free:  # the chains' starts come first, then each chain's later states
        parents = jnp.concatenate([parents, jnp.repeat(parents, layout.moves)])
    return *state, info.log_likelihood_increment, acceptance, parents
