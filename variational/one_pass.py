"""`sva` and `svb`: diagonal Gaussians that see each example once.

Chérief-Abdellatif, Alquier and Khan (2019), A generalization bound for online variational
inference. Their guarantees need a convex loss, so the gradients are those of the unclipped one.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

import bench_pacvb as bp
from bench_pacvb.extend import Diverged, Game, Normal, count_evaluations, setting

# In widths of the label range.
_FARTHEST_SCORE = 1e12


class _State(NamedTuple):
    game: Game
    step: float
    normal: Normal
    #: The sum of the past gradients in the deviations.
    by_deviations: np.ndarray


def _shrinkage(x: np.ndarray) -> np.ndarray:
    """√(1 + x²) − x for x ≥ 0, without the cancellation."""
    return 1 / (np.hypot(1, x) + x)


@dataclass(frozen=True)
class OnePass(bp.OnlineBackend):
    """What the two share.

    Parameters
    ----------
    step
        By default the stream's learning rate.
    """

    step: float | None = setting(None)

    def init(self, game: Game, *, seed: int, effort: float) -> _State:
        step = self.step or game.learning_rate
        return _State(game, step, game.prior, np.zeros(game.prior.dimension))

    def predict(self, state: _State, x: np.ndarray) -> float:
        return state.game.mean_prediction(state.normal, x)

    def update(self, state: _State, x: np.ndarray, y: float) -> _State:
        game, normal = state.game, state.normal
        error, row = (game.centre + normal.mean @ x - y) / game.width, x / game.width
        if not abs(error) < _FARTHEST_SCORE:
            raise Diverged(f"The mean has diverged with a step of {state.step:g}. Lower the step.")
        count_evaluations(gradient=1, examples=1)
        by_deviation = 2 * normal.covariance_factor * row**2
        state = state._replace(by_deviations=state.by_deviations + by_deviation)
        return state._replace(normal=self._moved(state, 2 * error * row, by_deviation))

    @abstractmethod
    def _moved(self, state: _State, by_mean: np.ndarray, by_deviation: np.ndarray) -> Normal: ...

    def snapshot(self, state: _State) -> partial[bp.Gaussian]:
        return partial(bp.Gaussian.from_normal, normal=state.normal)


@dataclass(frozen=True)
class SVA(OnePass):
    """Sequential variational approximation: the best fit to all past losses, each linearised."""

    def _moved(self, state: _State, by_mean: np.ndarray, by_deviation: np.ndarray) -> Normal:
        step, unit = state.step, state.game.prior.covariance_factor
        mean = state.normal.mean - step * unit**2 * by_mean
        return Normal(mean, unit * _shrinkage(step * unit * state.by_deviations / 2))


@dataclass(frozen=True)
class SVB(OnePass):
    """Streaming VB: the last fit is the prior for the newest loss, linearised."""

    def _moved(self, state: _State, by_mean: np.ndarray, by_deviation: np.ndarray) -> Normal:
        step, deviation = state.step, state.normal.covariance_factor
        mean = state.normal.mean - step * deviation**2 * by_mean
        return Normal(mean, deviation * _shrinkage(step * deviation * by_deviation / 2))
