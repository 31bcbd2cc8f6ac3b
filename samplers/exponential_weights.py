"""`ewa`: the exponentially weighted average forecaster.

Exact over experts. Over linear predictors it is the resample-move sampler of Chopin (2002), A
sequential particle filter method for static models, Biometrika 89.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import Game, Normal, Weights, count_evaluations, scaled, setting

from .tempering.population import Population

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
        count_evaluations(risk=1, examples=1)
        self._log_weights = self._log_weights - game.learning_rate * game.loss(game.clipped(x), y)

    def snapshot(self) -> partial[Weights]:
        return partial(Weights, log_weights=self._log_weights)


class _Particles:
    """A particle's potential is the learning rate times its cumulative loss."""

    def __init__(self, game: Game, count: int, moves: int, rng: np.random.Generator) -> None:
        self._game, self._moves, self._rng, self._history = game, moves, rng, game.history()
        self._population = Population(game.prior.sample(count, rng), np.zeros(count))

    def predict(self, x: np.ndarray) -> float:
        population = self._population
        return float(np.exp(population.log_weights) @ self._game.clipped(population.theta @ x))

    def update(self, x: np.ndarray, y: float) -> None:
        game, population = self._game, self._population
        self._history.add(x, y)
        increments = game.learning_rate * game.loss(game.clipped(population.theta @ x), y)
        count_evaluations(risk=len(increments), examples=1)
        population.potentials = population.potentials + increments
        population.reweight(-increments)
        if population.ess_share < _RESAMPLE_BELOW:
            self._rejuvenate()

    def _potentials(self, theta: np.ndarray) -> np.ndarray:
        game, (inputs, labels) = self._game, self._history.examples()
        total = np.zeros(len(theta))
        for part in extend.blocks(len(labels), 8 * len(theta)):
            total += game.loss(game.clipped(theta @ inputs[part].T), labels[part]).sum(axis=1)
        count_evaluations(risk=len(theta), examples=len(labels))
        return game.learning_rate * total

    def _rejuvenate(self) -> None:
        """Crank-Nicolson moves around the particles' normal, from fresh draws to short steps."""
        population, prior, rng = self._population, self._game.prior, self._rng
        normal = Normal.from_draws(population.theta, np.exp(population.log_weights))
        population.resample(rng)
        for angle in np.geomspace(np.pi / 2, 0.3, self._moves):
            theta, white = population.theta, normal.to_white(population.theta)
            new_white = np.cos(angle) * white + np.sin(angle) * rng.standard_normal(white.shape)
            proposed = normal.from_white(new_white)
            potentials = self._potentials(proposed)
            gain = population.potentials - potentials + (new_white**2 - white**2).sum(axis=1) / 2
            gain += prior.log_density(proposed) - prior.log_density(theta)
            accepted = -rng.standard_exponential(len(theta)) < gain
            population.theta = np.where(accepted[:, None], proposed, theta)
            population.potentials = np.where(accepted, potentials, population.potentials)

    def snapshot(self) -> partial[bp.Particles]:
        now = self._population
        return partial(bp.Particles, theta=now.theta, log_weights=now.log_weights, log_z=now.log_z)


State = _Experts | _Particles


@dataclass(frozen=True)
class ExponentialWeights(bp.OnlineBackend):
    """Exponential weights: exact over experts, and by SMC over linear predictors.

    Parameters
    ----------
    particles
        Effort multiplies them.
    moves
        The Metropolis steps on all past examples that follow each resampling.
    """

    takes_experts = True

    particles: int = setting(2000)
    moves: int = setting(4)

    def init(self, game: Game, *, seed: int, effort: float) -> State:
        if game.has_experts:
            return _Experts(game)
        count = scaled(self.particles, effort, least=_FEWEST_PARTICLES)
        return _Particles(game, count, self.moves, extend.random_stream(seed, "ewa"))

    def predict(self, state: State, x: np.ndarray) -> float:
        return state.predict(x)

    def update(self, state: State, x: np.ndarray, y: float) -> State:
        state.update(x, y)
        return state

    def snapshot(self, state: State) -> partial[Weights] | partial[bp.Particles]:
        return state.snapshot()
