"""`vb-online`: Gaussian VB on all past examples, refitted after each one.

Alquier, Ridgway and Chopin (2016), JMLR 17.
"""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

import bench_pacvb as bp
from bench_pacvb.extend import Game, Normal, scaled, setting

from .descent import Descent
from .families import FAMILIES


class _State:
    def __init__(self, game: Game, steps: int) -> None:
        self.game, self.history, self.steps = game, game.history(), steps
        self.normal: Normal = game.prior


@dataclass(frozen=True)
class RefittedVB(bp.OnlineBackend):
    """Gaussian VB on the whole past, refitted at each step from the last fit.

    Parameters
    ----------
    covariance
        The Gaussian family.
    iterations
        The most L-BFGS steps of a refit. Effort multiplies them.
    tolerance
        In nats of free energy.
    """

    covariance: Literal["isotropic", "diagonal", "full"] = setting("full")
    iterations: int = setting(200)
    tolerance: float = setting(1e-3)

    def init(self, game: Game, *, seed: int, effort: float) -> _State:
        return _State(game, scaled(self.iterations, effort))

    def predict(self, state: _State, x: np.ndarray) -> float:
        return state.game.mean_prediction(state.normal, x)

    def update(self, state: _State, x: np.ndarray, y: float) -> _State:
        state.history.add(x, y)
        past = state.game.past(*state.history.examples())
        descent = Descent(FAMILIES[self.covariance], past, state.normal, seed=0)
        descent.run(past.lam, state.steps, self.tolerance)
        state.normal = descent.fitted
        return state

    def snapshot(self, state: _State) -> partial[bp.Gaussian]:
        return partial(bp.Gaussian.from_normal, normal=state.normal)
