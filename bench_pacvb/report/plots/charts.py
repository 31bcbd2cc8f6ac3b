"""The charts that cells recorded."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..naming import case_groups
from ..over_seeds import has_alarm
from .base import Panel, Plot, for_each_machine, titled
from .canvas import finish_axes, flag, key, logarithmic, wrapped
from .looks import DASHES, Look

_MOST_MARKERS = 8
# An axis whose values span more than this factor is logarithmic.
_WIDE_RANGE = 100
_MOST_DECADES = 6


def chart_titles(table: pd.DataFrame) -> list[str]:
    return list(dict.fromkeys(title for charts in table["charts"] for title in charts))


class Chart(Plot):
    """Of the chart with this title. Each of its series has one kind of dash in all the panels."""

    needs = "that chart"
    has_own_dashes = True

    def __init__(self, title: str) -> None:
        self.subject, self.caption = title, f"{title}. Means over seeds."

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        """Apart for each machine, since a chart may be of times."""
        cells = table.loc[[self.subject in charts for charts in table["charts"]]]
        lengths = {len(line) for each in cells["charts"] for line in each[self.subject].values()}
        # Charts of a single point make a curve together, across the cases that differ only in λ.
        cases = case_groups(cells, without=["lam", "lam_per_example"] if lengths == {1} else [])
        return for_each_machine(titled(cases), table)

    def draw(self, panels: Sequence[Panel]) -> Figure:
        self._dashes: dict[str, str] = {}
        figure = super().draw(panels)
        figure.suptitle(wrapped(self.subject, int(15 * figure.get_figwidth())))
        figure.set_figheight(figure.get_figheight() + 0.25)
        return figure

    def draw_panel(self, axes: Axes, cells: pd.DataFrame, looks: dict[str, Look]) -> None:
        for number, (method, own) in enumerate(cells.groupby("method", sort=False)):
            points = pd.concat([pd.DataFrame(charts[self.subject]) for charts in own["charts"]])
            curves = points.groupby(points.columns[0]).mean()
            step = math.ceil(len(curves) / _MOST_MARKERS)
            for name, curve in curves.dropna(axis=1, how="all").items():
                dash = self._dashes.setdefault(name, DASHES[len(self._dashes) % len(DASHES)])
                style = looks[method].curve(linestyle=dash)
                if dash != "-":
                    style["markersize"] /= 2
                axes.plot(curve, markevery=(number % step, step), **style)
                end = curve.last_valid_index()
                flag(axes, end, curve[end], {"!": has_alarm(own)})
        finish_axes(axes, curves.index.name, curves.columns[0] if curves.shape[1] == 1 else "")
        _choose_scales(axes)

    def legend(self, looks: dict[str, Look], labels_drawn: set[str]) -> list[Artist]:
        series = [key(label=name, linestyle=dash, lw=1.0) for name, dash in self._dashes.items()]
        return [*super().legend(looks, labels_drawn), *(series if len(series) > 1 else [])]


def _spans_widely(values: np.ndarray) -> bool:
    return bool(values.size and values.min() > 0 and values.max() > _WIDE_RANGE * values.min())


def _choose_scales(axes: Axes) -> None:
    if not (lines := [np.asarray(line.get_xydata()) for line in axes.get_lines()]):
        return
    if lines[0][:, 0].min() > 0 and _spans_widely(np.diff(lines[0][:, 0])):
        logarithmic(axes, "x")
    values = np.concatenate([line[:, 1] for line in lines])
    values = values[np.isfinite(values)]
    peaks = np.array([np.nanmax(abs(line[:, 1])) for line in lines])
    peaks = peaks[peaks > 0]
    if _spans_widely(values):
        logarithmic(axes, "y")
    elif _spans_widely(peaks):  # a linear axis would flatten the lowest curve against zero
        smallest = max(peaks.min() / 10, peaks.max() / 10**_MOST_DECADES)
        logarithmic(axes, "y", linear_below=10 ** np.floor(np.log10(smallest)))
        axes.autoscale()
    else:
        axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
