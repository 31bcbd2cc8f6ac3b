"""`elliptical-slice`: the sampler of Murray, Adams and MacKay (2010), AISTATS 13.

Its ellipses follow a Gaussian learnt in the warm-up, and the prior's difference from that joins
the likelihood. Ellipses of the prior itself would shrink many times for each small step.

blackjax's version shrinks its bracket without limit, and never ends once rounding has emptied the
slice. Here a step gives up and stays where it is. That keeps detailed balance, since a move and
its reverse take the same number of tries.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import bench_pacvb as bp
from bench_pacvb.extend import Array, count_evaluations, setting

from .tuned_chains import Kernel, Run, StepRule, Target, TunedChains

# By then the bracket has shrunk to some 10⁻²⁰ of the ellipse.
_MOST_TRIES = 100
_TOLERATED_FAILURES = 0.01


class _State(NamedTuple):
    position: Array
    log_likelihood: Array


class _Search(NamedTuple):
    """The bracket of angles around the current position, and the next angle to try in it."""

    tries: Array
    low: Array
    high: Array
    angle: Array
    proposal: _State
    is_found: Array


@dataclass(frozen=True)
class EllipticalSlice(TunedChains):
    """Elliptical slice sampling around a learnt Gaussian."""

    statistic = "evaluations_per_step"

    thinning: int = setting(4)

    def refusal(self, problem: bp.Problem) -> str | None:
        if problem.has_symmetries:
            return "needs a posterior that one Gaussian can cover, and this one has many modes"
        return super().refusal(problem)

    def step_rule(self, dimension: int) -> StepRule:
        return StepRule(1.0)

    def count_round(self, statistics: np.ndarray, kernel_data: None) -> None:
        count_evaluations(risk=len(statistics) + round(self.thinning * statistics.sum()))

    def review(self, problem: bp.Problem, run: Run) -> list[str]:
        share = (np.stack(run.statistics) >= _MOST_TRIES).mean(axis=0).max()
        if share <= _TOLERATED_FAILURES:
            return []
        return [f"a chain is stuck: in {share:.0%} of its rounds, no step found its slice"]

    @staticmethod
    def kernel(target: Target, step: Array) -> Kernel:
        # Here the occasional short step becomes a wide Gaussian, which frees a chain in the tails.
        variance = 1 / step

        def log_likelihood(z: Array) -> Array:
            return target.log_density(z) + z @ z / (2 * variance)

        def start(z: Array) -> _State:
            return _State(z, log_likelihood(z))

        return Kernel(start, partial(slice_step, start, jnp.sqrt(variance)))


def slice_step(
    state_at: Callable[[Array], _State],
    deviation: Array,
    key: Array,
    state: _State,
    most_tries: int = _MOST_TRIES,
) -> tuple[_State, Array]:
    """One step under the prior N(0, deviation²·I), and the number of points that it tried."""
    noise_key, level_key, angle_key = jax.random.split(key, 3)
    noise = deviation * jax.random.normal(noise_key, state.position.shape)
    log_level = jnp.log(jax.random.uniform(level_key))

    def angle_between(low: Array, high: Array, tries: Array) -> Array:
        return jax.random.uniform(jax.random.fold_in(angle_key, tries), minval=low, maxval=high)

    def try_angle(search: _Search) -> _Search:
        tries, angle = search.tries + 1, search.angle
        proposal = state_at(state.position * jnp.cos(angle) + noise * jnp.sin(angle))
        # Added to a huge likelihood, the level would be rounded away. A NaN is never found.
        is_found = proposal.log_likelihood - state.log_likelihood > log_level
        low = jnp.where(angle < 0, angle, search.low)
        high = jnp.where(angle < 0, search.high, angle)
        return _Search(tries, low, high, angle_between(low, high, tries), proposal, is_found)

    angle = angle_between(0, 2 * np.pi, 0)
    search = jax.lax.while_loop(
        lambda search: ~search.is_found & (search.tries < most_tries),
        try_angle,
        _Search(0, angle - 2 * np.pi, angle, angle, state, False),
    )
    return jax.tree.map(partial(jnp.where, search.is_found), search.proposal, state), search.tries
