"""The VB gap against the dimension, with a line for each family."""

import pandas as pd
from matplotlib.axes import Axes

from ..over_seeds import has_alarm
from .base import Panel, Plot, score_panels
from .canvas import finish_axes, flag, key, logarithmic
from .looks import Look

# An estimated gap can be a little below zero.
_LINEAR_BELOW = 0.1
_WIDE_RANGE = 30
_KNOWN, _ESTIMATED = "log Z known", "log Z estimated"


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
