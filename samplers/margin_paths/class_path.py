"""The path from the prior to the posterior of a linear model's errors among many classes."""

import numpy as np
from numpy.random import Generator

import bench_pacvb as bp
from bench_pacvb.extend import ClassErrors, count_evaluations, item_streams, spread

from ..tempering.population import Population
from ..tempering.rising import Betas, RisingPath
from .class_sweeps import FRESH_STEP, Classes, sweep
from .margin_sweeps import ROW_GROUP

# Low, since a rough risk rejects even short moves, so long ones pay.
_TARGET_ACCEPTANCE = 0.25
_SWEEPS = 4
# Rows times coordinates. Beyond, no affordable ladder gets here from the prior.
_MOST_WORK = 5_000_000


def suits_class_path(problem: bp.Problem) -> bool:
    return problem.offers(ClassErrors) and problem.size * problem.dimension <= _MOST_WORK


class ClassPath(RisingPath):
    """A kernel is a step size for each class and each principal axis of the rows."""

    def __init__(self, problem: bp.Problem) -> None:
        self._prior: bp.GaussianPrior = problem.prior
        rows, targets, shares = problem.capability(ClassErrors).class_table()
        kinds = problem.dimension // rows.shape[1]
        by_row = np.ones(len(rows)) if shares is None else len(rows) * shares
        # The loss ignores a row's length. A row of zeros goes to the first class.
        sizes = np.abs(rows).max(axis=1)
        kept = np.flatnonzero(sizes)[np.argsort(targets[sizes > 0], kind="stable")]
        rows, padding = rows[kept] / sizes[kept, None], (0, ROW_GROUP - len(kept) % ROW_GROUP)
        self._axes = np.linalg.svd(np.linalg.qr(rows, mode="r"))[2].T
        columns = np.ascontiguousarray(np.pad(rows @ self._axes, (padding, (0, 0))).T)
        self._weights = None if shares is None else np.pad(by_row[kept], padding)
        self._shape = kinds, rows.shape[1]
        self._classes = Classes(
            columns,
            columns.astype(np.float32),
            self._along_axes(self._prior.mean)[0],
            np.searchsorted(targets[kept], np.arange(kinds + 1)),
            problem.lam / len(by_row),
            problem.lam * float(np.mean(by_row * (sizes == 0) * (targets > 0))),
        )
        self._steps = np.full(self._shape, FRESH_STEP)
        self.nanoseconds = _SWEEPS * self._steps.size * (40 + 0.15 * columns.shape[1])

    def _along_axes(self, theta: np.ndarray) -> np.ndarray:
        turned = theta.reshape(-1, self._shape[1]) @ self._axes
        return turned.reshape(-1, *self._shape) / self._prior.variance**0.5

    def start(self, count: int, rng: Generator) -> Population:
        return self.finish(self._prior.sample(count, rng), rng)

    def finish(self, theta: np.ndarray, rng: Generator) -> Population:
        population = Population(theta, np.zeros(len(theta)))
        self._swept(population, self._steps, 0, (0.0, 0.0), rng)
        return population

    def swept(
        self, population: Population, kernel: np.ndarray, betas: Betas, rng: Generator
    ) -> tuple[np.ndarray, float]:
        log_factors, rates = self._swept(population, kernel, _SWEEPS, betas, rng)
        return log_factors, float(rates.mean())

    def tune(self, population: Population, beta: float, rng: Generator) -> np.ndarray:
        _, rates = self._swept(population, self._steps, 2, (beta, beta), rng)
        self._steps = np.minimum(self._steps * np.exp(2 * (rates - _TARGET_ACCEPTANCE)), FRESH_STEP)
        return self._steps

    def _swept(
        self, population: Population, steps: np.ndarray, sweeps: int, betas: Betas, rng: Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Gives the log factors on the weights, and each step's acceptance."""
        count = len(population.theta)
        theta, streams = np.empty(population.theta.shape), item_streams(rng, count)

        def work(part: slice) -> tuple[np.ndarray, ...]:
            w = self._along_axes(population.theta[part])
            results = sweep(self._classes, self._weights, w, steps, sweeps, betas, streams[part])
            turned = w.reshape(-1, self._shape[1]) @ self._axes.T
            theta[part] = self._prior.variance**0.5 * turned.reshape(len(w), -1)
            return results

        parts = spread(work, count, self.nanoseconds * sweeps / _SWEEPS)
        potentials, log_factors, accepted = zip(*parts, strict=True)
        count_evaluations(risk=count * (1 + sweeps))
        population.place(theta, np.concatenate(potentials))
        return np.concatenate(log_factors), np.sum(accepted, axis=0) / (count * max(sweeps, 1))
