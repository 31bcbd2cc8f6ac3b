"""`ewa`: the exponentially weighted average forecaster.

Exact over experts. Over linear predictors it is the resample-move sampler of Chopin (2002), A
sequential particle filter method for static models, Biometrika 89.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

import bench_pacvb as bp
from bench_pacvb._support import checks
from bench_pacvb._support.numerics import blocks, random_stream
from bench_pacvb.core.settings import scaled
from bench_pacvb.distributions.normal import Normal
from bench_pacvb.online.game import Game, History
from bench_pacvb.online.regret import Snapshot
from bench_pacvb.posteriors.weights import Weights

from .annealing import Population

_RESAMPLE_BELOW = 0.7
_FEWEST_PARTICLES = 16


class _Experts:
    def __init__(self, game: Game) -> None:
        self._game, self._log_weights = game, game.prior.log_weights

    def predict(self, x: np.ndarray) -> float:
        weights = np.exp(self._log_weights - self._log_weights.max())
        return float(weights @ self._game.clipped(x) / weights.sum())

    def update(self, x: np.ndarray, y: float) -> None:
        game = self._game
        self._log_weights = self._log_weights - game.learning_rate * game.loss(game.clipped(x), y)

    def snapshot(self) -> Snapshot:
        return partial(Weights, log_weights=self._log_weights)


class _Particles:
    """A particle's potential is the learning rate times its cumulative loss."""

    def __init__(self, game: Game, count: int, moves: int, rng: np.random.Generator) -> None:
        self._game, self._moves, self._rng, self._history = game, moves, rng, History(game)
        uniform = np.full(count, -np.log(count))
        self._population = Population(game.prior.sample(count, rng), np.zeros(count), uniform)

    def predict(self, x: np.ndarray) -> float:
        population = self._population
        return float(np.exp(population.log_weights) @ self._game.clipped(population.theta @ x))

    def update(self, x: np.ndarray, y: float) -> None:
        game, population = self._game, self._population
        self._history.add(x, y)
        increments = game.learning_rate * game.loss(game.clipped(population.theta @ x), y)
        population.potentials = population.potentials + increments
        population.reweight_by(-increments)
        if population.ess_share < _RESAMPLE_BELOW:
            self._rejuvenate()

    def _potentials(self, theta: np.ndarray) -> np.ndarray:
        game, (inputs, labels) = self._game, self._history.examples()
        total = np.zeros(len(theta))
        for part in blocks(len(labels), 8 * len(theta)):
            total += game.loss(game.clipped(theta @ inputs[part].T), labels[part]).sum(axis=1)
        return game.learning_rate * total

    def _rejuvenate(self) -> None:
        """Crank-Nicolson moves around the particles' normal, from fresh draws to short steps."""
        population, prior, rng = self._population, self._game.prior, self._rng
        frame = Normal.from_draws(population.theta, np.exp(population.log_weights))
        population.resample(rng)
        for angle in np.geomspace(np.pi / 2, 0.3, self._moves):
            theta, white = population.theta, frame.to_white(population.theta)
            new_white = np.cos(angle) * white + np.sin(angle) * rng.standard_normal(white.shape)
            proposed = frame.from_white(new_white)
            potentials = self._potentials(proposed)
            gain = population.potentials - potentials + (new_white**2 - white**2).sum(axis=1) / 2
            gain += prior.log_density(proposed) - prior.log_density(theta)
            accepted = -rng.standard_exponential(len(theta)) < gain
            population.theta = np.where(accepted[:, None], proposed, theta)
            population.potentials = np.where(accepted, potentials, population.potentials)

    def snapshot(self) -> Snapshot:
        now = self._population
        return partial(bp.Particles, theta=now.theta, log_weights=now.log_weights, log_z=now.log_z)


State = _Experts | _Particles


@dataclass(frozen=True)
class ExponentialWeights(bp.OnlineBackend):
    """Exponential weights: exact over experts, and by SMC over linear predictors.

    When their ESS falls, the `particles` are resampled and make `moves` steps on all past examples.
    """

    takes_experts = True

    particles: int = 2000
    moves: int = 4

    def __post_init__(self) -> None:
        checks.whole_number("particles", self.particles)
        checks.whole_number("moves", self.moves)

    def init(self, game: Game, *, seed: int, effort: float) -> State:
        if game.has_experts:
            return _Experts(game)
        count = scaled(self.particles, effort, least=_FEWEST_PARTICLES)
        return _Particles(game, count, self.moves, random_stream(seed, "ewa"))

    def predict(self, state: State, x: np.ndarray) -> float:
        return state.predict(x)

    def update(self, state: State, x: np.ndarray, y: float) -> State:
        state.update(x, y)
        return state

    def snapshot(self, state: State) -> Snapshot:
        return state.snapshot()
