"""The last posterior of an online run, which gives the next forecast. It is all that is saved."""

from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ..core.problem import Problem
from ..posteriors.base import Posterior
from ..saving.kinds import restored, saved_form
from .game import Sequential
from .regret import Snapshot


class Forecaster(Posterior):
    def __init__(self, problem: Problem, snapshot: Snapshot | None) -> None:
        super().__init__(problem)
        self._stream, self._last_snapshot = problem.capability(Sequential), snapshot

    @cached_property
    def _last(self) -> Posterior:
        if self._last_snapshot is None:
            raise ValueError(
                "This online backend defines no snapshot(state), so it leaves no posterior to "
                "draw from or to save."
            )
        return self._last_snapshot(self._stream.game().past(*self._stream.examples()))

    @property
    def mean(self) -> np.ndarray:
        return self._last.mean

    def random_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self._last.random_draws(count, rng)

    def decision_function(self, X: Any) -> np.ndarray:
        return self._last.decision_function(self.problem.labelling.arranged(X))

    def predict(self, X: Any) -> np.ndarray:
        rows = self.problem.labelling.arranged(X)
        return self._last.mean_clipped_score(rows, *self._stream.game().label_range)

    def to_saved(self) -> dict[str, Any]:
        return {"last": saved_form(self._last)}

    @classmethod
    def from_saved(cls, problem: Problem, **saved: Any) -> Self:
        return cls(problem, partial(restored, form=saved["last"]))
