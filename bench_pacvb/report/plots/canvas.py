"""The size and type of the figures, and the measure of their text."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.textpath import TextToPath

from .looks import GREY, PALE, Style
from .panel_axes import SMALL, PanelAxes

#: In inches: one column of a two-column paper. Two panels side by side fill the page's width.
COLUMN = 3.4
#: In points: a figure's title; a panel's, and the labels of axes; ticks and legends.
TITLE, LARGE, MEDIUM = 8.0, 7.5, 7.0
#: From one baseline to the next, in inches, with a little to spare.
LINE = 0.125

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # users' names may hold dollar signs
    "font.size": SMALL,
    "axes.titlesize": LARGE,
    "axes.labelsize": LARGE,
    "figure.titlesize": TITLE,
    "xtick.labelsize": MEDIUM,
    "ytick.labelsize": MEDIUM,
    "legend.fontsize": MEDIUM,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "grid.color": PALE,
    "grid.linewidth": 0.5,
    "hatch.linewidth": 0.6,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3
}


@contextmanager
def house_style() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a user's name in another script
        yield


#: A sample of a line, a marker or a bar, whose label says what it stands for.
Key = Line2D | Patch


class Legend(NamedTuple):
    methods: Sequence[Key] = ()
    #: Of the quantities and the marks.
    others: Sequence[Key] = ()
    #: Sentences to go below.
    notes: Sequence[str] = ()


class PaperFigure(Figure):
    """Keeps its style when a user saves it, and shows in a notebook without pyplot."""

    #: Unabridged, for the page to lay out in its own way.
    explanations = Legend()
    #: The case that all the panels are of, if their own headings do not say.
    case = ""

    @property
    def panels(self) -> list[PanelAxes]:
        return [axes for axes in self.axes if isinstance(axes, PanelAxes)]

    def add_panel(self, rows: int, columns: int, heading: str) -> PanelAxes:
        axes = PanelAxes(self, rows, columns, len(self.axes) + 1)
        self.add_subplot(axes)
        axes.heading = heading
        return axes

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with house_style():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        stream = io.BytesIO()
        self.savefig(stream, format="png", dpi=150)
        return stream.getvalue()


def key(**style: Any) -> Line2D:
    """An entry of a legend, in grey."""
    plain: Style = {"color": GREY, "linestyle": "", "markersize": 4.5}
    return Line2D([], [], **plain | style)


@cache
def _letter_width(letter: str, font: FontProperties) -> float:
    """In inches. It is measured between two bars, or a space would have none."""
    among, alone = (
        TextToPath().get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{letter}|", "||")
    )
    return (among - alone) / 72


def widest(texts: Iterable[str], size: float = MEDIUM) -> float:
    """The width of the longest line, in inches."""
    font = FontProperties(size=size)
    lines = [line for text in texts for line in text.split("\n")]
    widths = {letter: _letter_width(letter, font) for letter in set("".join(lines))}
    return max((sum(map(widths.__getitem__, line)) for line in lines), default=0.0)


def wrapped(text: str, inches: float, size: float = MEDIUM, lines: int = 5) -> str:
    """Broken into lines that fit the width. What needs more than so many lines is cut short."""
    if (whole := widest([text], size)) <= inches:
        return text
    for letters in range(int(len(text) * inches / whole) + 3, 1, -1):
        broken = textwrap.fill(
            text, letters, max_lines=lines, placeholder="…", break_on_hyphens=False
        )
        if widest([broken], size) <= inches:
            return broken
    return "…"


def line_count(text: str) -> int:
    return text.count("\n") + 1
