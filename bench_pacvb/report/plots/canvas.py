"""What the figures share: their size and type, panels, axes and legends."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from ..machines import by_machine, once
from ..naming import CaseName, case_groups, panel_titles
from ..over_seeds import has_alarm
from .looks import GREY, PALE, Look, Style

#: In inches: one column of a two-column paper. Two panels side by side fill the page's width.
COLUMN = 3.4
PANEL_HEIGHT = 2.4
SMALL = 6.5
ALARM = "#b3261e"

_MARKS = {
    "!": "an alarm on some seed",
    "*": "some seeds only",
    "†": "a constant predictor beats it",
    "≥": "a lower estimate",
}
_LEGEND_LINE = 0.135
_LETTER_WIDTH = 0.052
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


class Panel(NamedTuple):
    title: str
    cells: pd.DataFrame
    #: The quantity that it shows, for a kind of figure that has a choice.
    subject: str = ""


def fitted(table: pd.DataFrame) -> pd.DataFrame:
    """The cells of backends, whatever became of them."""
    return table[~table["family"].isin(["Baseline", "Probe"])]


def finished(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["status"] == "ok"]


def titled(groups: Iterable[tuple[CaseName, pd.DataFrame]], subject: str = "") -> list[Panel]:
    cases = dict(groups)
    titles = panel_titles(list(cases))
    return [
        Panel(title, cells, subject) for title, cells in zip(titles, cases.values(), strict=True)
    ]


def score_panels(table: pd.DataFrame, without: Sequence[str] = ()) -> list[Panel]:
    return titled(case_groups(once(table), without))


def for_each_machine(panels: Iterable[Panel], among: pd.DataFrame) -> list[Panel]:
    return [
        Panel(panel.title + machine, cells, panel.subject)
        for panel in panels
        for machine, cells in by_machine(panel.cells, among)
    ]


def wrapped(text: str, width: int, lines: int = 4) -> str:
    return textwrap.fill(text, width, max_lines=lines, placeholder="…", break_on_hyphens=False)


def panel_figure(
    titles: Sequence[str],
    heights: Sequence[float] | None = None,
    side: Literal["center", "right"] = "center",
) -> tuple[Figure, list[Axes]]:
    """One panel fills a column, and more go two abreast. `heights` leave out the titles."""
    columns = min(2, len(titles))
    texts = [wrapped(title, 46) for title in titles]
    own = np.array(heights or [PANEL_HEIGHT] * len(titles))
    rows = [own[start : start + columns].max() for start in range(0, len(own), columns)]
    title_height = 0.12 * max(text.count("\n") for text in texts)
    figure = PaperFigure(
        figsize=(COLUMN * columns, sum(rows) + title_height * len(rows)), layout="constrained"
    )
    places = figure.add_gridspec(len(rows), columns, height_ratios=rows)
    for number, text in enumerate(texts):
        figure.add_subplot(places[divmod(number, columns)]).set_title(text, loc=side, y=1.0)
    return figure, figure.axes


def key(label: str, **style: Any) -> Line2D:
    plain: Style = {"color": GREY, "linestyle": "", "markersize": 4.5}
    return Line2D([], [], label=label, **plain | style)


def add_legend(
    figure: Figure, looks: Mapping[str, Look], others: Sequence[Artist] = (), *, solid: bool = False
) -> None:
    """Below the panels, in room that is added for it. `solid` if dashes mean something else."""
    handles = [*(look.handle(label, solid) for label, look in looks.items()), *others]
    if not handles:
        return
    labels = [wrapped(str(handle.get_label()), 44, 2) for handle in handles]
    widest = max(len(line) for label in labels for line in label.split("\n"))
    columns = int(np.clip(figure.get_figwidth() // (0.38 + _LETTER_WIDTH * widest), 1, len(labels)))
    lines = sum(label.count("\n") + 1 for label in labels)
    figure.set_figheight(figure.get_figheight() + 0.1 + _LEGEND_LINE * -(-lines // columns))
    figure.legend(
        handles,
        labels,
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        labelspacing=0.3,
        columnspacing=1.2,
        handletextpad=0.5,
    )


def _plain(value: float, position: Any = None) -> str:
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
    axis.set_major_formatter(FuncFormatter(_plain))
    # Minor ticks would take most of the time to draw.
    axis.set_minor_locator(NullLocator())


def flag(axes: Axes, x: float, y: float, text: str) -> None:
    if text:
        offset: Style = {"xytext": (3, 1.5), "textcoords": "offset points"}
        axes.annotate(text, (x, y), color=ALARM, fontsize=SMALL, **offset).set_in_layout(False)


def mark_keys(panels: Iterable[Panel], marks: str = "") -> list[Line2D]:
    """For the alarms in these panels, and for each of the other `marks` that was drawn."""
    marks += "!" * any(has_alarm(panel.cells) for panel in panels)
    return [key(f"{mark}  {meaning}") for mark, meaning in _MARKS.items() if mark in marks]


def row_names(axes: Axes, methods: Mapping[str, pd.DataFrame]) -> None:
    """For a panel with a line for each method, from the top down."""
    names = [wrapped(name, 24, 3) + " !" * has_alarm(cells) for name, cells in methods.items()]
    axes.set_yticks(range(len(names)), names, linespacing=0.95)
    axes.tick_params(axis="y", length=0)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(axis="x")


def rows_figure(panels: Sequence[Panel]) -> tuple[Figure, list[Axes]]:
    """For `row_names`. Titles keep right, where long names cannot push them off the page."""
    heights = [_rows_height(panel.cells) for panel in panels]
    return panel_figure([panel.title for panel in panels], heights, "right")


def _rows_height(cells: pd.DataFrame) -> float:
    methods = cells["method"].unique()
    lines = max(wrapped(name, 24, 3).count("\n") for name in methods)
    return 0.7 + len(methods) * (0.19 + 0.07 * lines)


def by_method(cells: pd.DataFrame, label: str = "method") -> dict[str, pd.DataFrame]:
    return dict(iter(cells.groupby(label, sort=False)))
