"""The truth about a problem, where it is known: solved exactly, or stored from long runs."""

import json
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from ..core.capabilities import Continuous
from ..core.errors import Unsupported
from ..core.problem import Problem
from ..posteriors.base import Posterior
from ..posteriors.exact import Solvable
from ..problems.evaluation import evaluation_of
from .keys import reference_key

STORED = files("bench_pacvb.references") / "stored.json"
_PROBES = 64
# A law with no closed form is scored on its draws, whose noise would pass for its own error.
_MOST_DRAWS, _MOST_DRAWN_NUMBERS = 200_000, 4_000_000
# A conjugate answer has d² cells, which the backend under test may have done without.
_LARGEST_SOLVED = 3000


class Truth(NamedTuple):
    log_z: float
    risk: float
    #: What the posterior predicts on the problem's probe inputs.
    predictive: list[float]
    #: Standard errors, which are zero for an exact answer.
    log_z_error: float = 0.0
    risk_error: float = 0.0
    predictive_error: float = 0.0


def predictive_of(posterior: Posterior) -> np.ndarray:
    probes = posterior.problem.probe_inputs(_PROBES)
    if probes is None:
        return np.empty(0)
    draws = min(_MOST_DRAWS, _MOST_DRAWN_NUMBERS // posterior.problem.dimension)
    finer = posterior.with_stand_in_draws(draws)
    return np.ravel(evaluation_of(posterior.problem).predictive(finer, probes))


def is_solvable(problem: Problem) -> bool:
    return problem.offers(Solvable)


def truth_of(problem: Problem) -> Truth | None:
    is_costly = problem.offers(Continuous) and problem.dimension > _LARGEST_SOLVED
    if is_solvable(problem) and not is_costly:
        with suppress(Unsupported):
            exact = problem.capability(Solvable).solve()
            if exact.free_energy is not None:
                return Truth(-exact.free_energy, exact.risk, predictive_of(exact).tolist())
    return stored_truth(problem)


def stored_truth(problem: Problem) -> Truth | None:
    with suppress(ValueError):  # only a problem of named parts has a key
        return _stored().get(reference_key(problem))
    return None


def stored_truth_with(log_z: float | None, log_z_error: float | None) -> Truth | None:
    """The bundled reference that a record was scored against, if it is still bundled."""
    return _by_log_z().get((log_z, log_z_error))


@cache
def _by_log_z() -> dict[tuple, Truth]:
    return {(truth.log_z, truth.log_z_error): truth for truth in _stored().values()}


@cache
def _stored() -> dict[str, Truth]:
    entries = json.loads(STORED.read_text(encoding="utf-8"))
    return {entry["hash"]: Truth(*(entry[name] for name in Truth._fields)) for entry in entries}
