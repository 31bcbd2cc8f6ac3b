"""Run every test that applies to a backend."""

import hashlib
import sys
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

from .._support import checks
from .._support.progress import progress_display, tracked
from ..bounds.registry import BOUNDS
from ..core.backend import BACKENDS, Backend, configure
from ..core.problem import Problem
from ..fitting import fit
from ..online.backend import OnlineBackend
from ..online.game import Sequential
from ..posteriors.base import Posterior
from .bounds import bound_verdicts
from .cases import ExactCase, exact_cases
from .laws import law_verdicts
from .samples import sample_verdicts
from .second_process import pickled_job, result_elsewhere
from .streams import StreamCase, stream_cases, stream_verdicts
from .verdict import Verdict


class Finding(NamedTuple):
    case: str
    claim: str
    passed: bool
    detail: str

    def __str__(self) -> str:
        return f"{'ok  ' if self.passed else 'FAIL'} {self.case}, {self.claim}: {self.detail}"


def check(backend: str, *, progress: bool = False, **settings: Any) -> list[Finding]:
    """Test what a registered backend claims on exact cases, or a bound's coverage on noise.

    It stops after the first case that fails, and raises AssertionError.

    Parameters
    ----------
    backend
        The name of a registered backend or bound.
    progress
        Show how far the check has come.
    **settings
        The backend's own.

    Returns
    -------
    list of Finding
        Each with `case`, `claim`, `passed` and `detail`.

    Examples
    --------
    >>> {finding.passed for finding in bp.check("sva")}
    {True}
    """
    with progress_display() if progress else nullcontext():
        found = list(findings(backend, settings))
    if failures := [str(finding) for finding in found if not finding.passed]:
        raise AssertionError("\n".join([f"{backend} fails its check:", *failures]))
    return found


def findings(name: str, settings: Mapping[str, Any]) -> Iterator[Finding]:
    checks.known_name("backend or bound", name, {*BACKENDS.names(), *BOUNDS.names()})
    if name in BACKENDS.names():
        yield from _of_backend(name, settings)
    elif settings:
        raise ValueError(f"The bound {name} has no settings, but was given {', '.join(settings)}.")
    if name in BOUNDS.names():
        yield from (Finding(case, *verdict) for case, verdict in bound_verdicts(name))


def _of_backend(backend: str, settings: Mapping[str, Any]) -> Iterator[Finding]:
    method = configure(backend, settings)
    candidates = stream_cases() if isinstance(method, OnlineBackend) else exact_cases()
    cases = [case for case in candidates if method.refusal(case.problem) is None]
    if not cases:
        raise ValueError(f"{backend} accepts none of the exact cases, so it cannot be checked.")
    for case in tracked(cases, "cases"):
        found: list[Verdict] = []
        try:
            found += _on_case(case, backend, settings, with_seeds=case is cases[0])
        except Exception as error:
            found.append(Verdict("runs", False, f"{type(error).__name__}: {error}"))
        yield from (Finding(case.name, *verdict) for verdict in found)
        if not all(verdict.passed for verdict in found):
            return


def _on_case(
    case: ExactCase | StreamCase, backend: str, settings: Mapping[str, Any], *, with_seeds: bool
) -> Iterator[Verdict]:
    def fit_case(seed: int, effort: float) -> Posterior:
        return fit(case.problem, backend, seed=seed, effort=effort, **settings)

    first, is_biased = fit_case(0, 1.0), configure(backend, settings).is_biased
    if with_seeds:
        own = _signature(first)
        same = own == _signature_elsewhere(case.problem, backend, settings)
        result = "the same result" if same else "different results"
        yield Verdict("same seed", same, f"two processes gave {result}")
        if first.is_sample and own == _signature(fit_case(1, 1.0)):
            yield Verdict("other seed", False, "two seeds gave the same draws")
    if isinstance(case, StreamCase):
        yield from stream_verdicts(case, first, partial(fit, backend=backend, **settings))
    elif first.is_sample or first.kl_status in ("certified", "unknown"):
        yield from sample_verdicts(case, fit_case, first, is_biased)
    else:
        yield from law_verdicts(case, first, is_biased)
    if first.divergence.alarms:
        yield Verdict("credible log Z", False, first.divergence.alarms[0])


def _signature(posterior: Any) -> str:
    result = posterior.forecasts if posterior.problem.offers(Sequential) else posterior.sample(50)
    return hashlib.sha256(result.tobytes() + repr(posterior.free_energy).encode()).hexdigest()


def _signature_elsewhere(problem: Problem, backend: str, settings: Mapping[str, Any]) -> str:
    kind = None if BACKENDS.is_installed(backend) else BACKENDS.get(backend)
    job = partial(_signature_of_fit, problem, backend, kind, dict(settings))
    return result_elsewhere(pickled_job(job, sys.modules.get(kind.__module__) if kind else None))


def _signature_of_fit(
    problem: Problem, backend: str, kind: type[Backend] | None, settings: dict[str, Any]
) -> str:
    if kind is not None:
        BACKENDS.decorator(backend)(kind)
    return _signature(fit(problem, backend, seed=0, **settings))
