"""The exact posterior of a tiny matrix."""

from collections.abc import Callable

import numpy as np

from ..._support.numerics import blocks
from ...core.problem import Problem
from ...posteriors.exact import Exact, Solution
from ...posteriors.quadrature import integrate
from ...priors.gaussian import GaussianPrior
from .entries import Entries


class TwoColumns(Exact):
    def __init__(self, problem: Problem, solution: Solution, mean_product: np.ndarray) -> None:
        super().__init__(problem, solution)
        #: The mean of UVᵀ, without the noise of draws.
        self.mean_product = mean_product


def of_two_columns(problem: Problem, entries: Entries) -> TwoColumns:
    """Rank 1, two columns and a fixed γ: U is normal given V, and V is on a grid."""
    variance = float(problem.prior.fixed_variance[0])
    counts, totals = entries.dense_sums()
    weight = problem.lam / problem.size
    squares = float((entries.values**2).sum())
    column_prior = GaussianPrior(2, variance=variance)

    def rows_given(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        precision = 1 / variance + 2 * weight * columns**2 @ counts.T
        return 2 * weight * columns @ totals.T / precision, precision

    def log_marginal(columns: np.ndarray) -> np.ndarray:
        mean, precision = rows_given(columns)
        rows = (mean**2 * precision - np.log(precision * variance)).sum(axis=1) / 2
        return column_prior.log_density(columns) + rows - weight * squares

    def mean_risk(columns: np.ndarray) -> np.ndarray:
        mean, precision = rows_given(columns)
        square_terms = (mean**2 + 1 / precision) * (columns**2 @ counts.T)
        terms = square_terms - 2 * mean * (columns @ totals.T)
        return (terms.sum(axis=1) + squares) / problem.size

    def in_blocks(function: Callable[[np.ndarray], np.ndarray], columns: np.ndarray) -> np.ndarray:
        parts = blocks(len(columns), len(counts))
        return np.concatenate([function(columns[part]) for part in parts])

    grid = integrate(lambda columns: in_blocks(log_marginal, columns), column_prior)

    def draw(count: int, rng: np.random.Generator) -> np.ndarray:
        columns = grid.draw(count, rng)
        mean, precision = rows_given(columns)
        return np.hstack([mean + rng.standard_normal(mean.shape) / np.sqrt(precision), columns])

    risk = float(grid.weights @ in_blocks(mean_risk, grid.nodes))
    mean_product = np.zeros(counts.shape)
    for part in blocks(len(grid.nodes), len(counts)):
        columns = grid.nodes[part]
        mean_product += (rows_given(columns)[0].T * grid.weights[part]) @ columns
    return TwoColumns(problem, Solution(grid.log_integral, risk, draw), mean_product)
