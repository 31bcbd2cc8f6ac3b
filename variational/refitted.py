"""`vb-online`: Gaussian VB on all past examples, refitted after each one.

Alquier, Ridgway and Chopin (2016), JMLR 17.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

import bench_pacvb as bp
from bench_pacvb._support import checks
from bench_pacvb.core.settings import scaled
from bench_pacvb.distributions.normal import Normal
from bench_pacvb.online.game import Game, History
from bench_pacvb.online.regret import Snapshot

from .descent import Descent
from .families import FAMILIES


class _State(NamedTuple):
    game: Game
    history: History
    normal: Normal
    steps: int


@dataclass(frozen=True)
class RefittedVB(bp.OnlineBackend):
    """Gaussian VB on the whole past, refitted at each step from the last fit.

    `covariance` is "isotropic", "diagonal" or "full". A refit stops at `tolerance` nats, or after
    `iterations`.
    """

    covariance: str = "full"
    iterations: int = 200
    tolerance: float = 1e-3

    def __post_init__(self) -> None:
        checks.known_name("covariance", self.covariance, FAMILIES)
        checks.whole_number("iterations", self.iterations)
        checks.positive_number("tolerance", self.tolerance)

    def init(self, game: Game, *, seed: int, effort: float) -> _State:
        return _State(game, History(game), game.prior, scaled(self.iterations, effort))

    def predict(self, state: _State, x: np.ndarray) -> float:
        return state.game.mean_prediction(state.normal, x)

    def update(self, state: _State, x: np.ndarray, y: float) -> _State:
        state.history.add(x, y)
        past = state.game.past(*state.history.examples())
        descent = Descent(FAMILIES[self.covariance], past, state.normal, seed=0)
        descent.run(past.lam, state.steps, self.tolerance)
        return state._replace(normal=descent.fitted)

    def snapshot(self, state: _State) -> Snapshot:
        return partial(bp.Gaussian.from_normal, normal=state.normal)
