"""Curves against the size of the problem: the VB gap, the excess risk and the wall time."""

import math

import numpy as np
import pandas as pd
from matplotlib.transforms import ScaledTranslation

from ..naming import case_groups, setting_of
from ..over_seeds import has_alarm, statistic_of
from ..rates import with_a_rate
from .base import Panel, Plot, each_method, fitted, for_each_machine, score_panels, titled
from .canvas import key
from .curves import GAP_KEYS, draw_gaps, draw_ranges
from .looks import Looks, Style
from .panel_axes import PanelAxes, ticks_of
from .tips import alarm_of, number

# An estimated gap can be a little below zero.
_LINEAR_BELOW = 0.1
_WIDE_RANGE = 30
_MOST_TICKS = 8
_ORACLE: Style = {"label": "oracle inequality", "linestyle": ":", "linewidth": 1.0, "markersize": 3}
_EXAMPLES, _DIMENSION, _SECONDS = "training examples n", "dimension d", "wall time, seconds"
# The option of the data that varies, the score that measures it, and the label of the axis.
_SIZES = (("rows", "examples", _EXAMPLES), ("features", "dimension", _DIMENSION))
# In a strip, the markers at one size stand in lines of so many, so many inches apart.
_IN_A_LINE, _PITCH = 5, 0.095
_STRIP_PADDING = 0.08

#: The cells that did not finish: by status, then by size, then by method.
Unfinished = dict[str, dict[float, dict[str, pd.DataFrame]]]


class VbGap(Plot):
    title = "The VB gap against the dimension"
    caption = "Each point is a mean, and its bar runs from the lowest seed to the highest."
    needs = "VB gaps on cases that differ only in the option features"
    keys = GAP_KEYS

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        known = table[table["vb_gap"].notna() & (table["family"] != "Truth")]
        found = score_panels(known, without=["features"])
        return [each for each in found if min(each.cells[["case", "dimension"]].nunique()) > 1]

    def draw_panel(self, axes: PanelAxes, cells: pd.DataFrame, looks: Looks) -> None:
        for method, own in each_method(axes, cells):
            places = dict(list(own.groupby("dimension")))
            draw_gaps(axes, places, _DIMENSION, looks[method])
            draw_ranges(axes, places, "vb_gap", looks[method])
        axes.finish(_DIMENSION, "VB gap, nats", "x")
        least, most = cells["vb_gap"].agg(["min", "max"])
        if most < _WIDE_RANGE * max(least, _LINEAR_BELOW):
            axes.show_zero()
        else:
            axes.logarithmic("y", None if least > _LINEAR_BELOW else _LINEAR_BELOW)
            axes.autoscale()
        if len(dimensions := sorted(cells["dimension"].unique())) <= _MOST_TICKS:
            axes.set_xticks(dimensions)


class Rates(Plot):
    title = "The excess risk against the number of examples"
    caption = "Each point is a geometric mean over seeds, which is what the stated slopes fit."
    needs = "a known excess risk at three values of rows"
    keys = (key(**_ORACLE),)
    has_own_dashes = True

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        return score_panels(with_a_rate(table), without=["rows"])

    def draw_panel(self, axes: PanelAxes, cells: pd.DataFrame, looks: Looks) -> None:
        for method, own in each_method(axes, cells):
            risks = own.set_index("examples")[["excess_risk", "oracle_excess_risk"]]
            means = np.exp(np.log(risks.where(risks > 0)).groupby("examples").mean())
            axes.plot(means["excess_risk"], **looks[method].curve(linestyle="-"))
            if means["oracle_excess_risk"].count():
                axes.plot(means["oracle_excess_risk"], **looks[method].point() | _ORACLE)
            for size, seeds in own.groupby("examples"):
                (excess, limit), where = means.loc[size], {_EXAMPLES: number(size)}
                axes.flag(size, excess, {"!": has_alarm(seeds)})
                axes.tip(size, excess, where | {"excess risk": number(excess)} | alarm_of(seeds))
                axes.tip(size, limit, where | {"the oracle inequality's limit": number(limit)})
        axes.finish(_EXAMPLES, "excess risk of a draw", "x", "y")


class Scaling(Plot):
    title = "Time against the size of the problem"
    caption = (
        "Each point is a median wall time, without compilation. A marker in a grey strip stands "
        "for a backend that did not finish at that size."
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

    def draw_panel(self, axes: PanelAxes, cells: pd.DataFrame, looks: Looks) -> None:
        unfinished: Unfinished = {}
        xlabel = cells["size_label"].iloc[0]
        for method, own in each_method(axes, cells):
            times = {}
            for size, seeds in own.groupby("size"):
                lost, times[size] = seeds[seeds["status"] != "ok"], np.nan
                if 2 * len(lost) >= len(seeds):
                    status = lost["status"].mode()[0]
                    at_size = unfinished.setdefault(status, {}).setdefault(size, {})
                    at_size[method] = lost[lost["status"] == status]
                    continue
                # A seed that ran out of time was slower than any that finished.
                seconds = seeds["wall_time"].mask(seeds["status"] == "timeout", np.inf)
                times[size] = time = statistic_of("wall_time").over(seconds)
                axes.flag(size, time, {"!": has_alarm(seeds)})
                values = {xlabel: number(size), _SECONDS: number(time) + ("*" if len(lost) else "")}
                axes.tip(size, time, values | alarm_of(seeds))
            axes.plot(list(times), list(times.values()), **looks[method].curve())
        axes.set_xlim(cells["size"].min() / 1.5, cells["size"].max() * 1.5)
        if not np.isfinite(axes.dataLim.ymax):  # nothing finished
            axes.set_ylim(0.1, 10)
        axes.finish(xlabel, _SECONDS, "x", "y")
        if unfinished:
            _draw_unfinished(axes, unfinished, looks)


def _sizes(cells: pd.DataFrame, option: str, score: str) -> pd.Series:
    """A cell that did not finish has no size of its own, so it takes that of its case."""
    asked = cells["details"].map(lambda details: setting_of(details, option))
    ratio = (cells[score] / asked).median()
    measured = cells.groupby("case")[score].transform("median")
    return measured.fillna(asked if np.isnan(ratio) else asked * ratio)


def _draw_unfinished(axes: PanelAxes, unfinished: Unfinished, looks: Looks) -> None:
    """Make the panel taller by a strip above the times for each status."""
    (low, high), ticks, inches = axes.get_ylim(), ticks_of(axes.yaxis), axes.inches_high

    def time_at(height: float) -> float:
        return low * (high / low) ** (height / inches)

    for status in sorted(unfinished, key=lambda status: status != "timeout"):
        lines = math.ceil(max(map(len, unfinished[status].values())) / _IN_A_LINE)
        bottom = axes.inches_high + _STRIP_PADDING / 2
        axes.inches_high = top = bottom + lines * _PITCH + _STRIP_PADDING
        axes.axhspan(time_at(bottom), time_at(top), color="0.94", linewidth=0)
        ticks[time_at((bottom + top) / 2)] = status
        for size, methods in unfinished[status].items():
            for rank, (method, cells) in enumerate(methods.items()):
                line, place = divmod(rank, _IN_A_LINE)
                y = time_at(top - _STRIP_PADDING / 2 - _PITCH * (line + 0.5))
                nudge = _PITCH * (place - (min(len(methods), _IN_A_LINE) - 1) / 2)
                shifted = axes.transData + ScaledTranslation(nudge, 0, axes.figure.dpi_scale_trans)
                with axes.drawing(method):
                    axes.plot(size, y, transform=shifted, **looks[method].point(clip_on=False))
                    values = {axes.get_xlabel(): number(size), status: cells["reason"].iloc[0]}
                    axes.tip(size, y, values, shifted)
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.set_ylim(low, time_at(axes.inches_high))
