"""`nuts`: blackjax's No-U-Turn sampler (Hoffman and Gelman 2014), with its window adaptation."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import blackjax
import jax
import numpy as np

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import Array, Posterior, count_evaluations, scaled, setting, tracked

from .starts import jax_key, starting_points

_DRAWS_PER_CALL = 50
_SHORTEST_WARM_UP = 20
# Each chain estimates its own mass matrix, from a window of a few hundred draws.
_LARGEST_FULL_MASS_MATRIX = 32
_MOST_DOUBLINGS = 8
_MOST_DIVERGENT = 0.01


@dataclass(frozen=True)
class NUTS(bp.Backend):
    """The No-U-Turn sampler.

    Parameters
    ----------
    chains
        The number of chains.
    warm_up, draws
        Each chain's trajectories, while it adapts and afterwards. Effort multiplies both.
    """

    requires = (bp.Continuous, extend.Differentiable)
    family = "MCMC"

    chains: int = setting(4)
    warm_up: int = setting(400)
    draws: int = setting(600)

    def memory(self, problem: bp.Problem, effort: float) -> float:
        return 8.0 * 4 * self.chains * scaled(self.draws, effort) * problem.dimension

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Chains:
        rng, on_device = extend.random_stream(seed, "nuts"), jax.device_put(problem)
        warm_up = scaled(self.warm_up, effort, least=_SHORTEST_WARM_UP)
        draws, chains = scaled(self.draws, effort), []
        for theta in tracked(starting_points(problem, self.chains, init, rng), "chains"):
            state, tuning, steps = _adapt(on_device, theta, jax_key(rng), warm_up)
            count_evaluations(gradient=1 + np.asarray(steps).sum())
            parts = []
            for _ in tracked(range(0, draws, _DRAWS_PER_CALL), "draws"):
                state, (part, steps) = _draw(on_device, state, tuning, jax_key(rng))
                count_evaluations(gradient=np.asarray(steps).sum())
                parts.append(jax.device_get(part))
            chains.append([np.concatenate(trace)[:draws] for trace in zip(*parts, strict=True)])
        positions, acceptance, divergent = map(np.stack, zip(*chains, strict=True))
        share = float(divergent.mean())
        alarms = [f"{share:.1%} of the trajectories diverged"] if share > _MOST_DIVERGENT else []
        diagnostics = {"acceptance": acceptance.mean(), "divergent_share": share}
        return bp.Chains(problem, positions, alarms=alarms, diagnostics=diagnostics)


def _log_density(problem: bp.Problem, theta: Array) -> Array:
    return problem.log_posterior(theta[None])[0]


@partial(jax.jit, static_argnames="steps")
def _adapt(problem: bp.Problem, theta: Array, key: Array, steps: int) -> tuple[Any, Any, Array]:
    adaptation = blackjax.window_adaptation(
        blackjax.nuts,
        partial(_log_density, problem),
        is_mass_matrix_diagonal=problem.dimension > _LARGEST_FULL_MASS_MATRIX,
        adaptation_info_fn=blackjax.adaptation.base.get_filter_adapt_info_fn(
            info_keys={"num_integration_steps"}
        ),
        max_num_doublings=_MOST_DOUBLINGS,
    )
    (state, tuned), history = adaptation.run(key, theta, steps)
    tuning = tuned["step_size"], tuned["inverse_mass_matrix"]
    return state, tuning, history.info.num_integration_steps


@jax.jit
def _draw(problem: bp.Problem, state: Any, tuning: Any, key: Array) -> tuple[Any, Any]:
    nuts = blackjax.nuts(partial(_log_density, problem), *tuning, max_num_doublings=_MOST_DOUBLINGS)

    def step(state: Any, key: Array) -> tuple[Any, Any]:
        state, info = nuts.step(key, state)
        kept = state.position, info.acceptance_rate, info.is_divergent
        return state, (kept, info.num_integration_steps)

    return jax.lax.scan(step, state, jax.random.split(key, _DRAWS_PER_CALL))
