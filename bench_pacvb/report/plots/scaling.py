"""Wall time against the number of examples and against the dimension."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation

from ..naming import CaseName, case_groups, setting_of
from ..over_seeds import has_alarm, statistic_of
from . import canvas
from .canvas import Panel
from .looks import GREY, Look, Style, looks_of


class Axis(NamedTuple):
    metric: str
    label: str


#: By the option of the data that varies.
_AXES = {
    "rows": Axis("examples", "training examples n"),
    "features": Axis("dimension", "dimension d"),
}
_STRIP_HEIGHT = 0.085
_NUDGE = 5 / 72


def panels(table: pd.DataFrame) -> list[Panel]:
    found = []
    for option, axis in _AXES.items():
        for panel in canvas.titled(_varying(canvas.fitted(table), option), option):
            cells = panel.cells
            # A cell that did not finish has no size of its own, so it takes that of its case.
            asked = pd.Series([setting_of(each, option) for each in cells["details"]], cells.index)
            ratio = (cells[axis.metric] / asked).median()
            sizes = cells.groupby("case")[axis.metric].transform("median")
            sized = cells.assign(size=sizes.fillna(asked * (1 if np.isnan(ratio) else ratio)))
            found.append(panel._replace(cells=sized[sized["size"] > 0]))
    timed = canvas.for_each_machine(found, table)
    return [each for each in timed if each.cells["size"].nunique() > 1]


def _varying(table: pd.DataFrame, option: str) -> list[tuple[CaseName, pd.DataFrame]]:
    groups = case_groups(table, without=[option])
    return [(name, cells) for name, cells in groups if cells["case"].nunique() > 1]


def _outcomes(cells: pd.DataFrame) -> pd.DataFrame:
    """By size, the median time; or, unless most seeds finished, what became of the others."""
    rows = {}
    for size, own in cells.groupby("size"):
        lost = own.loc[own["status"] != "ok", "status"]
        # A seed that ran out of time was slower than any that finished.
        times = own["wall_time"].mask(own["status"] == "timeout", np.inf).dropna()
        is_timed = 2 * len(lost) < len(own)
        time = statistic_of("wall_time").over(times)
        outcome = (time, "") if is_timed else (np.nan, lost.mode().iloc[0])
        rows[size] = (*outcome, is_timed and has_alarm(own))
    return pd.DataFrame(rows.values(), index=list(rows), columns=["time", "status", "has_alarm"])


def draw(panels: Sequence[Panel]) -> Figure:
    figure, every_axes = canvas.panel_figure([panel.title for panel in panels], [2.7] * len(panels))
    looks = looks_of(panel.cells for panel in panels)
    for axes, (_, cells, option) in zip(every_axes, panels, strict=True):
        outcomes = {method: _outcomes(own) for method, own in canvas.by_method(cells).items()}
        for method, own in outcomes.items():
            axes.plot(own["time"], **looks[method].curve())
            for size, time in own.loc[own["has_alarm"], "time"].items():
                canvas.flag(axes, size, time, "!")
        axes.set(xlabel=_AXES[option].label, ylabel="wall time, seconds")
        axes.set_xlim(cells["size"].min() / 1.4, cells["size"].max() * 1.4)
        if not any(own["time"].count() for own in outcomes.values()):
            axes.set_ylim(0.1, 10)
        canvas.logarithmic(axes, "x")
        canvas.logarithmic(axes, "y")
        axes.grid()
        _draw_unfinished(axes, outcomes, looks)
    canvas.add_legend(figure, looks, canvas.mark_keys(panels))
    return figure


def _draw_unfinished(axes: Axes, outcomes: dict[str, pd.DataFrame], looks: dict[str, Look]) -> None:
    """In a strip above the times for each status."""
    lost: dict[str, dict[float, list[str]]] = {}
    for method, own in outcomes.items():
        for size, status in own.loc[own["status"] != "", "status"].items():
            lost.setdefault(status, {}).setdefault(size, []).append(method)
    if not lost:
        return
    (low, high), room = axes.get_ylim(), 1 - _STRIP_HEIGHT * len(lost)
    ticks = [tick for tick in axes.get_yticks() if low <= tick <= high]
    axes.set_yticks(ticks)
    axes.set_ylim(low, low * (high / low) ** (1 / room))
    for number, status in enumerate(sorted(lost, key=lambda status: status != "timeout")):
        middle = room + _STRIP_HEIGHT * (number + 0.5)
        band = [middle - 0.45 * _STRIP_HEIGHT], [middle + 0.45 * _STRIP_HEIGHT]
        axes.fill_between([0, 1], *band, color="0.93", linewidth=0, transform=axes.transAxes)
        place: Style = {"ha": "right", "va": "center", "transform": axes.transAxes}
        axes.text(-0.015, middle, status, color=GREY, fontsize=canvas.SMALL, **place)
        for size, methods in lost[status].items():
            for rank, method in enumerate(methods):
                nudge = _NUDGE * (rank - (len(methods) - 1) / 2)
                shift = ScaledTranslation(nudge, 0, axes.figure.dpi_scale_trans)
                transform = axes.get_xaxis_transform() + shift
                axes.plot(size, middle, transform=transform, scaley=False, **looks[method].point())
