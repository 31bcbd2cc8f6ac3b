"""Risks and times: a panel for each case, and in it a row for each backend and baseline."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..naming import case_groups
from ..over_seeds import marked, summarised
from ..score_names import heading_of
from .base import Panel, RowsPlot, for_each_machine, score_panels, titled
from .canvas import SMALL, key, logarithmic
from .looks import Look, Style

_STROKE: Style = {"marker": "|", "markersize": 7, "markeredgewidth": 1.0, "linestyle": ""}
_TRAINING: Style = _STROKE | {"label": "training risk of a draw"}
_OF_MEAN: Style = _STROKE | {"label": "test error of the mean", "marker": "+", "markersize": 5.5}
_COMPILATION: Style = _STROKE | {"label": "compilation, once a shape"}
_KL_BOUND: Style = _STROKE | {"label": "the kl bound"}
# In seconds. A constant predictor would stretch the axis by several decades.
_INSTANT = 1e-3


def _draw_spread(axes: Axes, row: float, cells: pd.DataFrame, score: str, style: Style) -> None:
    """The summary over seeds, on a thin bar from the lowest seed to the highest."""
    if cells[score].count():
        axes.plot(cells[score].agg(["min", "max"]), [row, row], color=style["color"], linewidth=0.6)
        axes.plot(summarised(cells, score), row, **style)


class Risks(RowsPlot):
    caption = "Risks. Means, with bars that span the seeds."
    needs = "a finished cell"
    keys = (key(**_TRAINING), key(label="test risk of a draw", marker="o"), key(**_OF_MEAN))

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        return score_panels(table.dropna(subset=["train_risk", "test_error_mean"], how="all"))

    def draw_row(self, axes: Axes, row: int, cells: pd.DataFrame, look: Look, seeds: int) -> None:
        axes.plot(cells["train_risk"].mean(), row, color=look.colour, **_TRAINING)
        _draw_spread(axes, row - 0.16, cells, "test_risk", look.point(label="test risk of a draw"))
        below = row + 0.2 if cells["test_risk"].count() else row
        _draw_spread(axes, below, cells, "test_error_mean", _OF_MEAN | {"color": look.colour})


class UsersScore(RowsPlot):
    needs = "that score"
    keys = (key(**_KL_BOUND),)

    def __init__(self, score: str) -> None:
        self.subject = score
        self.caption = f"The {heading_of(score)}. Means, with bars that span the seeds."

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        is_scored = table.groupby(["case", "method"])[self.subject].transform("count") > 0
        return score_panels(table[is_scored])

    def draw_row(self, axes: Axes, row: int, cells: pd.DataFrame, look: Look, seeds: int) -> None:
        _draw_spread(axes, row, cells, self.subject, look.point())
        if self.subject.startswith("bound_"):
            axes.plot(cells["bound_kl"].mean(), row + 0.3, color=look.colour, **_KL_BOUND)
        text, end = marked(cells, self.subject, ".3g", len(cells)), cells[self.subject].max()
        axes.annotate(text, (end, row), (5, -2), textcoords="offset points", size=SMALL)

    def finish_panel(self, axes: Axes) -> None:
        super().finish_panel(axes)
        axes.set(xlabel=heading_of(self.subject), xmargin=0.3)


class WallTimes(RowsPlot):
    caption = (
        "Wall time of a whole fit, with its warm start, pilot and tuning. Medians, with bars that "
        "span the seeds. Baselines that take under a millisecond are left out."
    )
    needs = "a finished cell"
    keys = (key(label="fit", marker="o"), key(**_COMPILATION))

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        typical = table.groupby(["case", "method", "machine"])["wall_time"].transform("median")
        is_instant = (table["family"] == "Baseline") & (typical < _INSTANT)
        timed = table[(table["wall_time"] > 0) & ~is_instant]
        return for_each_machine(titled(case_groups(timed)), table)

    def draw_row(self, axes: Axes, row: int, cells: pd.DataFrame, look: Look, seeds: int) -> None:
        if (compiling := summarised(cells, "compile_time")) > 0:
            axes.plot(compiling, row, color=look.colour, **_COMPILATION)
        _draw_spread(axes, row, cells, "wall_time", look.point(label="fit"))

    def draw(self, panels: Sequence[Panel]) -> Figure:
        """All the panels get one scale."""
        figure = super().draw(panels)
        times = pd.concat([panel.cells[["wall_time", "compile_time"]].stack() for panel in panels])
        limits = times[times > 0].min() / 2, times.max() * 2
        for axes in figure.axes:
            axes.set(xlabel="wall time, seconds", xlim=limits)
            logarithmic(axes, "x")
            axes.locator_params(axis="x", numticks=4)
        return figure
