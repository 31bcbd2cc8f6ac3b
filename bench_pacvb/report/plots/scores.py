"""Risks and times: a panel for each case, and in it a row for each backend and baseline."""

from collections.abc import Sequence

import pandas as pd

from ..naming import case_groups
from ..over_seeds import summarised
from ..score_names import heading_of
from .base import Panel, for_each_machine, score_panels, titled
from .canvas import key
from .looks import Look, Style
from .panel_axes import PanelAxes
from .rows import RowsPlot
from .tips import number, scores_of, spread_of

_STROKE: Style = {"marker": "|", "markersize": 7, "markeredgewidth": 1.2, "linestyle": ""}
_TRAINING: Style = _STROKE | {"label": "training risk of a draw"}
_OF_DRAW: Style = {"label": "test risk of a draw", "marker": "o", "markersize": 4.2}
_OF_MEAN: Style = {"label": "test error of the mean", "marker": "D", "markersize": 3.2, "mfc": "w"}
_COMPILATION: Style = _STROKE | {"label": "compilation, once a shape"}
_KL_BOUND: Style = _STROKE | {"label": "the kl bound"}
# In seconds. A constant predictor would stretch the axis by several decades.
_INSTANT = 1e-3


def _draw_spread(axes: PanelAxes, y: float, cells: pd.DataFrame, score: str, style: Style) -> None:
    """The summary over seeds, on a thin bar from the lowest seed to the highest."""
    if count := (values := cells[score]).count():
        if count > 1:
            axes.plot([values.min(), values.max()], [y, y], color=style["color"], linewidth=0.6)
        axes.plot(summarised(cells, score), y, **style)


class Risks(RowsPlot):
    title = "Training and test risks"
    caption = "Each mark is a mean, and its bar runs from the lowest seed to the highest."
    needs = "a finished cell"
    keys = (key(**_TRAINING), key(**_OF_DRAW), key(**_OF_MEAN))

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        return score_panels(table.dropna(subset=["train_risk", "test_error_mean"], how="all"))

    def draw_row(
        self, axes: PanelAxes, y: float, cells: pd.DataFrame, look: Look, seeds: int
    ) -> dict[str, str]:
        colour: Style = {"color": look.colour}
        if cells["train_risk"].count():
            axes.plot(cells["train_risk"].mean(), y, **_TRAINING | colour)
        apart = 0.17 if cells["test_risk"].count() else 0
        _draw_spread(axes, y - apart, cells, "test_risk", _OF_DRAW | colour)
        _draw_spread(axes, y + apart, cells, "test_error_mean", _OF_MEAN | colour)
        return (
            scores_of(cells, {_TRAINING["label"]: "train_risk"}, seeds)
            | scores_of(cells, {_OF_DRAW["label"]: "test_risk"}, seeds)
            | spread_of(cells["test_risk"], "that risk over the seeds")
            | scores_of(cells, {_OF_MEAN["label"]: "test_error_mean"}, seeds)
            | spread_of(cells["test_error_mean"], "that error over the seeds")
        )


class UsersScore(RowsPlot):
    caption = "Each dot is a mean, and its bar runs from the lowest seed to the highest."
    needs = "that score"
    keys = (key(**_KL_BOUND),)

    def __init__(self, score: str) -> None:
        self.subject, self.xlabel = score, heading_of(score)
        self.title = f"The {self.xlabel}"

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        is_scored = table.groupby(["case", "method"])[self.subject].transform("count") > 0
        return score_panels(table[is_scored])

    def draw_row(
        self, axes: PanelAxes, y: float, cells: pd.DataFrame, look: Look, seeds: int
    ) -> dict[str, str]:
        _draw_spread(axes, y, cells, self.subject, look.point())
        values = scores_of(cells, {self.xlabel: self.subject}, len(cells), ".3g")
        values |= spread_of(cells[self.subject])
        if self.subject.startswith("bound_"):
            axes.plot(cells["bound_kl"].mean(), y, color=look.colour, **_KL_BOUND)
            values |= scores_of(cells, {"kl bound": "bound_kl"}, len(cells))
        axes.write_value(y, values[self.xlabel])
        return values


class WallTimes(RowsPlot):
    title = "Time to fit"
    caption = (
        "The wall time of a whole fit, with its warm start, pilot and tuning. Each dot is a "
        "median, and its bar runs from the quickest seed to the slowest. Baselines that take "
        "under a millisecond are left out."
    )
    needs = "a finished cell"
    keys = (key(label="fit", marker="o"), key(**_COMPILATION))
    xlabel = "wall time, seconds"

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        typical = table.groupby(["case", "method", "machine"])["wall_time"].transform("median")
        is_instant = (table["family"] == "Baseline") & (typical < _INSTANT)
        timed = table[(table["wall_time"] > 0) & ~is_instant]
        return for_each_machine(titled(case_groups(timed)), table)

    def draw_row(
        self, axes: PanelAxes, y: float, cells: pd.DataFrame, look: Look, seeds: int
    ) -> dict[str, str]:
        values = scores_of(cells, {self.xlabel: "wall_time"}, seeds)
        values |= spread_of(cells["wall_time"])
        if (compiling := summarised(cells, "compile_time")) > 0:
            axes.plot(compiling, y, color=look.colour, **_COMPILATION)
            values["compilation, seconds"] = number(compiling)
        _draw_spread(axes, y, cells, "wall_time", look.point(label="fit"))
        return values

    def choose_scales(self, panels: Sequence[PanelAxes]) -> None:
        """All the panels get one scale."""
        quickest = min(axes.dataLim.xmin for axes in panels)
        slowest = max(axes.dataLim.xmax for axes in panels)
        for axes in panels:
            axes.set_xlim(quickest / 2, slowest * 2)
            axes.logarithmic("x")
