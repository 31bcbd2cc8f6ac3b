"""Run every test that applies to a backend."""

import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

from .._support import checks
from .._support.progress import display_paused, progress_display, stage, tracked
from ..bounds.registry import BOUNDS
from ..core.backend import BACKENDS, Backend, configure
from ..core.problem import Problem
from ..fitting import fit
from ..online.game import Sequential
from ..posteriors.base import Posterior
from ..posteriors.fresh_draws import FreshDraws
from .bounds import bound_verdicts
from .cases import ExactCase
from .choice import chosen_cases
from .finding import Finding, stopped
from .laws import fresh_draw_verdicts, law_verdicts
from .samples import sample_verdicts
from .second_process import pickled_job, result_elsewhere
from .streams import StreamCase, stream_verdicts
from .verdict import Verdict


def check(
    backend: str,
    *,
    cases: str | Sequence[str] | None = None,
    quick: bool | None = None,
    progress: bool = False,
    **settings: Any,
) -> list[Finding]:
    """Test what a registered backend claims on exact cases, or a bound's coverage on noise.

    It stops after the first case that fails, and raises AssertionError. On Ctrl-C, the findings
    so far are a note on the KeyboardInterrupt.

    Parameters
    ----------
    backend
        The name of a registered backend or bound.
    cases
        Only the cases with these names, or parts of names, such as "plane" or "ranking/hinge".
    quick
        Make only the cheap tests, on one case unless `cases` names others.
    progress
        Show how far the check has come, and each finding, on standard error.
    **settings
        The backend's own. If it has one called `cases` or `quick`, that keyword is its setting.

    Returns
    -------
    list of Finding
        Each with `case`, `claim`, `passed` and `detail`. For what `cases` or `quick` skipped,
        `passed` is None, so only a full check has all of them true.

    Examples
    --------
    >>> {finding.passed for finding in bp.check("sva", quick=True)} == {True, None}
    True
    """
    choices: dict[str, Any] = {"cases": cases, "quick": quick}
    choices = {name: value for name, value in choices.items() if value is not None}
    if backend in BACKENDS.names():
        for name in choices.keys() & inspect.signature(BACKENDS.get(backend)).parameters:
            settings[name] = choices.pop(name)
    found: list[Finding] = []
    try:
        with progress_display() if progress else nullcontext():
            for finding in findings(backend, settings, **choices):
                found.append(finding)
                if progress:
                    with display_paused():
                        print(finding, file=sys.stderr, flush=True)
    except KeyboardInterrupt as interrupt:
        interrupt.add_note("\n".join([*map(str, found), stopped(backend, found)]))
        raise
    if failures := [str(finding) for finding in found if finding.failed]:
        raise AssertionError("\n".join([f"{backend} fails its check:", *failures]))
    return found


def findings(
    name: str,
    settings: Mapping[str, Any],
    cases: str | Sequence[str] | None = None,
    quick: bool = False,
) -> Iterator[Finding]:
    """Each as soon as it is known. A bound's check is short, so `quick` skips none of it."""
    checks.known_name("backend or bound", name, {*BACKENDS.names(), *BOUNDS.names()})
    quick = checks.flag("quick", quick)
    if name in BACKENDS.names():
        yield from _of_backend(name, settings, [cases] if isinstance(cases, str) else cases, quick)
    elif settings:
        raise ValueError(f"The bound {name} has no settings, but was given {', '.join(settings)}.")
    elif cases is not None:
        raise ValueError(f"The bound {name} is checked on noise, and has no choice of cases.")
    if name in BOUNDS.names():
        yield from (Finding(case, *verdict) for case, verdict in bound_verdicts(name))


def _of_backend(
    backend: str, settings: Mapping[str, Any], names: Sequence[str] | None, quick: bool
) -> Iterator[Finding]:
    try:
        method = configure(backend, settings)
    except TypeError as error:  # as when a setting has no default
        raise ValueError(f"{backend} needs other settings: {error}") from error
    chosen, left_out = chosen_cases(backend, method, names, quick=quick)
    for candidate in tracked(chosen, "cases"):
        with stage(f"solving {candidate.name}"):
            case = candidate if isinstance(candidate, StreamCase) else candidate.solved()
        verdicts = _on_case(case, backend, settings, with_seeds=candidate is chosen[0], quick=quick)
        has_failed = False
        with stage(candidate.name):
            for verdict in _until_error(verdicts):
                yield (finding := Finding(candidate.name, *verdict))
                has_failed |= finding.failed
        if has_failed:
            return
    yield from (Finding(name, "every test", None, why) for name, why in left_out.items())


def _until_error(verdicts: Iterator[Verdict]) -> Iterator[Verdict]:
    try:
        yield from verdicts
    except Exception as error:
        yield Verdict("runs", False, f"{type(error).__name__}: {error}")


def _on_case(
    case: ExactCase | StreamCase,
    backend: str,
    settings: Mapping[str, Any],
    *,
    with_seeds: bool,
    quick: bool,
) -> Iterator[Verdict]:
    def fit_case(seed: int, effort: float) -> Posterior:
        return fit(case.problem, backend, seed=seed, effort=effort, **settings)

    first, is_biased = fit_case(0, 1.0), configure(backend, settings).is_biased
    if with_seeds and quick:
        yield Verdict("seeds", None, "it takes more fits, and a second process")
    elif with_seeds:
        own = _signature(first)
        with stage("the same fit in a second process"):
            same = own == _signature_elsewhere(case.problem, backend, settings)
        result = "the same result" if same else "different results"
        yield Verdict("same seed", same, f"two processes gave {result}")
        if first.is_sample and own == _signature(fit_case(1, 1.0)):
            yield Verdict("other seed", False, "two seeds gave the same draws")
    if isinstance(case, StreamCase):
        yield from stream_verdicts(case, first, partial(fit, backend=backend, **settings))
    elif isinstance(first, FreshDraws) and None not in (first.kl, first.law.kl):
        yield from fresh_draw_verdicts(case, first, is_biased)
    elif first.is_sample or first.kl_status in ("certified", "unknown"):
        yield from sample_verdicts(case, fit_case, first, is_biased, quick=quick)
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
