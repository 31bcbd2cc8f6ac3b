"""`nested`: blackjax's nested slice sampling, with the ties of a flat risk counted correctly.

Each stage replaces the half of the live points that has the highest risk, by draws from the prior
where the risk is strictly lower. It adapts on its own points, so its log Z is only an estimate.

Skilling (2006), Bayesian Analysis 1; Yallup, Kroupa and Handley (2026), arXiv:2601.23252.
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
from bench_pacvb.extend import (
    Array,
    Diverged,
    count_evaluations,
    random_stream,
    scaled,
    setting,
    tracked,
)

from .libraries.prior_volumes import evidence
from .starts import jax_key

_MOST_STAGES = 2000
_POINTS_PER_DIMENSION = 5
# It stops once the live points hold this little of Z, as a logarithm. They still count.
_LOG_LAST_SHARE = -3.0
# In nats. Equal risks must tie, though two compiled programs may round their sums differently.
_RESOLUTION = 2.0**-20


@dataclass(frozen=True)
class Nested(bp.Backend):
    """blackjax's nested sampling, with slice moves along directions shaped by the live points.

    Parameters
    ----------
    live_points
        The number of live points. Effort multiplies them, and leaves at least five a dimension.
    moves
        The slice moves that make a new point: by default 2d, and at least 5.
    """

    requires = (bp.Continuous,)
    family = "SMC"

    live_points: int = setting(500, least=2)
    moves: int | None = setting(None)

    def refusal(self, problem: bp.Problem) -> str | None:
        if self.live_points < (needed := _POINTS_PER_DIMENSION * problem.dimension):
            return (
                f"needs {needed} live points to estimate a covariance in {problem.dimension} "
                f"dimensions, and its live_points setting is {self.live_points}"
            )
        return super().refusal(problem)

    def memory(self, problem: bp.Problem, effort: float) -> float:
        """The live points' scores, and two copies of the points that the longest run leaves."""
        return (
            8.0
            * self._live(problem, effort)
            * (6 * problem.size + _MOST_STAGES * problem.dimension)
        )

    def _live(self, problem: bp.Problem, effort: float) -> int:
        return max(scaled(self.live_points, effort), _POINTS_PER_DIMENSION * problem.dimension)

    def fit(self, problem: bp.Problem, *, seed: int, effort: float) -> bp.Particles:
        rng = random_stream(seed, "nested")
        live, moves = self._live(problem, effort), self.moves or max(2 * problem.dimension, 5)
        on_device = jax.device_put(problem)
        state = _start(on_device, problem.prior.sample(live, rng))
        count_evaluations(risk=live)
        if not np.isfinite(np.max(np.asarray(state.particles.loglikelihood))):
            raise Diverged(
                "λ·risk is not finite at nested sampling's first points. Scale the data or lower λ."
            )
        dead, acceptances = [], []
        for stage in tracked(itertools.count(1), "stages"):
            if _is_finished(state):
                break
            if stage > _MOST_STAGES:
                raise Diverged(
                    f"Nested sampling has not reached the posterior after {_MOST_STAGES} stages. "
                    "Scale the data or lower λ.",
                    np.asarray(state.particles.position),
                )
            state, removed, evaluations, acceptance = _stage(on_device, state, jax_key(rng), moves)
            count_evaluations(risk=int(evaluations))
            dead.append(jax.device_get(removed))
            acceptances.append(float(acceptance))
        points = jax.tree.map(lambda *parts: np.concatenate(parts), *dead, state.particles)
        thresholds = np.repeat([removed.loglikelihood.max() for removed in dead], live // 2)
        log_weights, log_z, log_z_se = evidence(points.loglikelihood, thresholds)
        diagnostics = {"log_z_se": log_z_se, "stages": len(dead)}
        if acceptances:
            diagnostics["acceptance"] = float(np.mean(acceptances))
        return bp.Particles(
            problem, points.position, log_weights, log_z=log_z, diagnostics=diagnostics
        )


def _is_finished(state: Any) -> bool:
    """Whether the live points hold little of Z, or the next stage would leave no survivor."""
    levels = np.sort(np.asarray(state.particles.loglikelihood))
    if levels[len(levels) // 2 - 1] == levels[-1]:
        return True
    # blackjax's running sum ignores ties, which is close enough to stop by.
    return float(state.integrator.logZ_live) < float(state.integrator.logZ) + _LOG_LAST_SHARE


def _sampler(problem: bp.Problem, live: int, moves: int) -> Any:
    def log_likelihood(theta: Array) -> Array:
        return jnp.round(-problem.lam * problem.risk(theta[None])[0] / _RESOLUTION) * _RESOLUTION

    log_prior = problem.capability(bp.Continuous).log_prior
    return blackjax.nss(log_prior, log_likelihood, num_inner_steps=moves, num_delete=live // 2)


@jax.jit
def _start(problem: bp.Problem, theta: Array) -> Any:
    return _sampler(problem, len(theta), moves=1).init(theta)


@partial(jax.jit, static_argnames="moves")
def _stage(problem: bp.Problem, state: Any, key: Array, moves: int) -> tuple[Any, ...]:
    state, info = _sampler(problem, len(state.particles.position), moves).step(key, state)
    slices = info.update_info
    # A slice move tries both ends of its bracket, each wider end, and each point as it shrinks.
    evaluations = (2 + slices.num_expansions + slices.num_shrink).sum()
    return state, info.particles, evaluations, slices.is_accepted.mean()
