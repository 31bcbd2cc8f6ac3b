"""Which cases a check runs."""

from collections.abc import Sequence

from .._support import checks
from ..core.backend import Backend
from ..online.backend import OnlineBackend
from .cases import Candidate, exact_cases
from .streams import StreamCase, stream_cases

Case = Candidate | StreamCase


def chosen_cases(
    backend: str, method: Backend, names: Sequence[str] | None, *, quick: bool
) -> tuple[list[Case], dict[str, str]]:
    """The cases to run; and by name, why each is left out that a full check would run."""
    every: Sequence[Case] = stream_cases() if isinstance(method, OnlineBackend) else exact_cases()
    refusals = {case.name: method.refusal(case.problem) for case in every}
    accepted = [case for case in every if refusals[case.name] is None]
    if not accepted:
        raise ValueError(f"{backend} accepts none of the exact cases, so it cannot be checked.")
    if names is None:
        wanted = {case.name for case in (accepted[:1] if quick else accepted)}
    else:
        wanted = {match for name in names for match in _matches(backend, name, refusals)}
    if not wanted:
        raise ValueError("cases is empty. Leave it out to check every case.")
    why = "a quick check takes one case" if names is None else "it was not chosen"
    left_out = {case.name: why for case in accepted if case.name not in wanted}
    return [case for case in accepted if case.name in wanted], left_out


def _matches(backend: str, name: str, refusals: dict[str, str | None]) -> list[str]:
    """A name matches whole parts between slashes, and must match a case that is accepted."""
    matches = [case for case in refusals if f"/{name}/" in f"/{case}/"]
    if not matches:
        checks.known_name("case", name, refusals)
    if all(refusals[case] is not None for case in matches):
        raise ValueError(f"{backend} cannot be checked on {name}: it {refusals[matches[0]]}.")
    return matches
