"""Exact Gibbs posteriors of small problems."""

from typing import Any

import numpy as np
from scipy.special import logsumexp

from .._support.numerics import blocks
from ..core.errors import Unsupported
from ..posteriors.exact import Exact, Solution
from ..posteriors.quadrature import integrate
from ..priors.gaussian import GaussianPrior

# Arcs are cut at least this finely, so that their midpoints also average other rows' losses well.
_FEWEST_ARCS = 2**14
_SLIVER = 1e-12


def on_arcs(problem: Any, rows: np.ndarray) -> Exact:
    """A zero-one risk in the plane, under a centred prior, changes only where θ ⊥ one of `rows`."""
    angles = np.arctan2(rows[:, 1], rows[:, 0])
    even = np.linspace(0, 2 * np.pi, _FEWEST_ARCS, endpoint=False)
    cuts = np.unique(np.concatenate([angles + np.pi / 2, angles - np.pi / 2, even]) % (2 * np.pi))
    widths = np.diff(cuts, append=cuts[0] + 2 * np.pi)
    # Parallel rows leave slivers between cuts that differ by rounding alone.
    _refuse_real_slivers(rows, angles)
    cuts, widths = cuts[widths > _SLIVER], widths[widths > _SLIVER]
    deviation = np.sqrt(problem.prior.variance)
    nodes = deviation * np.sqrt(np.pi / 2) * _directions(cuts + widths / 2)  # at the mean radius
    risks = problem.risk(nodes)
    log_terms = np.log(widths / (2 * np.pi)) - problem.lam * risks
    log_z = float(logsumexp(log_terms))
    weights = np.exp(log_terms - log_z)

    def draw(count: int, rng: np.random.Generator) -> np.ndarray:
        arc = rng.choice(len(cuts), size=count, p=weights)
        directions = _directions(cuts[arc] + widths[arc] * rng.random(count))
        return rng.rayleigh(deviation, size=(count, 1)) * directions

    certified = float(weights @ problem.certified_risk(nodes))
    solution = Solution(log_z, float(weights @ risks), draw, (nodes, weights), certified)
    return Exact(problem, solution)


def _refuse_real_slivers(rows: np.ndarray, angles: np.ndarray) -> None:
    """Rows that differ by too small an angle to resolve may have all the mass between them."""
    order = np.argsort(angles % np.pi)
    order = order[rows[order].any(axis=1)]
    gaps = np.diff(angles[order] % np.pi, append=angles[order[:1]] % np.pi + np.pi)
    products = rows[order] * np.roll(rows[order], -1, axis=0)[:, ::-1]
    is_parallel = np.abs(products[:, 0] - products[:, 1]) <= 1e-12 * np.abs(products).sum(axis=1)
    if ((gaps < 10 * _SLIVER) & ~is_parallel).any():
        raise Unsupported("Some rows are too nearly parallel to resolve. Centre the features.")


def _directions(angles: np.ndarray) -> np.ndarray:
    return np.column_stack([np.cos(angles), np.sin(angles)])


def by_quadrature(problem: Any) -> Exact:
    """A continuous risk in one or two dimensions."""
    prior = problem.prior
    grid = integrate(lambda t: prior.log_density(t) - problem.lam * problem.risk(t), prior)
    risk = float(grid.weights @ problem.risk(grid.nodes))
    return Exact(problem, Solution(grid.log_integral, risk, grid.draw, (grid.nodes, grid.weights)))


def of_two_columns(problem: Any) -> Exact:
    """Rank 1, two columns and a fixed γ: U is normal given V, and V is on a grid."""
    entries, variance = problem.entries, float(problem.prior.fixed_variance[0])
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
        terms = (mean**2 + 1 / precision) * (columns**2 @ counts.T) - 2 * mean * (
            columns @ totals.T
        )
        return (terms.sum(axis=1) + squares) / problem.size

    def in_blocks(function: Any, columns: np.ndarray) -> np.ndarray:
        return np.concatenate(
            [function(columns[part]) for part in blocks(len(columns), len(counts))]
        )

    grid = integrate(lambda columns: in_blocks(log_marginal, columns), column_prior)

    def draw(count: int, rng: np.random.Generator) -> np.ndarray:
        columns = grid.draw(count, rng)
        mean, precision = rows_given(columns)
        return np.hstack([mean + rng.standard_normal(mean.shape) / np.sqrt(precision), columns])

    risk = float(grid.weights @ in_blocks(mean_risk, grid.nodes))
    return Exact(problem, Solution(grid.log_integral, risk, draw))
