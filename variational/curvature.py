"""The normal about a point whose precision is the posterior's Gauss-Newton curvature there.

Rows where the loss is concave, and coordinates where the log prior is convex, are left out, so that
the precision is positive. A full covariance for a model that is linear in θ takes them back if it
can, and its precision is then the Hessian itself.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dtpqrt

import bench_pacvb as bp
from bench_pacvb.extend import Array, Curved, Normal, count_evaluations

#: The normal, from how many times the prior's precision to add to the curvature.
NormalWith = Callable[[float], Normal]
# Of the prior's precision: the least that it gives to a coordinate.
_LEAST_PRIOR_BEND = 1e-3
_LAPACK_BLOCK = 32


def diagonal_curvature(problem: bp.Problem, theta: np.ndarray) -> NormalWith:
    precisions, units = _prior_bends(problem, theta)[0], problem.prior.as_normal()
    for rows, weights in _terms(problem, theta):
        precisions += weights.clip(min=0) @ rows**2
    return lambda added: Normal(theta, (precisions + added / units.variances) ** -0.5)


def full_curvature(problem: bp.Problem, theta: np.ndarray) -> NormalWith:
    """By QR, which never squares the condition. In reversed coordinates R⁻¹ is a lower factor."""
    bends, left_out = _prior_bends(problem, theta)
    upper, concave = np.diag(np.sqrt(bends[::-1])), np.diag(left_out)
    for rows, weights in _terms(problem, theta):
        scaled = np.sqrt(np.abs(weights))[:, None] * rows
        upper = _with_rows(upper, scaled[weights > 0, ::-1])
        concave += scaled[weights < 0].T @ scaled[weights < 0]

    def normal_with(added: float) -> Normal:
        further = np.diag(np.sqrt(added / problem.prior.as_normal().variances[::-1]))
        factor = _lower_inverse(_with_rows(upper, further) if added else upper)
        if problem.is_linear_in_theta and concave.any():
            white = np.eye(len(theta)) - factor.T @ concave @ factor
            with suppress(np.linalg.LinAlgError):  # away from a mode, it need not be definite
                factor = factor @ _lower_inverse(np.linalg.cholesky(white[::-1, ::-1]).T)
        return Normal(theta, factor)

    return normal_with


def _terms(problem: bp.Problem, theta: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for rows, weights in problem.capability(Curved).gauss_newton_terms(theta):
        count_evaluations(gradient=len(rows), examples=1)
        yield rows, problem.lam * weights


def _with_rows(upper: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The R of both together."""
    return dtpqrt(0, min(_LAPACK_BLOCK, len(upper)), upper, rows)[0] if len(rows) else upper


def _lower_inverse(upper: np.ndarray) -> np.ndarray:
    positive = upper * np.sign(upper.diagonal())[:, None]
    return np.ascontiguousarray(solve_triangular(positive, np.eye(len(upper)))[::-1, ::-1])


def _prior_bends(problem: bp.Problem, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positive ones, and by how much they exceed the true ones."""
    true = np.asarray(_second_derivatives(problem, theta))
    bends = np.maximum(true, _LEAST_PRIOR_BEND / problem.prior.as_normal().variances)
    return bends, bends - true


@jax.jit
def _second_derivatives(problem: Any, theta: Array) -> Array:
    """Of −log π. Its coordinates are independent, so the Hessian times ones is its diagonal."""
    return -jax.jvp(jax.grad(problem.log_prior), (theta,), (jnp.ones_like(theta),))[1]
