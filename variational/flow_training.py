"""Adam on a flow's free energy, by reparameterised gradients.

A step or a kink in the loss is smoothed for the gradient, less and less as the training goes on.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.random import Generator

import bench_pacvb as bp
from bench_pacvb.extend import (
    Array,
    Normal,
    Steerable,
    Steering,
    StoredMargins,
    blocks,
    count_evaluations,
    tracked,
)

from .flow_charts import Chart
from .flow_layers import Edges, Flow, Parameters, forward

# Of the smoothing, in deviations of the Gaussian fit.
_FIRST_WIDTH, _LAST_WIDTH = 0.6, 0.3
# In deviations. No draw goes further, and a plane out there would only cost digits.
_FARTHEST_EDGE = 8.0
_ADAM = optax.scale_by_adam(b2=0.99)


class _ByDifferences(NamedTuple):
    """Steering for a risk that has no gradient and no smoothed twin. Each row probes another."""

    problem: bp.Problem
    whitening: Normal

    def gradient(self, z: Array, width: Array) -> Array:
        probes = jnp.roll(z, 1, axis=0)
        ahead, behind = (self.whitening.from_white(z + way * width * probes) for way in (1, -1))
        slopes = (self.problem.risk(ahead) - self.problem.risk(behind)) / (2 * width)
        return slopes[:, None] * probes


def nearest_edges(problem: bp.Problem, chart: Chart, count: int) -> Edges | None:
    """Of a zero-one risk. The nearest come last, where no later ridge blurs them."""
    if count == 0 or not problem.offers(StoredMargins):
        return None
    table = problem.capability(StoredMargins).margin_table()
    if table.is_hinge:
        return None

    def normals(rows: np.ndarray) -> np.ndarray:
        return chart.rows_in_chart(chart.fit.whitened_rows(rows))

    parts = blocks(*table.rows.shape)
    lengths = np.concatenate([np.linalg.norm(normals(table.rows[part]), axis=1) for part in parts])
    margins = table.rows @ chart.fit.mean
    is_near = np.abs(margins) < _FARTHEST_EDGE * lengths
    lengths = np.where(is_near, lengths, np.inf)
    offsets = margins / lengths
    jumps = problem.lam * is_near * (1 / len(margins) if table.shares is None else table.shares)
    chosen = np.argsort(jumps**2 * np.exp(-(offsets**2) / 2), kind="stable")[-count:]
    count_evaluations(gradient=1)
    # A row that is not near gets no direction and no jump, and its ridge does nothing.
    directions = normals(table.rows[chosen]) / lengths[chosen, None]
    return Edges(directions, offsets[chosen], jumps[chosen])


def trained(
    flow: Flow, problem: bp.Problem, chart: Chart, rates: np.ndarray, pairs: int, rng: Generator
) -> Flow:
    """A step for each of the learning `rates`, on so many `pairs` of opposite draws."""
    steering: Steering = _ByDifferences(problem, chart.fit)
    if is_steerable := problem.offers(Steerable):
        steering = problem.capability(Steerable).steering(chart.fit)
    zeros = jax.tree.map(np.zeros_like, flow.parameters)
    state = optax.ScaleByAdamState(np.zeros((), np.int32), zeros, zeros)
    flow, state, target = jax.device_put((flow, state, (problem, chart, steering)))
    widths = np.geomspace(_FIRST_WIDTH, _LAST_WIDTH, len(rates))
    for rate, width in tracked(list(zip(rates, widths, strict=True)), "training the flow"):
        half = rng.standard_normal((pairs, chart.dimension))
        parameters, state = _step(flow, state, target, np.vstack([half, -half]), rate, width)
        flow = flow._replace(parameters=parameters)
    draws = 2 * pairs * len(rates)
    count_evaluations(gradient=draws * is_steerable, risk=2 * draws * (not is_steerable))
    return flow


@jax.jit
def _step(
    flow: Flow,
    state: Any,
    target: tuple[bp.Problem, Chart, Steering],
    noise: Array,
    rate: Array,
    width: Array,
) -> tuple[Parameters, Any]:
    problem, chart, steering = target

    def surrogate(parameters: Parameters) -> Array:
        """It has the free energy's gradient, though not its value."""
        u, log_density = forward(flow._replace(parameters=parameters), noise)
        z = chart.to_white(u)
        linear_risk = (steering.gradient(jax.lax.stop_gradient(z), width) * z).sum(axis=1)
        return (problem.lam * linear_risk + log_density - chart.log_prior(problem, u)).mean()

    moves, state = _ADAM.update(jax.grad(surrogate)(flow.parameters), state)
    return jax.tree.map(lambda old, move: old - rate * move, flow.parameters, moves), state
