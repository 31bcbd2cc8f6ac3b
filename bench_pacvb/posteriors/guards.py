"""Guards around a user's code, whose data may change and whose results may be amiss."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from .._support.checks import dense
from .._support.evaluations import uncounted
from .._support.numerics import Array, full_precision, padded, theta_blocks
from .._support.sparse_tables import row_count
from ..core.capabilities import Continuous
from ..core.errors import Diverged
from ..core.problem import Problem

_WITNESS_DRAWS = 16
# The search for NaN takes draws that make up so many rows times coordinates, within limits.
_NAN_SEARCH_WORK, _FEWEST_NAN_DRAWS, _MOST_NAN_DRAWS = 2**30, 4, 256


def fitted_array(name: str, values: Any) -> np.ndarray:
    """A backend's result as a read-only NumPy copy, which also waits for the device."""
    array = np.array(values, dtype=np.float64)
    refuse_not_finite(name, array)
    array.flags.writeable = False
    return array


def refuse_not_finite(name: str, array: np.ndarray) -> None:
    if not np.isfinite(array).all():
        raise Diverged(f"There are NaN or infinite values in the {name}.")


def checked_shape(method: str, values: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(values, dtype=np.float64)
    if array.shape != shape:
        raise ValueError(f"{method} gave the shape {array.shape}, where {shape} was expected.")
    return array


def risks_of(problem: Problem, theta: np.ndarray, *, certified: bool = False) -> np.ndarray:
    """In float64 and bounded memory, however plainly a plug-in has written its risk."""
    risks = _evaluated(problem.certified_risk if certified else problem.risk, theta, problem.size)
    if np.isnan(risks).any():
        refuse_nan(problem, theta)
    risks = fitted_array("risks", checked_shape("The problem's risk", risks, (len(theta),)))
    if certified and not (risks.min() > -1e-9 and risks.max() < 1 + 1e-9):
        raise ValueError(f"{type(problem).__name__}.certified_risk must lie in [0, 1].")
    return risks


def _evaluated(function: Callable[[Array], Array], theta: np.ndarray, size: int) -> np.ndarray:
    parts = theta_blocks(len(theta), size)
    with full_precision(), np.errstate(all="ignore"):
        return np.concatenate([np.ravel(function(theta[part])) for part in parts])


def _densities(problem: Problem) -> list[str]:
    return ["log_prior", "risk"] if problem.offers(Continuous) else ["risk"]


class Witness:
    """What a problem gave at the time of a fit, on a few draws from its prior.

    Data in a closure, a global or an object of the user's cannot be copied. If it changes, a risk
    computed later would meet the log Z of other data, and give a false certificate.
    """

    def __init__(self, problem: Problem) -> None:
        with full_precision():
            self._theta = np.asarray(problem.prior.sample(_WITNESS_DRAWS, 0))
        self._values = self._values_of(problem)

    def _values_of(self, problem: Problem) -> dict[str, Any]:
        methods = _densities(problem)
        if problem.certificate_refusal is None:
            methods.append("certified_risk")
        with uncounted():
            values = {
                name: _evaluated(getattr(problem, name), self._theta, problem.size)
                for name in methods
            }
        return values | {"lam": problem.lam, "size": problem.size}

    def values(self) -> np.ndarray:
        return np.concatenate([np.ravel(each) for each in self._values.values()])

    def refuse_if_changed(self, problem: Problem) -> None:
        for name, now in self._values_of(problem).items():
            then = self._values.get(name, now)
            if not np.allclose(now, then, rtol=1e-12, atol=0, equal_nan=True):
                raise ValueError(
                    f"{type(problem).__name__}.{name} has changed since the fit, so this posterior "
                    "can no longer be scored. Fit again, and leave its data and prior as they are."
                )


def refuse_nan(problem: Problem, theta: np.ndarray, *, in_gradient: bool = False) -> None:
    """Name the function of the problem that is NaN at one of these θ, if one is."""
    theta = theta[np.isfinite(theta).all(axis=-1)]
    if len(theta) == 0:
        return
    for method in _densities(problem):
        name, function = f"{type(problem).__name__}.{method}", getattr(problem, method)
        values = _evaluated(function, theta, problem.size)
        advice = "missing values in its data, and for a log or a root of a negative number"
        _refuse_where(np.isnan(values), theta, name, advice)
        if in_gradient:
            slopes = _evaluated(functools.partial(_summed_gradient, function), theta, problem.size)
            advice = "a root or a norm at zero, and for a NaN in the unused branch of a `where`"
            is_nan = np.isnan(slopes) & np.isfinite(values)
            _refuse_where(is_nan, theta, f"The gradient of {name}", advice)


def _summed_gradient(function: Callable[[Array], Array], theta: np.ndarray) -> Array:
    return jax.grad(lambda rows: function(rows).sum())(theta).sum(axis=-1)


def _refuse_where(is_nan: np.ndarray, theta: np.ndarray, name: str, advice: str) -> None:
    if is_nan.any():
        where = np.array2string(theta[is_nan.argmax()], precision=3, threshold=6)
        raise Diverged(f"{name} is NaN at θ = {where}. Look for {advice}.")


def refuse_nan_under_prior(problem: Problem, *, in_gradient: bool = False) -> None:
    """Before a run. A chain would reject each NaN in silence, and sample another posterior."""
    if problem.has_users_code:
        affordable = _NAN_SEARCH_WORK // (problem.size * problem.dimension)
        count = min(max(affordable, _FEWEST_NAN_DRAWS), _MOST_NAN_DRAWS)
        theta = np.asarray(problem.prior.sample(count, 0))
        with uncounted():
            refuse_nan(problem, theta, in_gradient=in_gradient)


def checked_scores(problem: Problem, theta: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    """`problem.scores`, of shape (draws, examples) or (draws, examples, outputs)."""
    scores = _scores(problem, theta, inputs)
    if problem.has_users_code and len(set(scores.shape)) < scores.ndim:
        # Axes of one length could have been swapped, so try lengths that no other axis has.
        draws, examples, *_ = sorted(set(range(2, 4 + scores.ndim)) - set(scores.shape))
        _scores(problem, padded(theta[:1], draws), padded(dense("X", inputs[:1]), examples))
    return scores


def _scores(problem: Problem, theta: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    with full_precision():
        scores = np.asarray(problem.scores(theta, inputs))
    if scores.shape[:2] != (len(theta), row_count(inputs)):
        raise ValueError(
            f"{type(problem).__name__}.scores must have shape (draws, examples) or (draws, "
            f"examples, outputs). For {len(theta)} draws and {row_count(inputs)} examples it "
            f"has shape {scores.shape}."
        )
    return scores


def runaways(problem: Problem, start: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Tell which θ are vastly less likely than any starting point, as after a blow-up.

    Parameters
    ----------
    problem
        One that is `Continuous`.
    start, theta
        A row for each dispersed starting point, and for each point reached.

    Returns
    -------
    ndarray of bool
        True where the log density is below the start's by 1000 times its range plus the dimension.

    Examples
    --------
    >>> problem = bp.problem("regression", [[1.0], [2.0]], [0.5, 1.0])
    >>> bp.extend.runaways(problem, problem.starting_points(16, 0), np.array([[0.5], [1e6]]))
    array([False,  True])
    """
    with np.errstate(all="ignore"):
        before, after = (np.asarray(problem.log_posterior(points)) for points in (start, theta))
        return after < before.min() - 1000 * (np.ptp(before) + problem.dimension)
