"""The two functions of the R package PACVB 1.1, with its conventions and a valid bound."""

from typing import Any, NamedTuple

import numpy as np

from .._support import checks
from ..bounds.certify import certify
from ..core.problem import Problem, problem
from ..fitting import fit
from ..posteriors.gaussian import Gaussian


class HingeFit(NamedTuple):
    m: np.ndarray
    #: The logarithm of each coordinate's standard deviation.
    s: float
    #: The `kl` bound on a drawn predictor's error rate, or on its 1 − AUC.
    bound: float


def gd_hinge(
    X: Any,
    Y: Any,
    lam: float,
    theta: Any = None,
    K: int | None = None,
    v: float = 10.0,
    *,
    B: int = 0,
    family: str = "F1",
    eps: float = 0.05,
    seed: int = 0,
) -> HingeFit:
    """PACVB's GDHinge: Gaussian VB for classification with the hinge loss.

    Parameters
    ----------
    X, Y
        The inputs, used as they are, and labels of two classes.
    lam, v
        λ, and the prior's variance.
    theta
        The start: a mean, and then perhaps s.
    K
        The most iterations. By default it runs to convergence, or for 5,000 steps with a batch.
    B
        A batch size above 0 asks for stochastic gradient.
    family
        "F1" is isotropic, and "F0" has σ = 1/n.
    eps
        The chance that the bound is false.
    seed
        For stochastic gradient.

    Returns
    -------
    HingeFit
        The mean `m`, the log deviation `s`, and the `bound` on a drawn predictor's error rate.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> m, s, bound = bp.gd_hinge(X, X[:, 0] > 0, lam=100)
    >>> m.shape, bound < 0.2
    ((2,), True)
    """
    built = problem("classification", X, Y, loss="hinge", lam=lam, prior_variance=v)
    return _fitted(built, theta, K, B, family, eps, seed)


def gd_hinge_auc(
    X: Any,
    Y: Any,
    lam: float,
    theta: Any = None,
    K: int | None = None,
    v: float = 10.0,
    *,
    B: int = 0,
    family: str = "F1",
    eps: float = 0.05,
    seed: int = 0,
) -> HingeFit:
    """PACVB's GDHingeAUC: as `gd_hinge`, for ranking. A pair's margin is 2⟨θ, x₊ − x₋⟩.

    Parameters
    ----------
    X, Y, lam, theta, K, v, B, family, eps, seed
        As for `gd_hinge`.

    Returns
    -------
    HingeFit
        The mean `m`, the log deviation `s`, and the `bound` on a drawn predictor's 1 − AUC.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> bp.gd_hinge_auc(X, X[:, 0] > 0, lam=100).bound < 0.2
    True
    """
    doubled = 2 * checks.finite_array("X", X, ndim=2)
    built = problem("ranking", doubled, Y, loss="hinge", lam=lam, prior_variance=v)
    return _fitted(built, theta, K, B, family, eps, seed)


def _fitted(
    built: Problem, theta: Any, steps: int | None, batch: int, family: str, eps: float, seed: int
) -> HingeFit:
    is_fixed = checks.known_name("family", family, ["F0", "F1"]) == "F0"
    settings: dict[str, Any] = {"sigma": 1 / built.size} if is_fixed else {}
    if steps is not None:
        settings["iterations"] = checks.whole_number("K", steps)
    if checks.whole_number("B", batch, least=0):
        backend, settings["batch"] = "vb-sgd", batch
    else:
        backend, settings["tolerance"] = "vb-fixed" if is_fixed else "vb-isotropic", 1e-8
    posterior = fit(built, backend, seed=seed, init=_start(built, theta), **settings)
    log_deviation = float(np.log(posterior.as_normal().covariance_factor[0]))
    return HingeFit(np.array(posterior.mean), log_deviation, certify(posterior, eps=eps).value)


def _start(built: Problem, theta: Any) -> Gaussian | None:
    if theta is None or (np.ndim(theta) == 0 and theta == 0):  # PACVB's way to give none
        return None
    values, dimension = checks.finite_array("theta", theta, ndim=1), built.dimension
    if len(values) not in (dimension, dimension + 1):
        raise ValueError(
            f"theta must have {dimension} values, or one more for s, not {len(values)}."
        )
    return Gaussian(built, values[:dimension], np.exp(2 * values[dimension:].sum()))
