"""The size and type of the figures, and their axes, marks and legends."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from ..over_seeds import those_that_apply
from .looks import GREY, PALE, Style

#: In inches: one column of a two-column paper. Two panels side by side fill the page's width.
COLUMN = 3.4
SMALL = 6.5

_ALARM_COLOUR = "#b3261e"
_MARKS = {
    "!": "an alarm on some seed",
    "*": "some seeds only",
    "†": "a constant predictor beats it",
    "≥": "a lower estimate",
}
_LEGEND_LINE, _LETTER_WIDTH = 0.135, 0.052  # in inches
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # users' names may hold dollar signs
    "font.size": 7.5,
    "axes.titlesize": 7.5,
    "figure.titlesize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": PALE,
    "grid.linewidth": 0.5,
    "hatch.linewidth": 0.6,
    "pdf.fonttype": 42,  # publishers refuse Type 3
}


@contextmanager
def house_style() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a user's name in another script
        yield


class PaperFigure(Figure):
    """Keeps its style when a user saves it, and shows in a notebook without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with house_style():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        stream = io.BytesIO()
        self.savefig(stream, format="png", dpi=150)
        return stream.getvalue()


def wrapped(text: str, width: int, lines: int = 4) -> str:
    return textwrap.fill(text, width, max_lines=lines, placeholder="…", break_on_hyphens=False)


def line_count(text: str) -> int:
    return text.count("\n") + 1


def longest_line(texts: Sequence[str]) -> int:
    return max(len(line) for text in texts for line in text.split("\n"))


def key(**style: Any) -> Line2D:
    """An entry of a legend, in grey."""
    plain: Style = {"color": GREY, "linestyle": "", "markersize": 4.5}
    return Line2D([], [], **plain | style)


def add_legend(figure: Figure, keys: Sequence[Artist]) -> None:
    """Below the panels, in room that is added for it. It also explains each mark that is drawn."""
    drawn = "".join(text.get_text() for axes in figure.axes for text in axes.texts)
    row_names = [name.get_text() for axes in figure.axes for name in axes.get_yticklabels()]
    if any(name.endswith(" !") for name in row_names):
        drawn += "!"
    keys = [*keys, *(key(label=f"{mark}  {_MARKS[mark]}") for mark in _MARKS if mark in drawn)]
    if not keys:
        return
    labels = [wrapped(str(each.get_label()), 44, 2) for each in keys]
    column_width = 0.38 + _LETTER_WIDTH * longest_line(labels)
    columns = int(np.clip(figure.get_figwidth() // column_width, 1, len(labels)))
    lines = math.ceil(sum(map(line_count, labels)) / columns)
    figure.set_figheight(figure.get_figheight() + 0.1 + _LEGEND_LINE * lines)
    spacing: Style = {"labelspacing": 0.3, "columnspacing": 1.2, "handletextpad": 0.5}
    figure.legend(keys, labels, loc="outside lower center", ncols=columns, frameon=False, **spacing)


def _tick_label(value: float, position: int) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:g}".replace("-", "−")


def logarithmic(axes: Axes, which: Literal["x", "y"], linear_below: float | None = None) -> None:
    """Call it after drawing. With `linear_below`, the axis passes through zero."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    set_scale = axes.set_xscale if which == "x" else axes.set_yscale
    if linear_below is None:
        set_scale("log")
        low, high = sorted(axis.get_view_interval())
        powers_of_ten = np.floor(np.log10(high)) - np.ceil(np.log10(low)) + 1
        if high < 30 * low or powers_of_ten < 2:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    else:
        set_scale("symlog", linthresh=linear_below, linscale=0.5)
    axis.set_major_formatter(FuncFormatter(_tick_label))
    # Minor ticks would take most of the time to draw.
    axis.set_minor_locator(NullLocator())


def finish_axes(axes: Axes, xlabel: str, ylabel: str, *log_axes: Literal["x", "y"]) -> None:
    axes.set(xlabel=xlabel, ylabel=ylabel)
    axes.grid()
    for which in log_axes:
        logarithmic(axes, which)


def flag(axes: Axes, x: float, y: float, marks: dict[str, bool]) -> None:
    """Write, beside a point, those of the marks that apply."""
    if text := those_that_apply(marks):
        note = axes.annotate(
            text, (x, y), (3, 1.5), textcoords="offset points", color=_ALARM_COLOUR, size=SMALL
        )
        note.set_in_layout(False)
