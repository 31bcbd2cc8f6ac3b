"""Wall time against the number of examples and against the dimension."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from ..naming import case_groups, setting_of
from ..over_seeds import has_alarm, statistic_of
from .base import Panel, Plot, fitted, for_each_machine, titled
from .canvas import SMALL, finish_axes, flag
from .looks import GREY, Look, Style

# The option of the data that varies, the score that measures it, and the label of the axis.
_SIZES = (("rows", "examples", "training examples n"), ("features", "dimension", "dimension d"))
_STRIP_HEIGHT = 0.085  # of the panel's
_NUDGE = 5 / 72  # in inches, between markers at one size


class Scaling(Plot):
    caption = (
        "Median wall time against the size of the problem, without compilation. A marker in a "
        "strip above did not finish."
    )
    needs = "cases that differ only in the option rows, or features"

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        found = []
        for option, score, label in _SIZES:
            cases = case_groups(fitted(table), without=[option])
            varying = {name: cells for name, cells in cases.items() if cells["case"].nunique() > 1}
            for title, cells in titled(varying):
                sized = cells.assign(size=_sizes(cells, option, score), size_label=label)
                found.append(Panel(title, sized[sized["size"] > 0]))
        return [each for each in for_each_machine(found, table) if each.cells["size"].nunique() > 1]

    def height(self, cells: pd.DataFrame) -> float:
        return 2.7

    def draw_panel(self, axes: Axes, cells: pd.DataFrame, looks: dict[str, Look]) -> None:
        unfinished: dict[str, dict[float, list[str]]] = {}
        for method, own in cells.groupby("method", sort=False):
            times = pd.Series(np.nan, sorted(own["size"].unique()))
            for size, seeds in own.groupby("size"):
                lost = seeds.loc[seeds["status"] != "ok", "status"]
                if 2 * len(lost) >= len(seeds):
                    unfinished.setdefault(lost.mode()[0], {}).setdefault(size, []).append(method)
                    continue
                # A seed that ran out of time was slower than any that finished.
                seconds = seeds["wall_time"].mask(seeds["status"] == "timeout", np.inf)
                times[size] = statistic_of("wall_time").over(seconds)
                flag(axes, size, times[size], {"!": has_alarm(seeds)})
            axes.plot(times, **looks[method].curve())
        axes.set_xlim(cells["size"].min() / 1.4, cells["size"].max() * 1.4)
        if not np.isfinite(axes.dataLim.ymax):  # nothing finished
            axes.set_ylim(0.1, 10)
        finish_axes(axes, cells["size_label"].iloc[0], "wall time, seconds", "x", "y")
        if unfinished:
            _draw_unfinished(axes, unfinished, looks)


def _sizes(cells: pd.DataFrame, option: str, score: str) -> pd.Series:
    """A cell that did not finish has no size of its own, so it takes that of its case."""
    asked = cells["details"].map(lambda details: setting_of(details, option))
    ratio = (cells[score] / asked).median()
    measured = cells.groupby("case")[score].transform("median")
    return measured.fillna(asked if np.isnan(ratio) else asked * ratio)


def _draw_unfinished(
    axes: Axes, lost: dict[str, dict[float, list[str]]], looks: dict[str, Look]
) -> None:
    """In a strip above the times for each status. `lost` has the methods by status and size."""
    (low, high), room = axes.get_ylim(), 1 - _STRIP_HEIGHT * len(lost)
    ticks = [tick for tick in axes.get_yticks() if low <= tick <= high]
    axes.set_yticks(ticks)
    axes.set_ylim(low, low * (high / low) ** (1 / room))
    for number, status in enumerate(sorted(lost, key=lambda status: status != "timeout")):
        middle = room + _STRIP_HEIGHT * (number + 0.5)
        band = [middle - 0.45 * _STRIP_HEIGHT], [middle + 0.45 * _STRIP_HEIGHT]
        axes.fill_between([0, 1], *band, color="0.93", linewidth=0, transform=axes.transAxes)
        place: Style = {"ha": "right", "va": "center", "transform": axes.transAxes}
        axes.text(-0.015, middle, status, color=GREY, fontsize=SMALL, **place)
        for size, methods in lost[status].items():
            for rank, method in enumerate(methods):
                nudge = _NUDGE * (rank - (len(methods) - 1) / 2)
                shift = ScaledTranslation(nudge, 0, axes.figure.dpi_scale_trans)
                transform = axes.get_xaxis_transform() + shift
                axes.plot(size, middle, transform=transform, scaley=False, **looks[method].point())
