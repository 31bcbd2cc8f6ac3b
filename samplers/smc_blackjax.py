"""`smc-blackjax`: the library's adaptive tempered SMC, set up as its users do.

It tempers from the prior to half the effective sample size at each stage, and moves by a random
walk scaled to the particles. It adapts on its own particles, so its log Z is only an estimate.
"""

import itertools
from dataclasses import dataclass
from functools import partial
from typing import Any

import blackjax
import jax
import jax.numpy as jnp
import numpy as np

import bench_pacvb as bp
from bench_pacvb._support import checks
from bench_pacvb._support.numerics import Array, jax_key, random_stream
from bench_pacvb._support.progress import tracked
from bench_pacvb.core.capabilities import GaussianClosedForm
from bench_pacvb.core.errors import Diverged
from bench_pacvb.core.settings import scaled
from bench_pacvb.distributions.normal import Normal
from bench_pacvb.posteriors.alarms import ancestor_ess
from bench_pacvb.posteriors.guards import refuse_nan

from .vb_start import starting_fit, widened

_MOST_STAGES = 2000
_PARTICLES_PER_DIMENSION = 5


@dataclass(frozen=True)
class BlackjaxSMC(bp.Backend):
    """blackjax's adaptive tempered SMC with a random walk.

    Effort multiplies `moves`, which is d by default, kept between 10 and 30. `start` is
    "prior" or "vb". `precision` is that of the particles and the data: "float64" or "float32".
    """

    requires = (bp.Continuous,)
    family = "SMC"

    particles: int = 2000
    moves: int | None = None
    target_ess: float = 0.5
    start: str = "prior"
    precision: str = "float64"

    def __post_init__(self) -> None:
        checks.whole_number("particles", self.particles, least=2)
        if self.moves is not None:
            checks.whole_number("moves", self.moves)
        checks.fraction("target_ess", self.target_ess)
        checks.known_name("start", self.start, ["prior", "vb"])
        checks.known_name("precision", self.precision, ["float64", "float32"])

    def refusal(self, problem: Any) -> str | None:
        if self.start == "vb" and not problem.offers(GaussianClosedForm):
            return "has no VB fit of this problem to start from"
        if self.particles < (needed := _PARTICLES_PER_DIMENSION * problem.dimension):
            return (
                f"needs {needed} particles to estimate a covariance in {problem.dimension} "
                f"dimensions, and its particles setting is {self.particles}"
            )
        return super().refusal(problem)

    def memory(self, problem: Any, effort: float) -> float:
        return 8.0 * (
            6 * self.particles * (problem.dimension + problem.size) + 4 * problem.dimension**2
        )

    def fit(self, problem: Any, *, seed: int, effort: float) -> bp.Particles:
        rng = random_stream(seed, "smc-blackjax")
        moves = scaled(self.moves or min(max(problem.dimension, 10), 30), effort)
        frame = widened(starting_fit(problem, seed)) if self.start == "vb" else None
        if frame is None:
            theta = problem.prior.sample(self.particles, rng)
        else:
            theta = rng.standard_normal((self.particles, problem.dimension))
        weights = np.full(self.particles, 1 / self.particles)
        on_device, theta = _on_device(((problem, frame), theta), self.precision)
        beta, log_z, acceptances = 0.0, 0.0, []
        ancestors = np.arange(self.particles)
        for stage in tracked(itertools.count(1), "stages"):
            theta, weights, reached, increment, acceptance, parents = _stage(
                *on_device, theta, weights, beta, jax_key(rng), self.target_ess, moves
            )
            ancestors = ancestors[np.asarray(parents)]
            log_z += float(increment)
            acceptances.append(float(acceptance))
            # The solver takes a full step when the risks are NaN, and none when they are infinite.
            if not (np.isfinite(log_z) and float(reached) > beta) or stage > _MOST_STAGES:
                particles = np.asarray(theta, np.float64)
                refuse_nan(problem, particles if frame is None else frame.from_white(particles))
                raise Diverged(
                    f"blackjax's tempering stalled at β = {beta:g}: λ·risk is infinite at most "
                    "particles, or varies too widely among them. Scale the data or lower λ."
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
        theta = theta if frame is None else frame.from_white(np.asarray(theta))
        return bp.Particles(problem, theta, log_weights, log_z=log_z, diagnostics=diagnostics)


def _on_device(tree: Any, precision: str) -> Any:
    def rounded(leaf: Any) -> Any:
        return np.asarray(leaf, precision) if np.asarray(leaf).dtype.kind == "f" else leaf

    return jax.device_put(jax.tree.map(rounded, tree))


@partial(jax.jit, static_argnames="moves")
def _stage(
    problem: Any,
    frame: Normal | None,
    theta: Array,
    weights: Array,
    beta: float,
    key: Array,
    target_ess: float,
    moves: int,
) -> tuple[Array, ...]:
    """With a `frame`, particles are in its white coordinates and the tempering starts from it."""

    def log_start(theta: Array) -> Array:
        density = problem.log_prior if frame is None else frame.log_density_at_white
        return density(theta).astype(weights.dtype)

    def log_ratio(theta: Array) -> Array:
        if frame is None:
            return (-problem.lam * problem.risk(theta[None])[0]).astype(weights.dtype)
        log_posterior = problem.log_posterior(frame.from_white(theta[None]))[0]
        return log_posterior.astype(weights.dtype) - log_start(theta)

    centred = theta - weights @ theta
    covariance = (centred * weights[:, None]).T @ centred
    covariance += 1e-10 * jnp.diag(jnp.diag(covariance))
    # blackjax calls this a covariance, but multiplies the noise by it.
    root = 2.38 / problem.dimension**0.5 * jnp.linalg.cholesky(covariance).astype(theta.dtype)
    walk = blackjax.additive_step_random_walk

    def move(key: Array, state: Any, log_density: Any) -> Any:
        return walk.normal_random_walk(log_density, root).step(key, state)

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
    state, info = smc.step(key, blackjax.smc.tempered.TemperedSMCState(theta, weights, beta))
    acceptance = info.update_info.acceptance_rate.mean()
    return *state, info.log_likelihood_increment, acceptance, info.ancestors
