"""The charts that cells recorded."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..naming import case_groups
from ..over_seeds import has_alarm
from .base import Panel, Plot, each_method, for_each_machine, titled
from .canvas import Key, PaperFigure, key
from .looks import DASHES, Looks
from .panel_axes import PanelAxes
from .tips import alarm_of, number

_MOST_MARKERS = 8
# A curve of more points has tooltips only at its markers.
_MOST_TIPS = 30
# An axis whose values span more than this factor is logarithmic.
_WIDE_RANGE = 100
_MOST_DECADES = 6


def chart_titles(table: pd.DataFrame) -> list[str]:
    return list(dict.fromkeys(title for charts in table["charts"] for title in charts))


class Chart(Plot):
    """Of the chart with this title. Each of its series has one kind of dash in all the panels."""

    caption = "Each curve is a mean over seeds."
    needs = "that chart"
    has_own_dashes = True

    def __init__(self, title: str) -> None:
        self.subject = self.title = self.title_on_paper = title
        self._dashes: dict[str, str] = {}

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        """Apart for each machine, since a chart may be of times."""
        cells = table.loc[[self.subject in charts for charts in table["charts"]]]
        lengths = {len(line) for each in cells["charts"] for line in each[self.subject].values()}
        # Charts of a single point make a curve together, across the cases that differ only in λ.
        cases = case_groups(cells, without=["lam", "lam_per_example"] if lengths == {1} else [])
        return for_each_machine(titled(cases), table)

    def draw_panel(self, axes: PanelAxes, cells: pd.DataFrame, looks: Looks) -> None:
        for rank, (method, own) in enumerate(each_method(axes, cells)):
            points = pd.concat([pd.DataFrame(charts[self.subject]) for charts in own["charts"]])
            curves = points.groupby(xlabel := points.columns[0]).mean()
            # Methods start their markers at different places, so that few hide others.
            step = math.ceil(len(curves) / _MOST_MARKERS)
            marked = sorted({*range(rank % step, len(curves), step), len(curves) - 1})
            for name, curve in curves.dropna(axis=1, how="all").items():
                dash = self._dashes.setdefault(name, DASHES[len(self._dashes) % len(DASHES)])
                style = looks[method].curve(linestyle=dash)
                if dash != "-":
                    style["markersize"] /= 2
                axes.plot(curve.index, curve.to_numpy(), markevery=marked, **style)
                end = curve.last_valid_index()
                axes.flag(end, curve[end], {"!": has_alarm(own)})
                for x, y in (curve if len(curve) <= _MOST_TIPS else curve.iloc[marked]).items():
                    axes.tip(x, y, {xlabel: number(x), name: number(y)} | alarm_of(own))
        axes.finish(xlabel, curves.columns[0] if curves.shape[1] == 1 else "")
        _choose_scales(axes, [np.asarray(line.get_xydata()) for line in axes.lines])

    def other_keys(self, figure: PaperFigure) -> list[Key]:
        series = [key(label=name, linestyle=dash, lw=1.0) for name, dash in self._dashes.items()]
        return [*(series if len(series) > 1 else []), *super().other_keys(figure)]


def _spans_widely(values: np.ndarray) -> bool:
    return bool(values.size and values.min() > 0 and values.max() > _WIDE_RANGE * values.min())


def _choose_scales(axes: PanelAxes, lines: Sequence[np.ndarray]) -> None:
    if not lines:
        return
    if lines[0][:, 0].min() > 0 and _spans_widely(np.diff(lines[0][:, 0])):
        axes.logarithmic("x")
    values = np.concatenate([line[:, 1] for line in lines])
    values = values[np.isfinite(values)]
    peaks = np.array([np.nanmax(abs(line[:, 1])) for line in lines])
    peaks = peaks[peaks > 0]
    if _spans_widely(values):
        axes.logarithmic("y")
    elif _spans_widely(peaks):  # a linear axis would flatten the lowest curve against zero
        smallest = max(peaks.min() / 10, peaks.max() / 10**_MOST_DECADES)
        axes.logarithmic("y", linear_below=10 ** np.floor(np.log10(smallest)))
        axes.autoscale()
    else:
        axes.show_zero()
