"""The figures whose panels have a row for each method, with its name on the axis."""

from collections.abc import Sequence

import pandas as pd

from ..over_seeds import has_alarm
from .base import Panel, Plot, each_method, empty_figure
from .canvas import COLUMN, LINE, Legend, PaperFigure, line_count, wrapped
from .layout import lay_out
from .looks import GREY, Look, Looks
from .panel_axes import PanelAxes, Row
from .tips import alarm_of

# In inches: the room for the names of one panel, and of two that share them.
_NAMES, _SHARED_NAMES = 1.35, 2.3
# In inches: a row whose name takes one line. That is one unit of the upright axis.
_ROW = 0.21


class RowsPlot(Plot):
    xlabel = "risk"

    def draw_row(
        self, axes: PanelAxes, y: float, cells: pd.DataFrame, look: Look, seeds: int
    ) -> dict[str, str]:
        """Returns the values for the row's tooltip."""
        raise NotImplementedError

    def choose_scales(self, panels: Sequence[PanelAxes]) -> None:
        """Of the level axes, once all the rows are drawn."""

    def looks(self, panels: Sequence[Panel], backends: Looks) -> Looks:
        """A row has a name, so it needs only its backend's colour."""
        return {
            method: Look(backends[backend].colour if backend in backends else GREY, "circle")
            for _, cells in panels
            for method, backend in zip(cells["method"], cells["backend"], strict=True)
        }

    def draw(self, panels: Sequence[Panel], looks: Looks) -> PaperFigure:
        figure, columns = empty_figure(panels)
        is_shared = columns == 2 and _share_long_names(panels)
        room = _SHARED_NAMES if is_shared else _NAMES
        for place, (axes, (_, cells)) in enumerate(zip(figure.panels, panels, strict=True)):
            self._draw_rows(axes, cells, looks, room, is_named=not is_shared or place % 2 == 0)
        self.choose_scales(figure.panels)
        figure.explanations = Legend(others=self.other_keys(figure))
        lay_out(figure, COLUMN * columns, columns, "right")  # a title may stand over the names too
        return figure

    def _draw_rows(
        self, axes: PanelAxes, cells: pd.DataFrame, looks: Looks, room: float, is_named: bool
    ) -> None:
        """From the top down. Each row is as high as its name, wrapped into the room."""
        rows, labels, top, seeds = [], {}, -0.5, cells["seed"].nunique()
        for method, own in each_method(axes, cells):
            name, mark = wrapped(method, room), " !" if has_alarm(own) else ""
            height = 1 + (line_count(name) - 1) * LINE / _ROW
            values = self.draw_row(axes, top + height / 2, own, looks[method], seeds)
            axes.tip_row(top, top + height, values | alarm_of(own))
            rows.append(Row(method + mark, height))
            labels[top + height / 2] = name + mark if is_named else mark
            top += height
        axes.name_rows(rows)
        axes.set_yticks(list(labels), list(labels.values()))
        axes.inches_high = _ROW * sum(row.height for row in rows)
        axes.set_xlabel(self.xlabel)
        axes.grid(axis="x")


def _share_long_names(panels: Sequence[Panel]) -> bool:
    """Whether some name would wrap, and each panel on the right has its neighbour's methods."""
    methods = [list(cells["method"].unique()) for _, cells in panels]
    is_long = any("\n" in wrapped(name, _NAMES) for own in methods for name in own)
    return is_long and methods[:-1:2] == methods[1::2]
