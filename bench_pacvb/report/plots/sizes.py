"""Curves against the size of the problem: the VB gap, the excess risk and the wall time."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from ..naming import case_groups, setting_of
from ..over_seeds import has_alarm, statistic_of
from ..rates import with_a_rate
from .base import Panel, Plot, fitted, for_each_machine, score_panels, titled
from .canvas import SMALL, finish_axes, flag, key, logarithmic
from .looks import GREY, Look, Style

# An estimated gap can be a little below zero.
_LINEAR_BELOW = 0.1
_WIDE_RANGE = 30
_KNOWN, _ESTIMATED = "log Z known", "log Z estimated"
_DOTTED: Style = {"linestyle": (0, (1, 2)), "linewidth": 1.0, "markersize": 3}
_ORACLE: Style = _DOTTED | {"label": "oracle inequality"}
# The option of the data that varies, the score that measures it, and the label of the axis.
_SIZES = (("rows", "examples", "training examples n"), ("features", "dimension", "dimension d"))
_STRIP_HEIGHT = 0.085  # of the panel's
_NUDGE = 5 / 72  # in inches, between markers at one size


class VbGap(Plot):
    caption = "The VB gap against the dimension. Means, with bars that span the seeds."
    needs = "VB gaps on cases that differ only in the option features"
    keys = (key(label=_KNOWN, marker="o"), key(label=_ESTIMATED, marker="o", mfc="white"))

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        known = table[table["vb_gap"].notna() & (table["family"] != "Truth")]
        found = score_panels(known, without=["features"])
        return [each for each in found if min(each.cells[["case", "dimension"]].nunique()) > 1]

    def draw_panel(self, axes: Axes, cells: pd.DataFrame, looks: dict[str, Look]) -> None:
        for method, own in cells.groupby("method", sort=False):
            look = looks[method]
            gaps = own.groupby("dimension")["vb_gap"].agg(["mean", "min", "max"])
            axes.plot(gaps["mean"], **look.line())
            axes.vlines(gaps.index, gaps["min"], gaps["max"], look.colour, linewidth=0.6)
            for dimension, seeds in own.groupby("dimension"):
                sources, gap = set(seeds["vb_gap_source"]), gaps.loc[dimension, "mean"]
                label = _KNOWN if sources == {"truth"} else _ESTIMATED
                axes.plot(dimension, gap, **look.point(hollow=label == _ESTIMATED, label=label))
                marks = {"≥": "lower estimate" in sources, "!": has_alarm(seeds)}
                flag(axes, dimension, gap, marks)
        finish_axes(axes, "dimension d", "VB gap, nats", "x")
        least, most = cells["vb_gap"].agg(["min", "max"])
        if most < _WIDE_RANGE * max(least, _LINEAR_BELOW):
            axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
        else:
            logarithmic(axes, "y", None if least > _LINEAR_BELOW else _LINEAR_BELOW)
            axes.autoscale()
        if len(dimensions := cells["dimension"].unique()) <= 8:
            axes.set_xticks(dimensions)


class Rates(Plot):
    caption = "Excess risk against n: geometric means over seeds, which are what the slopes fit."
    needs = "a known excess risk at three values of rows"
    keys = (key(**_ORACLE),)

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        return score_panels(with_a_rate(table), without=["rows"])

    def draw_panel(self, axes: Axes, cells: pd.DataFrame, looks: dict[str, Look]) -> None:
        for method, own in cells.groupby("method", sort=False):
            risks = own.set_index("examples")[["excess_risk", "oracle_excess_risk"]]
            means = np.exp(np.log(risks.where(risks > 0)).groupby("examples").mean())
            axes.plot(means["excess_risk"], **looks[method].curve())
            axes.plot(means["oracle_excess_risk"], **looks[method].point() | _ORACLE)
            for size, seeds in own.groupby("examples"):
                flag(axes, size, means.loc[size, "excess_risk"], {"!": has_alarm(seeds)})
        finish_axes(axes, "training examples n", "excess risk of a draw", "x", "y")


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
