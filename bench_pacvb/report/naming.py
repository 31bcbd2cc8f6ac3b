"""Short names for cases and methods, and the groups of cases that differ in one setting."""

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
    #: What the suite calls it, if anything. That is shown in place of all the rest.
    display_name: str = ""

    def __str__(self) -> str:
        if self.display_name:
            return self.display_name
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

    def kept(details: Sequence[str]) -> tuple[str, ...]:
        return tuple(each for each in details if each.partition("=")[0] not in without)

    places: dict[CaseName, list[int]] = {}
    display_names: dict[CaseName, set[str]] = {}
    rows = table[["problem", "data", "details", "case_naming"]].to_numpy()
    for place, (problem, data, details, naming) in enumerate(rows):
        case = CaseName(problem, data, kept(details))
        places.setdefault(case, []).append(place)
        shown = with_details(naming[0], kept(naming[1:])) if naming else ""
        display_names.setdefault(case, set()).add(shown)
    # Cases of several names that make one curve go by their own description.
    agreed = {case: own.pop() for case, own in display_names.items() if len(own) == 1}
    return {
        case._replace(display_name=agreed.get(case, "")): table.iloc[own]
        for case, own in places.items()
    }


def displayed(table: pd.DataFrame) -> pd.DataFrame:
    """With the display names of backends in the columns `method` and `variant`."""
    names = table["method_name"].mask(table["method_name"] == "")
    if names.isna().all():
        return table
    names = names.groupby(table["method"].to_numpy()).transform("first")  # of any suite
    efforts = table["effort"].map(lambda effort: "" if effort == 1 else f" (effort={effort})")
    shown = {}
    for column, wanted in {"method": names + efforts, "variant": names}.items():
        labels = wanted.fillna(table[column])
        # Tables and figures group by these labels, so two methods must never share one.
        is_shared = table[column].groupby(labels.to_numpy()).transform("nunique") > 1
        shown[column] = labels.mask(is_shared & names.notna(), names + ": " + table[column])
    return table.assign(**shown)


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
        labels = [
            name.display_name or label.removeprefix(f"{name.problem} on ")
            for name, label in zip(names, labels, strict=True)
        ]
    return labels, f" Throughout: {', '.join(shared)}." if shared else ""


def _shared(names: Sequence[CaseName]) -> list[str]:
    first = names[0].details if names else ()
    return [each for each in first if all(each in name.details for name in names)]
