"""`smc-blackjax`: the library's adaptive tempered SMC, set up as its users do.

It tempers from the prior to half the effective sample size at each stage, and moves by a random
walk scaled to the particles. It adapts on its own particles, so its log Z is only an estimate.

Jasra, Stephens, Doucet and Tsagaris (2011), Scandinavian Journal of Statistics 38.
"""

import itertools
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.smc.tempered import TemperedSMCState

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
        rng = random_stream(seed, "smc-blackjax")
        moves = scaled(self.moves or min(max(problem.dimension, 10), 30), effort)
        fit = widened(gaussian_fit(problem, seed)) if self.start == "vb" else None
        if fit is None:
            theta = problem.prior.sample(self.particles, rng)
        else:
            theta = rng.standard_normal((self.particles, problem.dimension))
        weights = np.full(self.particles, 1 / self.particles)
        on_device, theta = _on_device(((problem, fit), theta), self.precision)
        beta, log_z, acceptances = 0.0, 0.0, []
        ancestors = np.arange(self.particles)
        for stage in tracked(itertools.count(1), "stages"):
            state = TemperedSMCState(theta, weights, beta)
            outcome = _stage(on_device, state, jax_key(rng), self.target_ess, moves)
            theta, weights, reached, increment, acceptance, parents = outcome
            # Besides the moves: to choose β, to start the walk, and to weigh.
            count_evaluations(risk=self.particles * (moves + 3))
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


@partial(jax.jit, static_argnames="moves")
def _stage(
    target: tuple[bp.Problem, Normal | None], state: Any, key: Array, target_ess: float, moves: int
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

    smc = blackjax.adaptive_tempered_smc(
        log_start,
        log_ratio,
        move,
        walk.init,
        {},
        blackjax.smc.resampling.systematic,
        target_ess,
        num_mcmc_steps=moves,
    )
    state, info = smc.step(key, state)
    acceptance = info.update_info.acceptance_rate.mean()
    return *state, info.log_likelihood_increment, acceptance, info.ancestors
