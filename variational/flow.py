"""`vb-flow`: a normalising flow of flowjax's, after a Gaussian fit, and certified by fresh draws.

Rezende and Mohamed (2015), Variational inference with normalizing flows, ICML.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import FreshDraws, Normal, Posterior, backend_named, scaled, setting

from .flow_charts import chart_around

if TYPE_CHECKING:
    from .flow_law import FlowLaw

_GAUSSIAN_FITS = ("vb-full", "vb-diagonal", "advi")
_USUAL_COUPLINGS = 2
_RIDGES_PER_DIMENSION, _MOST_RIDGES = 8, 1024
# A prediction passes each draw through the model, so a large one makes do with fewer.
_USUAL_DRAWS, _CELLS_OF_DRAWS, _FEWEST_DRAWS = 4096, 2_000_000, 256
# In nats. The flow's free energy may come out this much above the Gaussian's, at so many sigmas.
_TOLERATED_LOSS, _SIGMAS = 0.1, 4.0
_SIGMAS_OF_A_GAIN = 2.0
_DIVERGED = "the flow diverged, so this is its Gaussian start: lower learning_rate"


@dataclass(frozen=True)
class FlowVB(bp.Backend):
    """VB over normalising flows. It returns its Gaussian start unless the flow is clearly better.

    Parameters
    ----------
    iterations
        Adam's steps. Effort multiplies them.
    pairs
        Of opposite draws, behind each step.
    learning_rate
        That of the first step. It falls evenly to zero.
    ridges
        The most rows of a zero-one risk that get a layer of their own. By default 8·d, up to 1,024.
    couplings
        Affine coupling layers. By default two, or none where there are ridges.
    draws
        The points of the posterior. By default 4,096, and fewer from d = 489.
    """

    requires = (bp.Continuous,)
    family = "VB"

    iterations: int = setting(200)
    pairs: int = setting(16, least=2)
    learning_rate: float = setting(0.05)
    ridges: int | None = setting(None, least=0)
    couplings: int | None = setting(None, least=0)
    draws: int | None = setting(None)

    def guide(self, problem: bp.Problem) -> str | None:
        fits = (name for name in _GAUSSIAN_FITS if backend_named(name).refusal(problem) is None)
        return next(fits, None)

    def refusal(self, problem: bp.Problem) -> str | None:
        if (reason := super().refusal(problem)) is not None or self.guide(problem) is not None:
            return reason
        reasons = (f"{name} {backend_named(name).refusal(problem)}" for name in ("vb-full", "advi"))
        return f"has no Gaussian fit to start from: {'; '.join(reasons)}"

    def memory(self, problem: bp.Problem, effort: float) -> float:
        start = backend_named(str(self.guide(problem))).memory(problem, 1.0) or 0.0
        rows = 6 * max(self.draws or 0, _usual_draws(problem)) + 3 * self._ridges(problem)
        per_draw = problem.size + 20 * self._ridges(problem)
        per_draw += 10 * problem.dimension * (1 + (self.couplings or _USUAL_COUPLINGS))
        return start + 8.0 * (rows * problem.dimension + 2 * self.pairs * per_draw)

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> Posterior:
        start = bp.fit(problem, str(self.guide(problem)), seed=seed, init=init)
        if (to_beat := start.free_energy) is None:
            return start
        training, validation = extend.random_stream(seed, "flow").spawn(2)
        steps, draws = scaled(self.iterations, effort), self.draws or _usual_draws(problem)
        with extend.serial_blas():
            law = self._trained_law(problem, start.as_normal(), steps, training)
            count = scaled(_usual_draws(problem) / 2, min(effort, 1.0), _FEWEST_DRAWS)
            energies = _free_energies(law, count, validation)
            alarms, diagnostics = list(start.alarms), {"steps": float(steps), "is_flow": 0.0}
            if energies is None:
                alarms.append(_DIVERGED)
            else:
                diagnostics["validated_gain"] = gain = to_beat - float(energies.mean())
                if self._is_clear(gain, energies, draws):
                    error = float(energies.std()) / math.sqrt(draws)
                    diagnostics |= {"is_flow": 1.0, "free_energy_se": error}
                    return FreshDraws(law, draws, seed, alarms=alarms, diagnostics=diagnostics)
            if start.kl_status != "exact":
                return FreshDraws(start, draws, seed, alarms=alarms, diagnostics=diagnostics)
        normal = start.as_normal()
        return bp.Gaussian.from_normal(problem, normal, alarms=alarms, diagnostics=diagnostics)

    def _is_clear(self, gain: float, energies: np.ndarray, draws: int) -> bool:
        """The gain must outlast the luck of the final draws too, unless `draws` was set."""
        variance = float(energies.var()) / len(energies)
        of_final_draws = 0.0 if self.draws else float(energies.var()) / draws
        is_safe = gain + _TOLERATED_LOSS > _SIGMAS * math.sqrt(variance + of_final_draws)
        return is_safe and gain > _SIGMAS_OF_A_GAIN * math.sqrt(variance)

    def _ridges(self, problem: bp.Problem) -> int:
        usual = min(_RIDGES_PER_DIMENSION * problem.dimension, _MOST_RIDGES)
        return min(usual if self.ridges is None else self.ridges, problem.size)

    def _trained_law(
        self, problem: bp.Problem, fit: Normal, steps: int, rng: np.random.Generator
    ) -> "FlowLaw":
        # Listing the backends loads this file, and should not wait for flowjax.
        from .flow_law import FlowLaw
        from .flow_layers import untrained
        from .flow_training import nearest_edges, trained

        chart = chart_around(fit, problem)
        edges = nearest_edges(problem, chart, self._ridges(problem))
        usual = _USUAL_COUPLINGS if edges is None else 0
        couplings = usual if self.couplings is None else self.couplings
        flow = untrained(chart.dimension, couplings, edges, rng)
        rates = self.learning_rate * (1 - np.arange(steps) / steps)
        return FlowLaw(problem, chart, trained(flow, problem, chart, rates, self.pairs, rng))


def _usual_draws(problem: bp.Problem) -> int:
    return min(max(_CELLS_OF_DRAWS // problem.dimension, _FEWEST_DRAWS), _USUAL_DRAWS)


def _free_energies(law: "FlowLaw", count: int, rng: np.random.Generator) -> np.ndarray | None:
    """λ·risk + log q/π at each of so many draws. None if any is not finite."""
    with np.errstate(all="ignore"):
        try:
            theta, log_density = law.draws_with_density(count, rng)
        except extend.Diverged:
            return None
        parts = extend.blocks(count, law.problem.size)
        log_posterior = np.concatenate([law.problem.log_posterior(theta[part]) for part in parts])
        energies = log_density - log_posterior
        return energies if np.isfinite(energies.var()) else None
