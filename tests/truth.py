"""Independent answers, written the slow and obvious way. Nothing here imports the package."""

import math
from fractions import Fraction
from itertools import pairwise

import jax
import numpy as np
from scipy import stats
from scipy.special import logsumexp


def looped_risk(kind, loss, X, y, theta):
    scores = [float(np.dot(theta, x)) for x in X]
    if kind == "classification":
        if loss == "hinge":
            return np.mean([max(0, 1 - label * s) for s, label in zip(scores, y, strict=True)])
        return np.mean([(s >= 0) != (label > 0) for s, label in zip(scores, y, strict=True)])
    scores = np.array(scores)
    gaps = [up - down for up in scores[y > 0] for down in scores[y < 0]]
    if loss == "hinge":
        return np.mean([max(0, 1 - gap) for gap in gaps])
    return np.mean([1.0 if gap < 0 else 0.5 if gap == 0 else 0.0 for gap in gaps])


def arcs(X, y, lam):
    """Zero-one classification in the plane: each arc's risk, and log of its share of Z."""
    angles = np.arctan2(X[:, 1], X[:, 0])
    cuts = np.sort(np.concatenate([angles + np.pi / 2, angles - np.pi / 2]) % (2 * np.pi))
    widths = np.diff(cuts, append=cuts[0] + 2 * np.pi)
    middles = cuts + widths / 2
    directions = np.column_stack([np.cos(middles), np.sin(middles)])
    risks = ((directions @ X.T >= 0) != (y > 0)).mean(axis=1)
    return risks, np.log(widths / (2 * np.pi)) - lam * risks


def _log(number):
    return math.log(number.numerator) - math.log(number.denominator)


def rational_arcs_log_z(X, y, lam):
    """As `arcs`, in exact arithmetic, so at any scale. θ is ±(1, t), and t has a Cauchy law."""
    rows = [(Fraction(a), Fraction(b)) for a, b in X]
    cuts = sorted({-a / b for a, b in rows if b} | {Fraction(0), Fraction(1), Fraction(-1)})
    # The last and the first arc end at the directions (0, ±1).
    ends = [(0, -1), *((1, t) for t in cuts), (0, 1)]
    terms = []
    for (a, b), (c, d) in pairwise(ends):
        tangent = Fraction(a * d - b * c) / (a * c + b * d)
        log_width = _log(tangent) if tangent < 1e-9 else math.log(math.atan(tangent))
        scores = np.array([u * (a + c) + v * (b + d) for u, v in rows])
        for positive in (scores >= 0, scores <= 0):
            terms.append(log_width - lam * np.mean(positive != (y > 0)))
    return logsumexp(terms) - math.log(2 * math.pi)


def rational_regression_log_z(X, y, lam):
    """Two columns under a standard normal prior, in exact arithmetic."""
    X, y = (np.vectorize(Fraction, otypes=[object])(each) for each in (X, y))
    weight = 2 * Fraction(lam) / len(y)
    ((a, b), (_, d)), (u, v) = weight * X.T @ X + np.eye(2, dtype=int), weight * y @ X
    determinant = a * d - b * b
    misfit = weight * y @ y - (d * u * u - 2 * b * u * v + a * v * v) / determinant
    return -float(misfit) / 2 - _log(determinant) / 2


def two_column_log_z(rows, cols, values, lam, variance, points=601):
    """Rank 1 and two columns: given V, each row's entries are jointly normal. V is on a grid."""
    grid = np.linspace(-8, 8, points) * np.sqrt(variance)
    V = np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2)
    noise = len(values) / (2 * lam)
    log_f = stats.norm.logpdf(V, scale=np.sqrt(variance)).sum(axis=1)
    for row in np.unique(rows):
        v, seen = V[:, cols[rows == row].astype(int)], values[rows == row]
        covariance = variance * v[:, :, None] * v[:, None, :] + noise * np.eye(len(seen))
        log_f -= np.linalg.slogdet(covariance / noise)[1] / 2
        log_f -= np.linalg.inv(covariance) @ seen @ seen / 2
    return logsumexp(log_f) + 2 * np.log(grid[1] - grid[0])


def matrix_scores(theta, shape, rank, offsets):
    vectors = theta.reshape(sum(shape), rank + offsets)
    U, V = vectors[: shape[0]], vectors[shape[0] :]
    return U[:, :rank] @ V[:, :rank].T + (U[:, -1:] + V[:, -1] if offsets else 0)


def assert_mean(samples, expected, sigmas=4):
    """Independent samples have that mean, within their own Monte Carlo error."""
    samples = np.asarray(samples, dtype=float)
    error = samples.std(axis=0, ddof=1) / np.sqrt(len(samples))
    miss = np.abs(samples.mean(axis=0) - expected)
    assert np.all(miss <= sigmas * error + 1e-12), f"off by {miss}, standard error {error}"


_call = jax.jit(lambda method, problem, theta: method(problem, theta), static_argnums=0)


def traced(risk, theta):
    """A problem's bound method as a compiled sampler runs it, and not by its path for the host."""
    with jax.enable_x64(True):
        return np.asarray(_call(risk.__func__, risk.__self__, theta))
