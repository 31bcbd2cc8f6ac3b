"""What a suite calls its backends and cases. No record or key holds a display name."""

from collections.abc import Iterable, Sequence
from typing import Any

from .._support import checks
from .cell import Case, Method, Spec, digest


class _Names:
    """Of the methods or the cases as a suite wrote them, where a list may stand for its values."""

    def __init__(self) -> None:
        self._exact: dict[str, str] = {}
        self._with_lists: list[tuple[dict[str, Any], str]] = []

    def add(self, spec: Spec, name: str, description: str) -> None:
        written = spec.chosen()
        if (earlier := self._exact.setdefault(digest(written), name)) != name:
            raise ValueError(f"{description} has two display names, {earlier!r} and {name!r}")
        if _has_list(written):
            self._with_lists.append((written, name))

    def of(self, spec: Spec) -> str:
        if not self._exact:
            return ""
        actual = spec.chosen()
        listed = (name for written, name in self._with_lists if _stands_for(written, actual))
        return self._exact.get(digest(actual)) or next(listed, "")


def _has_list(value: object) -> bool:
    return any(map(_has_list, value.values())) if isinstance(value, dict) else type(value) is list


def _stands_for(written: object, actual: object) -> bool:
    if isinstance(written, dict) and isinstance(actual, dict):
        return written.keys() == actual.keys() and all(
            _stands_for(written[key], actual[key]) for key in written
        )
    values = written if isinstance(written, list) else []
    return written == actual or any(_stands_for(each, actual) for each in values)


class DisplayNames:
    """A method's name holds at every effort."""

    def __init__(
        self, methods: Iterable[Method] = (), cases: Iterable[tuple[Case, str | None]] = ()
    ) -> None:
        self._methods, self._cases = _Names(), _Names()
        for method in map(_at_full_effort, methods):
            if method.display_name:
                self._methods.add(method, method.display_name, method.label)
        for case, name in cases:
            if name:
                self._cases.add(case, name, case.title)

    def of_method(self, method: Method) -> str:
        return self._methods.of(_at_full_effort(method))

    def of_cases(self, cases: Iterable[Case]) -> dict[str, tuple[str, ...]]:
        """By title: a case's name, then what tells it from the others of that name."""
        namesakes: dict[str, dict[str, list[str]]] = {}
        for case in cases:
            if name := self._cases.of(case):
                parts = [case.problem, case.data, *case.details]
                namesakes.setdefault(name, {})[case.title] = parts
        told_apart = {}
        for name, by_title in namesakes.items():
            shared = set.intersection(*map(set, by_title.values()))
            for title, parts in by_title.items():
                told_apart[title] = (name, *(part for part in parts if part not in shared))
        return told_apart


def _at_full_effort(method: Method) -> Method:
    return method.model_copy(update={"effort": 1.0})


NO_NAMES = DisplayNames()


def check_pair(pair: Sequence[str], methods: Sequence[Method], names: DisplayNames) -> None:
    """Each of the two is a backend's name, its label in the tables, or its display name."""
    called: dict[str, list[Method]] = {}
    for method in methods:
        for name in {method.name, method.label, names.of_method(method)} - {""}:
            called.setdefault(name, []).append(method)
    first, second = (called[checks.known_name("backend to compare", each, called)] for each in pair)
    if pair[0] == pair[1] or len({method.label for method in first + second}) < 2:
        raise ValueError("compare needs two different backends")
    if not {method.aim for method in first} & {method.aim for method in second}:
        raise ValueError(
            f"compare needs backends that aim at one posterior, and {pair[0]} and {pair[1]} "
            "differ in their options or their tuning"
        )
