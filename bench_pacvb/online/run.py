"""What an online backend leaves: its forecasts, their regret, and its last posterior."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from .._support import checks
from ..core.assessment import Assessment
from ..core.capabilities import Average
from ..core.problem import Problem
from ..posteriors.base import Posterior
from ..posteriors.divergence import Divergence, unknown
from ..posteriors.guards import fitted_array
from .forecaster import Forecaster
from .regret import LossBound, Snapshot, least_loss, loss_bound

_TIME_WINDOWS = 20
_COMPARED_FORECASTS = 32


class OnlineRun(Forecaster):
    """What `bp.fit` returns for a stream. Its `mean` and `sample` are the last posterior's.

    Attributes
    ----------
    forecasts, losses
        The forecast at each step, and its loss.
    risk
        The mean of those losses.
    """

    def __init__(
        self,
        problem: Problem,
        forecasts: np.ndarray,
        seconds: np.ndarray,
        snapshots: Mapping[int, Snapshot],
        state: Any,
        forecast: Callable[[Any, np.ndarray], float],
    ) -> None:
        super().__init__(problem, snapshots.get(problem.size))
        self.forecasts = fitted_array("forecasts", forecasts)
        self._seconds, self._snapshots, self._state = seconds, snapshots, state
        self._forecast = forecast

    @cached_property
    def losses(self) -> np.ndarray:
        return self._stream.game().loss(self.forecasts, self._stream.examples()[1])

    @cached_property
    def regret(self) -> float:
        """The cumulative loss, less that of the best fixed predictor."""
        return self._regret_at(self.problem.size)

    @property
    def regret_bound(self) -> float | None:
        """The bound on the regret. For VB it is an estimate, from the gaps at the checkpoints.

        None if the stream has no checkpoints, or the backend takes no snapshots.
        """
        if (bound := self._bound) is None:
            return None
        least = self.losses.sum() - self.regret
        return float(bound.without_deltas[-1] + bound.summed_deltas[-1] - least)

    def _regret_at(self, step: int) -> float:
        inputs, labels = self._stream.examples()
        least = least_loss(self._stream.game(), inputs[:step], labels[:step])
        return float(self.losses[:step].sum()) - least

    @cached_property
    def _bound(self) -> LossBound | None:
        steps = self._stream.checkpoints.tolist()
        is_measured = steps and all(step in self._snapshots for step in steps)
        return loss_bound(self._stream, self._snapshots) if is_measured else None

    def predict(self, X: Any) -> np.ndarray:
        """The forecast for each row, if it were the next."""
        rows = checks.with_columns("X", self.problem.labelling.arranged(X), self.problem.dimension)
        forecasts = [self._forecast(self._state, row.copy()) for row in rows]
        return np.clip(forecasts, *self._stream.game().label_range)

    def for_saving(self) -> tuple[Posterior, None]:
        """The state may hold examples and code, so the last posterior must stand for it."""
        rows = self._stream.examples()[0][:: math.ceil(self.problem.size / _COMPARED_FORECASTS)]
        if abs(super().predict(rows) - self.predict(rows)).max() > 1e-9 * self._stream.game().width:
            raise ValueError(
                "This run cannot be saved, as its forecasts are not the mean clipped predictions "
                "of the posterior that its backend's snapshot(state) gives."
            )
        return self, None

    def kl_from_prior(self) -> Divergence:
        return unknown("each step has a posterior of its own")

    def mean_risk(self, problem: Problem, *, certified: bool) -> Average:
        if problem is self.problem:
            return Average(float(self.losses.mean()))
        return self._last.mean_risk(problem, certified=certified)

    def assessment(self) -> Assessment:
        return self._regret_assessment() + self._cost_assessment()

    def _regret_assessment(self) -> Assessment:
        steps = self._stream.checkpoints
        metrics = {"cumulative_loss": float(self.losses.sum()), "regret": self.regret}
        if (bound := self._bound) is None or self.regret_bound is None:
            why = "the backend takes no snapshots" if len(steps) else "there are no checkpoints"
            return Assessment(metrics, notes=(f"no regret bound, {why}",))
        regrets = np.array([self._regret_at(step) for step in steps])
        plain = bound.without_deltas - (np.cumsum(self.losses)[steps - 1] - regrets)
        metrics |= {"regret_bound": self.regret_bound, "summed_delta": bound.summed_deltas[-1]}
        regret = {
            "step": steps,
            "regret": regrets,
            "bound without ΣΔ": plain,
            "bound": plain + bound.summed_deltas,
        }
        charts = {
            "Regret against the best fixed predictor, and its bound": regret,
            "Δ at each step: the VB gap over the learning rate": {"step": steps, "Δ": bound.deltas},
        }
        notes: tuple[str, ...] = ()
        if self.regret > self.regret_bound:
            notes = ("the regret exceeds its bound, so Δ needs more checkpoints",)
        elif abs(bound.deltas).max() > 1e-6 or not self._stream.game().has_experts:
            notes = (f"the regret bound is an estimate, from {len(steps)} checkpoints",)
        return Assessment(metrics, charts, notes)

    def _cost_assessment(self) -> Assessment:
        metrics = {"ms_per_step": 1e3 * float(self._seconds.mean())}
        with suppress(TypeError):  # a state may hold something that cannot be pickled
            metrics["state_bytes"] = len(cloudpickle.dumps(self._state))
        windows = np.array_split(self._seconds, min(_TIME_WINDOWS, len(self._seconds)))
        lines = {
            "step": np.cumsum([len(window) for window in windows]),
            "milliseconds": [1e3 * window.mean() for window in windows],
        }
        return Assessment(metrics, {"Time per step": lines})
