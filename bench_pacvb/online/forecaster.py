"""What is saved of an online run: its last posterior, which gives the next forecast."""

from typing import Any, Self

import numpy as np

from ..posteriors.base import Posterior
from ..saving.kinds import restored, saved_form


class Forecaster(Posterior):
    """For a stream. `last` is a posterior of the ordinary problem on the stream's examples."""

    problem: Any

    def __init__(self, problem: Any, last: Posterior) -> None:
        super().__init__(problem)
        self._last, self.mean = last, last.mean

    def random_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self._last.random_draws(count, rng)

    def decision_function(self, X: Any) -> np.ndarray:
        return self._last.decision_function(self.problem.labelling.arranged(X))

    def predict(self, X: Any) -> np.ndarray:
        rows, game = self.problem.labelling.arranged(X), self.problem.game()
        return self._last.mean_clipped_score(rows, *game.label_range)

    def to_saved(self) -> dict[str, Any]:
        return {"last": saved_form(self._last)}

    @classmethod
    def from_saved(cls, problem: Any, **saved: Any) -> Self:
        return cls(problem, restored(problem.game().past(*problem.examples()), saved["last"]))
