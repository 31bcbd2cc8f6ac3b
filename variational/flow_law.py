"""The law of θ under a trained flow."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import bench_pacvb as bp
from bench_pacvb.extend import Diverged, Posterior, full_precision

from . import flow_layers
from .flow_charts import Chart
from .flow_layers import Flow

# Every call has this many rows, so that all share one compilation.
_BLOCK = 256


class FlowLaw(Posterior):
    """Its ridges follow rows of the data, so it is saved as draws only."""

    def __init__(self, problem: bp.Problem, chart: Chart, flow: Flow) -> None:
        super().__init__(problem)
        self._chart, self._flow = chart, jax.device_get(flow)

    def random_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self._drawn(count, rng)[0]

    def draws_with_density(
        self, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Quicker than `log_density`, which has to undo the flow."""
        theta, log_density_of_u = self._drawn(count, rng)
        return theta, log_density_of_u + self._chart.located(theta)[1]

    def log_density(self, theta: np.ndarray) -> np.ndarray:
        u, log_factors = self._chart.located(np.asarray(theta, dtype=np.float64))
        return self._in_blocks(flow_layers.log_density, u) + log_factors

    def _drawn(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        noise = rng.standard_normal((count, self._chart.dimension))
        u, log_density = self._in_blocks(flow_layers.forward, noise)
        if not np.isfinite(u).all():
            raise Diverged("The flow has left the finite numbers.")
        return self._chart.theta_at(u, rng), log_density

    def _in_blocks(self, function: Callable[[Flow, Any], Any], rows: np.ndarray) -> Any:
        padded = np.pad(rows, [(0, -len(rows) % _BLOCK), (0, 0)])
        with full_precision():
            flow = jax.device_put(self._flow)
            parts = [function(flow, block) for block in padded.reshape(-1, _BLOCK, rows.shape[1])]
            return jax.tree.map(lambda *blocks: np.concatenate(blocks)[: len(rows)], *parts)
