"""A table of text, ready for the terminal, the page or a file."""

from dataclasses import dataclass
from typing import NamedTuple


class Row(NamedTuple):
    label: str
    values: list[str]
    #: Of the backend, if the row is one.
    family: str = ""
    has_alarm: bool = False

    @property
    def marked_label(self) -> str:
        return f"{self.label} !" if self.has_alarm else self.label


@dataclass(frozen=True)
class Grid:
    caption: str
    headings: list[str]
    rows: list[Row]
    #: The heading of the rows' labels.
    corner: str = "backend"
    #: What its files are called, if it has files of its own.
    name: str = ""
    #: How many of the first columns hold words, not numbers.
    text_columns: int = 0
    #: False if its caption says all, and the report's legend would describe other statistics.
    follows_legend: bool = True
