"""Short names for cases, and the groups of cases that differ in one setting."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from ..runner.cell import with_details

_LONGEST_NAME = 64


class CaseName(NamedTuple):
    problem: str
    data: str
    #: Each as "name=value".
    details: tuple[str, ...]

    def __str__(self) -> str:
        return with_details(f"{self.problem} on {self.data}", self.details)

    def without(self, details: Sequence[str]) -> "CaseName":
        return self._replace(details=tuple(each for each in self.details if each not in details))


def setting_of(details: Iterable[str], setting: str) -> float:
    values = (each.partition("=")[2] for each in details if each.startswith(f"{setting}="))
    try:
        return float(next(values, "nan"))
    except ValueError:
        return float("nan")


def case_groups(table: pd.DataFrame, without: Sequence[str] = ()) -> dict[CaseName, pd.DataFrame]:
    """The cells of each case; or of the cases that differ only in the settings `without`."""
    places: dict[CaseName, list[int]] = {}
    for place, (problem, data, details) in enumerate(table[list(CaseName._fields)].to_numpy()):
        kept = tuple(each for each in details if each.partition("=")[0] not in without)
        places.setdefault(CaseName(problem, data, kept), []).append(place)
    return {name: table.iloc[own] for name, own in places.items()}


def panel_titles(names: Sequence[CaseName]) -> list[str]:
    """In full if they are short. Otherwise with only what tells those of one data set apart."""
    titles = []
    for name in names:
        alike = [other for other in names if (other.problem, other.data) == name[:2]]
        is_long = max(len(str(other)) for other in alike) > _LONGEST_NAME
        titles.append(str(name.without(_shared(alike)) if is_long and len(alike) > 1 else name))
    return titles


def row_labels(names: Sequence[CaseName]) -> tuple[list[str], str]:
    """What tells the cases of a table apart, and a sentence on what they all share."""
    shared = _shared(names)
    labels = [str(name.without(shared)) for name in names]
    if len({name.problem for name in names}) == 1:
        shared.insert(0, names[0].problem)
        labels = [label.removeprefix(f"{names[0].problem} on ") for label in labels]
    return labels, f" Throughout: {', '.join(shared)}." if shared else ""


def _shared(names: Sequence[CaseName]) -> list[str]:
    first = names[0].details if names else ()
    return [each for each in first if all(each in name.details for name in names)]
