"""`fit`: run a registered backend on a problem."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from . import checks
from .backend import Unsupported, configure
from .numerics import full_precision
from .posteriors.base import Posterior
from .problems.base import Problem
from .progress import progress_display

_called: ContextVar[set[str] | None] = ContextVar("called", default=None)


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

    `effort` multiplies the backend's work. `init` is an earlier posterior to start from.
    Other keywords are the backend's settings.
    """
    if not isinstance(problem, Problem):
        raise TypeError(f"fit needs the result of bp.problem(...), not {type(problem).__name__}.")
    method = configure(backend, settings)
    arguments: dict[str, Any] = {
        "seed": checks.whole_number("seed", seed, least=0),
        "effort": checks.positive_number("effort", effort),
    }
    if (reason := method.refusal(problem)) is not None:
        raise Unsupported(reason, backend)
    if init is not None:
        if "init" not in inspect.signature(method.fit).parameters:
            raise ValueError(f"{backend} cannot start from an earlier posterior: leave out init.")
        arguments["init"] = _checked_start(init, problem)
    if (called := _called.get()) is not None:
        called.add(backend)
    with full_precision(), progress_display() if progress else nullcontext():
        posterior = method.fit(problem, **arguments)
    if not isinstance(posterior, Posterior):
        raise TypeError(
            f"{backend} returned {type(posterior).__name__}, "
            "where bp.Particles, bp.Gaussian or bp.Chains was expected."
        )
    if posterior.problem is not problem:
        raise ValueError(f"{backend} returned a posterior for another problem than it was given.")
    return posterior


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


@contextmanager
def backends_called() -> Iterator[set[str]]:
    """Collect the name of every backend fitted in this block, warm starts included."""
    called: set[str] = set()
    token = _called.set(called)
    try:
        yield called
    finally:
        _called.reset(token)
