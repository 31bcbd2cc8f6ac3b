"""Exact Gibbs posteriors in one or two dimensions."""

import numpy as np
from scipy.special import logsumexp

from ..core.errors import Unsupported
from ..core.problem import Problem
from ..posteriors.exact import Exact, Solution
from ..posteriors.quadrature import integrate

# Arcs are cut at least this finely, so that their midpoints also average other rows' losses well.
_FEWEST_ARCS = 2**14
_SLIVER = 1e-12


def on_arcs(problem: Problem, rows: np.ndarray) -> Exact:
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


def by_quadrature(problem: Problem) -> Exact:
    """A continuous risk in one or two dimensions."""
    prior = problem.prior
    grid = integrate(lambda t: prior.log_density(t) - problem.lam * problem.risk(t), prior)
    risk = float(grid.weights @ problem.risk(grid.nodes))
    return Exact(problem, Solution(grid.log_integral, risk, grid.draw, (grid.nodes, grid.weights)))
