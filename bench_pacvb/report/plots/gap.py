"""The VB gap against the dimension, with a line for each family."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from ..over_seeds import has_alarm
from . import canvas
from .canvas import Panel
from .looks import looks_of

# An estimated gap can be a little below zero.
_LINEAR_BELOW = 0.1
_WIDE_RANGE = 30


def panels(table: pd.DataFrame) -> list[Panel]:
    known = table[table["vb_gap"].notna() & (table["family"] != "Truth")]
    found = canvas.score_panels(known, without=["features"])
    return [each for each in found if min(each.cells[["case", "dimension"]].nunique()) > 1]


def draw(panels: Sequence[Panel]) -> Figure:
    figure, every_axes = canvas.panel_figure([panel.title for panel in panels])
    looks = looks_of(panel.cells for panel in panels)
    for axes, panel in zip(every_axes, panels, strict=True):
        for method, cells in canvas.by_method(panel.cells).items():
            look, groups = looks[method], cells.groupby("dimension")
            gaps = groups["vb_gap"].agg(["mean", "min", "max"])
            axes.plot(gaps["mean"], **look.line())
            axes.vlines(gaps.index, gaps["min"], gaps["max"], look.colour, linewidth=0.6)
            for dimension, own in groups:
                sources, gap = set(own["vb_gap_source"]), gaps.loc[dimension, "mean"]
                axes.plot(dimension, gap, **look.point(hollow=sources != {"truth"}))
                marks = "≥" * ("lower estimate" in sources) + "!" * has_alarm(own)
                canvas.flag(axes, dimension, gap, marks)
        axes.set(xlabel="dimension d", ylabel="VB gap, nats")
        axes.grid()
        canvas.logarithmic(axes, "x")
        least, most = panel.cells["vb_gap"].agg(["min", "max"])
        if most < _WIDE_RANGE * max(least, _LINEAR_BELOW):
            axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
        else:
            canvas.logarithmic(axes, "y", None if least > _LINEAR_BELOW else _LINEAR_BELOW)
            axes.autoscale()
        if len(dimensions := panel.cells["dimension"].unique()) <= 8:
            axes.set_xticks(dimensions)
    seen = {source for panel in panels for source in panel.cells["vb_gap_source"]}
    keys = [canvas.key("log Z known", marker="o")] * ("truth" in seen)
    keys += [canvas.key("log Z estimated", marker="o", markerfacecolor="white")] * (
        seen != {"truth"}
    )
    keys += canvas.mark_keys(panels, "≥" * ("lower estimate" in seen))
    canvas.add_legend(figure, looks, keys)
    return figure
