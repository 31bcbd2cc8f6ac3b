"""The SMC path of a network: Langevin dynamics with no accept step, and exact weights.

Geffner and Domke (2021), MCMC variational inference via uncorrected Hamiltonian annealing, NeurIPS.
A step renews a little of the momentum, which leaves its normal law invariant, and then makes one
leapfrog step. That is a bijection which keeps volume, whatever the force. So the change of energy
that it causes can go into the weight, and Ẑ stays unbiased. A step with a very large change is
refused, and the momentum reversed, which is such a bijection too.

The energies are those of a rough risk. They cancel from step to step, and at β = 1 the weights
trade the last one for the exact risk.

On the host the steps are NumPy's. Otherwise a stage is one compiled loop, and all but each
particle's potential and weight stays on the devices.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.random import Generator

import bench_pacvb as bp
from bench_pacvb.extend import Array, FastOnHost, Layered, Normal, count_evaluations

from ..starts import jax_key
from ..tempering.annealing import RESAMPLE_BELOW, Path
from ..tempering.population import Population
from .network_start import Mass

# In nats. The pilot aims at changes of 1 or less, so a larger one means an unstable step.
_LARGEST_ERROR = 8.0


class Steps(NamedTuple):
    number: int
    size: float
    #: What each step keeps of the momentum.
    persistence: float


class _Point(NamedTuple):
    """With −log of the start's density, the path's potential, and the whitened slope of each."""

    theta: Array
    base: Array
    potential: Array
    base_slope: Array
    potential_slope: Array

    def energy(self, beta: Array, momentum: Array) -> Array:
        return self.base + beta * self.potential + (momentum**2).sum(axis=1, keepdims=True) / 2

    def slope(self, beta: Array) -> Array:
        return self.base_slope + beta * self.potential_slope


class _Target(NamedTuple):
    risk: Callable[[Array], tuple[Array, Array]]
    lam: float
    prior: bp.GaussianPrior
    #: Its `covariance_factor` is a vector.
    start: Normal
    mass: Mass

    def at(self, theta: Array) -> _Point:
        start, whitened = self.start, self.mass.inverse.whitened_rows
        z, (risk, gradient) = start.to_white(theta), self.risk(theta)
        base = -start.log_density_at_white(z)
        base_slope = whitened(start.from_white(z / start.covariance_factor**2) - start.mean)
        energy = self.lam * risk - self.prior.log_density(theta)
        slope = whitened(self.lam * gradient + (theta - self.prior.mean) / self.prior.variance)
        return _Point(
            theta, base[:, None], (energy - base)[:, None], base_slope, slope - base_slope
        )


class _Tally(NamedTuple):
    """Sums over a stage's steps, for each particle."""

    log_weight: Array
    squared_error: Array
    kept: Array


class _Moving(Population):
    def __init__(self, point: _Point, momentum: Array) -> None:
        super().__init__(point.theta, jax.device_get(point.potential)[:, 0])
        self.state = point, momentum


class LangevinPath(Path):
    """`Steps` are its kernels. It is made for `count` particles.

    If the problem is a turned one, `turn_back` gives the particles their own θ at β = 1.
    """

    def __init__(
        self,
        problem: bp.Problem,
        count: int,
        start: Normal,
        mass: Mass,
        turn_back: Callable[[Array], Array] | None = None,
    ) -> None:
        self._turn_back = turn_back
        self._problem, self._start, self._on_host = problem, start, problem.offers(FastOnHost)
        risk = problem.capability(Layered).rough_risk(count)
        self._target = _Target(risk, problem.lam, problem.prior, start, mass)
        if not self._on_host:
            self._target = jax.device_put(self._target)

    def start(self, count: int, rng: Generator) -> Population:
        return self.finish(self._start.sample(count, rng), rng)

    def finish(self, theta: np.ndarray, rng: Generator) -> Population:
        point = (_Target.at if self._on_host else _compiled_point)(self._target, theta)
        count_evaluations(gradient=len(theta))
        return _Moving(point, rng.standard_normal(theta.shape))

    def move(self, population: Population, beta: float, kernel: Any, rng: Generator) -> float:
        """No step is invariant without its weight, so this leaves the particles where they are."""
        return 1.0

    def tune(self, population: Population, beta: float, rng: Generator) -> Any:
        raise NotImplementedError("The pilot of this path tunes it by `advance`.")

    def anneal(
        self, population: Population, last: float, beta: float, kernel: Steps, rng: Generator
    ) -> float:
        if population.ess_share < RESAMPLE_BELOW:
            assert isinstance(population, _Moving)
            chosen = population.resample(rng)
            population.state = jax.tree.map(lambda each: each[chosen], population.state)
        tally = self.advance(population, last, beta, kernel, rng)
        if beta == 1:
            population.reweight(self._roughness(population))
        if beta == 1 and self._turn_back is not None:
            population.theta = self._turn_back(jax.device_get(population.theta))
        return float(tally.kept.mean()) / kernel.number

    def anneal_back(
        self, population: Population, last: float, beta: float, kernel: Steps, rng: Generator
    ) -> None:
        if last == 1:
            population.reweight(-self._roughness(population))
        self.advance(population, last, beta, kernel, rng)

    def advance(
        self, population: Population, last: float, beta: float, steps: Steps, rng: Generator
    ) -> _Tally:
        """Move and weigh the particles, while β goes evenly from the `last` to the next."""
        assert isinstance(population, _Moving)
        count = len(population.potentials)
        state = *population.state, _Tally(*np.zeros((3, count, 1)))
        if self._on_host:
            with np.errstate(over="ignore", invalid="ignore"):  # such a step is refused
                for index in range(steps.number):
                    noise = rng.standard_normal(population.theta.shape)
                    state = _step(self._target, state, noise, index, last, beta, steps)
        else:
            state = _compiled_stage(self._target, state, jax_key(rng), last, beta, steps)
        point, momentum, tally = state
        potentials, tally = jax.device_get((point.potential, tally))
        population.state = point, momentum
        population.place(point.theta, potentials[:, 0])
        population.reweight(tally.log_weight[:, 0])
        count_evaluations(gradient=count * steps.number)
        return tally

    def _roughness(self, population: Population) -> np.ndarray:
        """The rough potentials, less the exact ones."""
        theta = jax.device_get(population.theta)
        exact = self._start.log_density(theta) - self._problem.log_posterior(theta)
        return population.potentials - exact


_State = tuple[_Point, Array, _Tally]


def _step(
    target: _Target,
    state: _State,
    noise: Array,
    index: Array,
    first: Array,
    last: Array,
    steps: Steps,
) -> _State:
    """One of the steps from the `first` β to the `last`, at the middle of its own share of that."""
    (point, momentum, tally), xp = state, noise.__array_namespace__()
    rise = (last - first) / steps.number
    beta = first + (index + 0.5) * rise
    momentum = steps.persistence * momentum + (1 - steps.persistence**2) ** 0.5 * noise
    sizes = steps.size / xp.sqrt(beta + (1 - beta) * target.mass.at_start)
    halfway = momentum - sizes / 2 * point.slope(beta)
    moved = target.at(point.theta + target.mass.inverse.from_white(sizes * halfway))
    pushed = halfway - sizes / 2 * moved.slope(beta)
    error = moved.energy(beta, pushed) - point.energy(beta, momentum)
    is_kept = abs(error) < _LARGEST_ERROR
    after = _Point(*(xp.where(is_kept, new, old) for new, old in zip(moved, point, strict=True)))
    work = rise * (point.potential + after.potential) / 2 + xp.where(is_kept, error, 0)
    squared_error = xp.where(is_kept, error, _LARGEST_ERROR) ** 2
    tally = _Tally(
        tally.log_weight - work, tally.squared_error + squared_error, tally.kept + is_kept
    )
    return after, xp.where(is_kept, pushed, -momentum), tally


@jax.jit
def _compiled_stage(
    target: _Target, state: _State, key: Array, first: Array, last: Array, steps: Steps
) -> _State:
    def step(index: Array, state: _State) -> _State:
        noise = jax.random.normal(jax.random.fold_in(key, index), state[1].shape)
        return _step(target, state, noise, index, first, last, steps)

    return jax.lax.fori_loop(0, steps.number, step, state)


_compiled_point = jax.jit(_Target.at)
