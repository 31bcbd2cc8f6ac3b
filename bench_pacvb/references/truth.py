"""The truth about a problem, where it is known: solved exactly, or stored from long runs."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from .._support.numerics import blocks
from .._support.tracing import Traceable
from ..core.capabilities import Continuous
from ..core.errors import Unsupported
from ..core.problem import Problem
from ..posteriors.base import Posterior
from ..posteriors.exact import Solvable

STORED = files("bench_pacvb.references") / "stored.json"
_PROBES = 64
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
    return np.empty(0) if probes is None else posterior.problem.predictive(posterior, probes)


def is_solvable(problem: Problem) -> bool:
    return problem.offers(Solvable)


def truth_of(problem: Problem) -> Truth | None:
    is_costly = problem.offers(Continuous) and problem.dimension > _LARGEST_SOLVED
    if is_solvable(problem) and not is_costly:
        with suppress(Unsupported):
            exact = problem.capability(Solvable).solve()
            if exact.free_energy is not None:
                return Truth(-exact.free_energy, exact.risk, predictive_of(exact).tolist())
    return _stored().get(problem_hash(problem))


@cache
def _stored() -> dict[str, Truth]:
    entries = json.loads(STORED.read_text(encoding="utf-8"))
    return {entry["hash"]: Truth(*(entry[name] for name in Truth._fields)) for entry in entries}


def problem_hash(problem: Problem) -> str:
    """Of all that defines the posterior, to seven digits: the last bits vary between machines."""
    digest = hashlib.sha256()
    for index, part in enumerate(_contents(problem)):
        digest.update(b"\0" if index else b"")
        for piece in [part] if isinstance(part, bytes) else part:
            digest.update(piece)
    return digest.hexdigest()[:20]


def _contents(item: object) -> Iterator[bytes | Iterator[bytes]]:
    if isinstance(item, Traceable):
        yield type(item).__name__.encode()
        for name, value in sorted(vars(item).items()):
            if not name.startswith("_"):
                yield name.encode()
                yield from _contents(value)
    elif isinstance(item, float | np.ndarray) and np.asarray(item).dtype.kind in "biuf":
        values = np.asarray(item, dtype=np.float64)
        scale = max(abs(values.min(initial=0.0)), values.max(initial=0.0))
        yield f"{values.shape} {scale:.6e}".encode()
        yield _digits(values.ravel(), scale or 1.0)
    else:
        yield repr(item).encode()


def _digits(values: np.ndarray, scale: float) -> Iterator[bytes]:
    """In blocks, since a table may be huge. Adding zero turns −0 into 0."""
    for block in blocks(len(values), 1):
        yield (np.round(values[block] / scale * 9_999_991) + 0.0).astype("<f8").tobytes()
