"""A table of text, ready for the terminal, the page or a file."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

ALARM = "!"
#: What each mark in an entry means, unless its table gives it another meaning.
MARKS = {
    "~": "~ marks an estimate, which certifies nothing.",
    "≥": "≥ marks a lower estimate.",
    "≤": "≤ marks a time at the least effort tried, where less may do.",
    "*": "* marks a value that only some seeds have.",
    "†": "† marks a bound that a constant predictor beats.",
    ALARM: "! marks an alarm on some seed.",
    "vacuous": "A vacuous bound is 1 or more.",
    "–": "– means that there is no value.",
}


class Row(NamedTuple):
    label: str
    values: list[str]
    #: Of the backend, if the row is one.
    family: str = ""
    has_alarm: bool = False
    #: The places of its values that are the best of their kind.
    best: frozenset[int] = frozenset()

    @property
    def marked_label(self) -> str:
        return f"{self.label} {ALARM}" if self.has_alarm else self.label


@dataclass(frozen=True)
class Grid:
    caption: str
    headings: list[str]
    rows: list[Row]
    #: The heading of the rows' labels.
    corner: str = "backend"
    #: What its files are called or, if it shares them with other tables, its label in LaTeX.
    name: str = ""
    #: How many of the first columns hold words, not numbers.
    text_columns: int = 0
    #: What a file adds to the caption. The page says it once, for all its tables.
    note: str = ""
    #: The sentences that say which values are the best, for the files that show those in bold.
    bold_means: str = ""
    marks: Mapping[str, str] = field(default_factory=lambda: MARKS)

    def legend(self, shown: Iterable[tuple[Row, int]]) -> list[str]:
        """The sentences on the marks of these entries, each a row and a place among its values."""
        used, has_bold = set[str](), False
        for row, place in shown:
            has_bold |= place in row.best
            if row.has_alarm:
                used.add(ALARM)
            if place >= self.text_columns:
                used.update(mark for mark in self.marks if mark in row.values[place])
            elif row.values[place].endswith(f" {ALARM}"):  # other signs there are users' text
                used.add(ALARM)
        unexplained = [mark for mark in self.marks if f"{mark} marks" not in self.caption]
        sentences = [self.marks[mark] for mark in unexplained if mark in used]
        return [self.bold_means, *sentences] if has_bold else sentences

    @property
    def whole_legend(self) -> list[str]:
        return self.legend((row, place) for row in self.rows for place in range(len(row.values)))
