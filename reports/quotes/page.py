"""A page of the manual, read from top to bottom, whose figures are set against their values."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from types import EllipsisType
from typing import NamedTuple

from bench_pacvb.report.over_seeds import mean_bound_text

ROOT = Path(__file__).parents[2]
# Code, formulas, links and square brackets, which hold published figures, are passed over.
_TOKEN = re.compile(
    r"`[^`]*`|\$[^$]*\$|\[[^\]]*\](?:\([^)]*\))?|(?P<end>\n\n)"
    r"|(?P<figure>(?<![\w.-])−?\d+(?:,\d{3})*(?:\.(?P<decimals>\d+))?(?: !)?|\b(?:met|missed)\b)"
)


class Figure(NamedTuple):
    value: float
    #: A bound is never rounded down.
    is_bound: bool = False
    has_alarm: bool = False


#: A flag stands for "met" or "missed", and `...` for a number that is not from the records.
Quoted = Figure | float | bool | EllipsisType


@dataclass
class Page:
    name: str
    text: str
    changes: list[str] = field(default_factory=list)
    _place: int = 0

    @classmethod
    def read(cls, name: str) -> "Page":
        return cls(name, (ROOT / name).read_text(encoding="utf-8"))

    def quote(self, words: str, *figures: Quoted) -> None:
        """The next place with these words is followed, within its paragraph, by these figures.

        Each keeps the number of decimals that the page gives it.
        """
        pattern = re.compile(r"\s+".join(map(re.escape, words.split())))
        if (found := pattern.search(self.text, self._place)) is None:
            raise LookupError(f"{self._line()}: {words!r} is nowhere below.")
        self._place = found.end()
        for figure in figures:
            self._correct(self._next_figure(), figure)

    def row(self, label: str, *figures: Quoted) -> None:
        self.quote(f"| {label} |", *figures)

    def _next_figure(self) -> re.Match[str]:
        tokens = _TOKEN.finditer(self.text, self._place)
        token = next((each for each in tokens if each["figure"] or each["end"]), None)
        if token is None or token["end"]:
            raise LookupError(f"{self._line()}: the paragraph has too few figures.")
        return token

    def _correct(self, token: re.Match[str], figure: Quoted) -> None:
        shown, self._place = token[0], token.start()
        right = shown if figure is ... else _written(figure, len(token["decimals"] or ""))
        if right != shown:
            self.changes.append(f"{self._line()}: {shown} should be {right}")
            self.text = self.text[: token.start()] + right + self.text[token.end() :]
        self._place += len(right)

    def _line(self) -> str:
        return self.name + ":" + str(self.text.count("\n", 0, self._place) + 1)


def _written(figure: Figure | float | bool, decimals: int) -> str:
    if isinstance(figure, bool):
        return "met" if figure else "missed"
    value, is_bound, has_alarm = figure if isinstance(figure, Figure) else Figure(figure)
    if math.isnan(value):
        return "nothing"
    style = f",.{decimals}f"
    text = mean_bound_text(value, style) if is_bound else format(value, f"z{style}")
    return text.replace("-", "−") + (" !" if has_alarm else "")
