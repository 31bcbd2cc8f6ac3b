"""`fit`: run a registered backend on a problem."""

import inspect
from contextlib import suppress
from typing import Any

from ._support import checks
from ._support.evaluations import one_fit
from ._support.memory import GB, memory_limit, shortage
from ._support.numerics import full_precision
from ._support.progress import progress_display, stage
from .core.backend import BACKENDS, Backend, configure
from .core.capabilities import Differentiable
from .core.errors import Diverged, TooLarge, Unsupported
from .core.problem import Problem
from .posteriors.base import Posterior
from .posteriors.guards import refuse_nan, refuse_nan_under_prior


def fit(
    problem: Problem,
    backend: str,
    *,
    seed: int = 0,
    effort: float = 1.0,
    init: Posterior | None = None,
    progress: bool = False,
    **settings: Any,
) -> Posterior:
    """Approximate the Gibbs posterior of `problem` with the backend of that name.

    A fit that would need too much memory is refused at once, with the estimate and a backend that
    would fit.

    Parameters
    ----------
    problem
        The result of `bp.problem`.
    backend
        One of `bp.backends()`.
    seed
        The same seed gives the same result, on the same hardware and thread count.
    effort
        A factor on the backend's work. It never means seconds.
    init
        An earlier posterior of the same dimension, to start from.
    progress
        Show how far the fit has come, on standard error.
    **settings
        The backend's own.

    Returns
    -------
    Posterior
        With `risk`, `kl`, `alarms`, `sample`, `summary` and `predict`. `bp.certify` takes it.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> problem = bp.problem("classification", X, np.where(X[:, 0] > 0, "yes", "no"))
    >>> posterior = bp.fit(problem, "vb-full")
    >>> posterior.predict([[2.0, 0.0]]).tolist(), posterior.kl_status
    (['yes'], 'exact')
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"fit needs the result of bp.problem(...), not {type(problem).__name__}.")
    if progress:
        with progress_display(), stage(f"fitting {backend}"):
            return fit(problem, backend, seed=seed, effort=effort, init=init, **settings)
    arguments: dict[str, Any] = {
        "seed": checks.whole_number("seed", seed, least=0),
        "effort": checks.positive_number("effort", effort),
    }
    problem = in_form_for(problem, backend, settings)
    method = backend_for(problem, backend, settings, arguments["effort"])
    if init is not None:
        if "init" not in inspect.signature(method.fit).parameters:
            raise ValueError(f"{backend} cannot start from an earlier posterior: leave out init.")
        arguments["init"] = _checked_start(init, problem)
    with full_precision():
        refuse_nan_under_prior(problem, in_gradient=Differentiable in method.requires)
        try:
            with one_fit(problem.size):
                posterior = method.fit(problem, **arguments)
        except Diverged as error:
            if error.theta is not None:
                refuse_nan(problem, error.theta)
            raise
    if not isinstance(posterior, Posterior):
        raise TypeError(
            f"{backend} returned {type(posterior).__name__}, "
            "where bp.Particles, bp.Gaussian, bp.Chains or another Posterior was expected."
        )
    if getattr(posterior, "problem", None) is not problem:
        raise ValueError(
            f"{backend} returned a posterior for another problem than it was given. A type of "
            "your own must call super().__init__(problem)."
        )
    return posterior


def in_form_for(problem: Problem, name: str, settings: dict[str, Any]) -> Problem:
    """Dense, unless the backend takes a sparse one."""
    if not problem.is_sparse or configure(name, settings).takes_sparse:
        return problem
    try:
        return problem.densified("it")
    except ValueError as error:
        reason = f"does not take sparse rows, unlike vb-diagonal: {str(error).removesuffix('.')}"
        raise Unsupported(reason, name) from None


def backend_for(problem: Problem, name: str, settings: dict[str, Any], effort: float) -> Backend:
    """With those settings, if it accepts the problem and there is memory for it."""
    method = configure(name, settings)
    if (reason := method.refusal(problem)) is not None:
        raise Unsupported(reason, name)
    if (needed := method.memory(problem, effort) or 0.0) > memory_limit():
        raise TooLarge(f"{shortage(needed)}; {_lighter_backend(problem)}", name, needed)
    return method


def _lighter_backend(problem: Problem) -> str:
    fitting = {}
    for name, kind in BACKENDS.working().items():
        with suppress(TypeError):  # it has a setting with no default
            if kind().refusal(problem) is None and (needed := kind().memory(problem, 1.0)):
                fitting[name] = kind.is_biased, needed
    if not (fitting := {name: key for name, key in fitting.items() if key[-1] <= memory_limit()}):
        return "no backend would fit"
    name = min(fitting, key=fitting.__getitem__)
    return f"{name} would fit, in about {max(fitting[name][-1] / GB, 0.1):.1f} GB"


def _checked_start(init: object, problem: Problem) -> Posterior:
    if not isinstance(init, Posterior):
        raise TypeError(
            f"init must be a posterior, not {type(init).__name__}. "
            "To start near a point, pass bp.Gaussian(problem, point, variance)."
        )
    if init.problem.dimension != problem.dimension:
        raise ValueError(
            f"init has dimension {init.problem.dimension}, but the problem {problem.dimension}."
        )
    draws = init.sample(64)
    if (draws == draws[0]).all(axis=0).any():
        raise ValueError("init has collapsed to a point, so it gives no scale to start from.")
    return init
