"""A line of a check's output, and the last line, which sums them up. It imports nothing slow."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

_MARKS = {True: "ok  ", False: "FAIL", None: "skip"}


class Finding(NamedTuple):
    case: str
    claim: str
    #: None if the test was skipped.
    passed: bool | None
    detail: str

    @property
    def failed(self) -> bool:
        return self.passed is not None and not self.passed

    def __str__(self) -> str:
        return f"{_MARKS[self.passed]} {self.case}, {self.claim}: {self.detail}"


def conclusion(name: str, found: Sequence[Finding]) -> str:
    if any(finding.failed for finding in found):
        return f"{name} fails its check."
    if all(finding.passed for finding in found):
        return f"{name} passes its check."
    return f"{name} is only partly checked: {_counted(found)}."


def stopped(name: str, found: Sequence[Finding]) -> str:
    return f"The check of {name} was stopped before its end: {_counted(found)} so far."


def _counted(found: Sequence[Finding]) -> str:
    count = Counter(finding.passed for finding in found)
    return f"{count[True]} ok, {count[False]} failed, {count[None]} skipped"
