"""What every kind of figure does: choose its panels, draw each, explain them and lay them out."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.lines import Line2D

from ..machines import by_machine, once
from ..naming import CaseName, case_groups, panel_titles
from .canvas import COLUMN, Key, Legend, PaperFigure, key
from .layout import lay_out
from .looks import Looks, method_looks
from .panel_axes import PanelAxes
from .tips import MARKS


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


def each_method(axes: PanelAxes, cells: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each method with its cells. What the loop's body draws belongs to that method."""
    for method, own in cells.groupby("method", sort=False):
        with axes.drawing(method):
            yield method, own


def empty_figure(panels: Sequence[Panel]) -> tuple[PaperFigure, int]:
    """With axes for each panel. The number is how many stand abreast."""
    figure, columns = PaperFigure(), min(2, len(panels))
    for panel in panels:
        figure.add_panel(math.ceil(len(panels) / columns), columns, panel.title)
    return figure, columns


class Plot:
    """A kind of figure. On paper one panel fills a column, and more go two abreast."""

    #: On the page, both stand above the figure.
    title: str
    caption: str
    #: Most figures have none, since a paper gives them a caption.
    title_on_paper = ""
    #: What a table needs for there to be a panel.
    needs: str
    #: What it shows, if the report has several figures of this kind. It goes in the file's name.
    subject = ""
    #: Past so many, the report starts another file.
    most_panels = 8
    #: The most panels that stand side by side on the page.
    abreast_on_page = 3
    #: The legend has each of these whose label is that of something drawn.
    keys: Sequence[Key] = ()
    #: True if dashes tell quantities apart, and not the variants of a backend.
    has_own_dashes = False
    #: True if it is also given the cells that repeat a fit on one split.
    shows_repeats = False
    #: The column whose values each get a look.
    label_column = "method"

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        raise NotImplementedError

    def looks(self, panels: Sequence[Panel], backends: Looks) -> Looks:
        every = pd.concat([panel.cells for panel in panels])
        return method_looks(every, self.label_column, backends)

    def draw_panel(self, axes: PanelAxes, cells: pd.DataFrame, looks: Looks) -> None:
        raise NotImplementedError

    def draw(self, panels: Sequence[Panel], looks: Looks) -> PaperFigure:
        figure, columns = empty_figure(panels)
        for axes, (_, cells) in zip(figure.panels, panels, strict=True):
            self.draw_panel(axes, cells, looks)
        figure.explanations = Legend(self.method_keys(figure, looks), self.other_keys(figure))
        lay_out(figure, COLUMN * columns, columns, title=self.title_on_paper)
        return figure

    def method_keys(self, figure: PaperFigure, looks: Looks) -> list[Key]:
        """A key has a line only if its method has one, as a line hides part of the marker."""
        has_line: dict[str, bool] = {}
        for axes in figure.panels:
            for artist, method in axes.owners.items():
                is_curve = isinstance(artist, Line2D) and np.size(artist.get_xdata()) > 1
                has_line[method] = is_curve or has_line.get(method, False)
        dashes = {"linestyle": "-"} if self.has_own_dashes else {}
        return [
            key(label=name, **look.curve(**dashes) if has_line[name] else look.point())
            for name, look in looks.items()
            if name in has_line
        ]

    def other_keys(self, figure: PaperFigure) -> list[Key]:
        """Of the quantities and the marks that are drawn."""
        labels = {each.get_label() for axes in figure.panels for each in axes.get_children()}
        written = "".join(text.get_text() for axes in figure.panels for text in axes.texts)
        if any(name.endswith(" !") for axes in figure.panels for name, _ in axes.rows):
            written += "!"
        marks = [key(label=f"{mark} {MARKS[mark]}") for mark in MARKS if mark in written]
        return [*(each for each in self.keys if each.get_label() in labels), *marks]
