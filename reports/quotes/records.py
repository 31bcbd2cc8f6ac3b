"""The cells of the reference run, and their summaries over seeds as the report makes them."""

import re

import pandas as pd

from bench_pacvb.report.over_seeds import finished, has_alarm, summarised
from bench_pacvb.report.sections import load_sections

from .page import ROOT, Figure

FOLDER = ROOT / "reports/reference"


class Run:
    def __init__(self) -> None:
        self.sections = {each.name: each for each in load_sections([FOLDER], _refuse)}

    def table(self, suite: str) -> pd.DataFrame:
        cells = self.sections[suite].every_cell
        return finished(cells[~cells["is_budget_seed"] & (cells["repeat"] == 0)])

    def case(self, suite: str, pattern: str) -> "Case":
        """The one case whose title has this regular expression."""
        cells = self.table(suite)
        titles = [title for title in cells["case"].unique() if re.search(pattern, title)]
        if len(titles) != 1:
            raise LookupError(f"In {suite}, {pattern!r} is found in {titles}.")
        return Case(cells[cells["case"] == titles[0]])


class Case:
    def __init__(self, cells: pd.DataFrame) -> None:
        self.cells = cells

    def of(self, method: str) -> pd.DataFrame:
        if (cells := self.cells[self.cells["method"] == method]).empty:
            raise LookupError(f"{method} is none of {list(self.cells['method'].unique())}.")
        return cells

    def score(self, method: str, score: str) -> Figure:
        is_bound = score.startswith("bound_") or score.endswith("_bound")
        return Figure(summarised(self.of(method), score), is_bound)

    def marked(self, method: str, score: str) -> Figure:
        """With the mark of an alarm, if any seed raised one."""
        return self.score(method, score)._replace(has_alarm=has_alarm(self.of(method)))

    def percent(self, method: str, score: str) -> Figure:
        figure = self.marked(method, score)
        return figure._replace(value=100 * figure.value)

    def excess(self, first: str, second: str, score: str) -> pd.Series:
        """The first method's score less the second's, for each seed."""
        one, other = (self.of(method).set_index("seed")[score] for method in (first, second))
        return one - other


def in_text(text: str) -> list[float]:
    """The numbers in an entry of one of the report's tables."""
    found = re.findall(r"[−-]?\d[\d,]*(?:\.\d+)?(?:e[+-]\d+)?", text)
    return [float(each.replace(",", "").replace("−", "-")) for each in found]


def _refuse(path: object) -> None:
    raise ValueError(f"{path} is damaged.")
