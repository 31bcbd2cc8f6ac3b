"""Short names for cases, and the groups of cases that differ in one setting."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pandas as pd

_LONGEST_NAME = 64


class CaseName(NamedTuple):
    problem: str
    data: str
    #: Each as "name=value".
    details: tuple[str, ...]

    def __str__(self) -> str:
        return _with_details(f"{self.problem} on {self.data}", self.details)


def _with_details(heading: str, details: Sequence[str]) -> str:
    return f"{heading} ({', '.join(details)})" if details else heading


def case_names(table: pd.DataFrame, without: Sequence[str] = ()) -> list[CaseName]:
    """One for each row, leaving out the settings that are named."""
    dropped = tuple(f"{setting}=" for setting in without)
    return [
        CaseName(problem, data, tuple(each for each in details if not each.startswith(dropped)))
        for problem, data, details in zip(
            table["problem"], table["data"], table["details"], strict=True
        )
    ]


def setting_of(details: Iterable[str], setting: str) -> float:
    values = (each.partition("=")[2] for each in details if each.startswith(f"{setting}="))
    try:
        return float(next(values, "nan"))
    except ValueError:
        return float("nan")


def case_groups(
    table: pd.DataFrame, without: Sequence[str] = ()
) -> Iterator[tuple[CaseName, pd.DataFrame]]:
    """The cells of each case; or of the cases that differ only in the settings `without`."""
    places: dict[CaseName, list[int]] = {}
    for place, name in enumerate(case_names(table, without)):
        places.setdefault(name, []).append(place)
    return ((name, table.iloc[own]) for name, own in places.items())


def panel_titles(names: Sequence[CaseName]) -> list[str]:
    """In full if they are short. Otherwise with only what tells those of one data set apart."""
    titles = []
    for name in names:
        alike = [other for other in names if other[:2] == name[:2]]
        is_long = max(len(str(other)) for other in alike) > _LONGEST_NAME
        shared = _shared(alike) if is_long and len(set(alike)) > 1 else ()
        titles.append(str(name._replace(details=_apart_from(name.details, shared))))
    return titles


def row_labels(names: Sequence[CaseName]) -> tuple[list[str], str]:
    """What tells the cases of a table apart, and a sentence on what they all share."""
    shared, problems = _shared(names), {name.problem for name in names}
    labels = [
        _with_details(
            name.data if len(problems) == 1 else f"{name.problem} on {name.data}",
            _apart_from(name.details, shared),
        )
        for name in names
    ]
    common = [*(problems if len(problems) == 1 else ()), *shared]
    return labels, f" Throughout: {', '.join(common)}." if common else ""


def _shared(names: Sequence[CaseName]) -> list[str]:
    first = names[0].details if names else ()
    return [each for each in first if all(each in name.details for name in names)]


def _apart_from(details: Sequence[str], shared: Sequence[str]) -> tuple[str, ...]:
    return tuple(each for each in details if each not in shared)
