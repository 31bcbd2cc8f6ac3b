"""What every kind of figure does: choose its panels, lay them out, draw each, add a legend."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..machines import by_machine, once
from ..naming import CaseName, case_groups, panel_titles
from ..over_seeds import with_alarm
from .canvas import COLUMN, PaperFigure, add_legend, key, line_count, wrapped
from .looks import Look, looks_of


class Panel(NamedTuple):
    title: str
    cells: pd.DataFrame


def fitted(table: pd.DataFrame) -> pd.DataFrame:
    """The cells of backends, whatever became of them."""
    return table[~table["family"].isin(["Baseline", "Probe"])]


def titled(cases: dict[CaseName, pd.DataFrame]) -> list[Panel]:
    return list(map(Panel, panel_titles(list(cases)), cases.values()))


def score_panels(table: pd.DataFrame, without: Sequence[str] = ()) -> list[Panel]:
    """One for each case, or for the cases that differ only in `without`. Machines are pooled."""
    return titled(case_groups(once(table), without))


def for_each_machine(panels: Iterable[Panel], among: pd.DataFrame) -> list[Panel]:
    return [
        Panel(title + machine, own)
        for title, cells in panels
        for machine, own in by_machine(cells, among)
    ]


class Plot:
    """A kind of figure. One panel fills a column of a paper, and more go two abreast."""

    #: The report's caption, and what a table needs for there to be a panel.
    caption: str
    needs: str
    #: What it shows, if the report has several figures of this kind. It goes in the file's name.
    subject = ""
    #: Past so many, the report starts another figure.
    most_panels = 8
    #: The legend has each of these whose label is that of something drawn.
    keys: Sequence[Artist] = ()
    #: True if dashes tell quantities apart, and not the variants of a backend.
    has_own_dashes = False
    #: True if it is also given the cells that repeat a fit on one split.
    shows_repeats = False
    title_side: Literal["center", "right"] = "center"

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        raise NotImplementedError

    def draw_panel(self, axes: Axes, cells: pd.DataFrame, looks: dict[str, Look]) -> None:
        raise NotImplementedError

    def height(self, cells: pd.DataFrame) -> float:
        """Of a panel without its title, in inches."""
        return 2.4

    def looks(self, cells: pd.DataFrame) -> dict[str, Look]:
        return looks_of(cells)

    def legend(self, looks: dict[str, Look], labels_drawn: set[str]) -> list[Artist]:
        dashes = {"linestyle": "-"} if self.has_own_dashes else {}
        methods = [key(label=name, **look.curve(**dashes)) for name, look in looks.items()]
        return [*methods, *(each for each in self.keys if each.get_label() in labels_drawn)]

    def draw(self, panels: Sequence[Panel]) -> Figure:
        figure = self._empty_figure(panels)
        looks = self.looks(pd.concat([panel.cells for panel in panels]))
        for axes, panel in zip(figure.axes, panels, strict=True):
            self.draw_panel(axes, panel.cells, looks)
        labels = {label for axes in figure.axes for label in axes.get_legend_handles_labels()[1]}
        add_legend(figure, self.legend(looks, labels))
        return figure

    def _empty_figure(self, panels: Sequence[Panel]) -> Figure:
        columns = min(2, len(panels))
        titles = [wrapped(panel.title, 46) for panel in panels]
        heights = [self.height(panel.cells) for panel in panels]
        rows = [max(heights[start : start + columns]) for start in range(0, len(panels), columns)]
        title_height = 0.12 * (max(map(line_count, titles)) - 1)
        size = COLUMN * columns, sum(rows) + title_height * len(rows)
        figure = PaperFigure(figsize=size, layout="constrained")
        places = figure.add_gridspec(len(rows), columns, height_ratios=rows)
        for number, title in enumerate(titles):
            figure.add_subplot(places[number]).set_title(title, loc=self.title_side, y=1.0)
        return figure


class RowsPlot(Plot):
    """Each panel has a row for each method, from the top down, with its name on the axis."""

    # There, long names cannot push a title off the page.
    title_side = "right"

    def draw_row(self, axes: Axes, row: int, cells: pd.DataFrame, look: Look, seeds: int) -> None:
        raise NotImplementedError

    def finish_panel(self, axes: Axes) -> None:
        axes.set_xlabel("risk")
        axes.locator_params(axis="x", nbins=4)

    def height(self, cells: pd.DataFrame) -> float:
        names = [wrapped(method, 24, 3) for method in cells["method"].unique()]
        return 0.7 + len(names) * (0.12 + 0.07 * max(map(line_count, names)))

    def legend(self, looks: dict[str, Look], labels_drawn: set[str]) -> list[Artist]:
        return super().legend({}, labels_drawn)

    def draw_panel(self, axes: Axes, cells: pd.DataFrame, looks: dict[str, Look]) -> None:
        names = []
        for row, (method, own) in enumerate(cells.groupby("method", sort=False)):
            look = looks[method]._replace(variant=0)
            self.draw_row(axes, row, own, look, cells["seed"].nunique())
            names.append(with_alarm(wrapped(method, 24, 3), own))
        axes.set_yticks(range(len(names)), names, linespacing=0.95)
        axes.tick_params(axis="y", length=0)
        axes.set_ylim(len(names) - 0.4, -0.6)
        axes.grid(axis="x")
        self.finish_panel(axes)
