"""The contract of an online backend, and the loop that reveals each label to it."""

import math
import time
from abc import abstractmethod
from typing import Any, ClassVar, final

import numpy as np

from .._support.numerics import serial_blas
from .._support.progress import tracked, untracked
from ..core.backend import Backend
from ..core.errors import Diverged
from ..core.problem import Problem
from .game import Game, Sequential
from .regret import Snapshot
from .run import OnlineRun


class OnlineBackend(Backend):
    """A forecaster. It never holds the problem, so no forecast can depend on a later label.

    A subclass is a frozen dataclass of its settings, with `init`, `predict` and `update`.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> @bp.register_backend("last-label")
    ... @dataclass(frozen=True)
    ... class LastLabel(bp.OnlineBackend):
    ...     def init(self, game, *, seed, effort):
    ...         return game.centre
    ...
    ...     def predict(self, state, x):
    ...         return state
    ...
    ...     def update(self, state, x, y):
    ...         return y
    >>> stream = bp.problem("online", np.ones((3, 1)), [0.2, 0.4, 0.6], label_range=(0, 1))
    >>> bp.fit(stream, "last-label").forecasts
    array([0.5, 0.2, 0.4])
    """

    requires: ClassVar[tuple[Any, ...]] = (Sequential,)
    family = "Online"
    #: False if it works on linear predictors only.
    takes_experts: ClassVar[bool] = False

    @abstractmethod
    def init(self, game: Game, *, seed: int, effort: float) -> Any:
        """The state before the first example."""

    @abstractmethod
    def predict(self, state: Any, x: np.ndarray) -> float:
        """The forecast, which is clipped to the label range."""

    @abstractmethod
    def update(self, state: Any, x: np.ndarray, y: float) -> Any:
        """The next state. It may be the same object, changed."""

    def snapshot(self, state: Any) -> Snapshot | None:
        """A function from the problem on the examples so far to the posterior that is now held.

        It is called later, off the clock. Without it there is no Δ_t and no bound on the regret,
        and the run cannot be saved.
        """
        return None

    def refusal(self, problem: Problem) -> str | None:
        if (reason := super().refusal(problem)) is None and not self.takes_experts:
            has_experts = problem.capability(Sequential).game().has_experts
            return "needs linear predictors, not experts" if has_experts else None
        return reason

    @final
    def fit(self, problem: Problem, *, seed: int, effort: float) -> OnlineRun:
        stream = problem.capability(Sequential)
        game, (inputs, labels) = stream.game(), stream.examples()
        forecasts, seconds = np.empty(game.horizon), np.empty(game.horizon)
        snapshots, checkpoints = {}, {*stream.checkpoints.tolist(), game.horizon}
        with serial_blas():
            state = self.init(game, seed=seed, effort=effort)
            for step in tracked(range(game.horizon), "steps"):
                x, y = inputs[step].copy(), float(labels[step])  # a view would reach later rows
                with untracked():
                    started = time.perf_counter()
                    forecasts[step] = self.predict(state, x)
                    state = self.update(state, x, y)
                    seconds[step] = time.perf_counter() - started
                if not math.isfinite(forecasts[step]):
                    raise Diverged(f"The forecast at step {step + 1} is {forecasts[step]}.")
                if step + 1 in checkpoints and (snapshot := self.snapshot(state)) is not None:
                    snapshots[step + 1] = snapshot
        forecasts = forecasts.clip(*game.label_range)
        return OnlineRun(problem, forecasts, seconds, snapshots, state, self.predict)
