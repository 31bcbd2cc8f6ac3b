"""Figures of the results table: a panel a case, and in it a line a backend."""

from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter

from .style import FAMILY_COLOURS, GREY, wrapped


class Mark(NamedTuple):
    """One kind of point: its legend entry, its shape, and whether it is filled."""

    label: str
    shape: str
    filled: bool = True

    def draw(
        self, axes: Axes, values: pd.Series, line: float, colour: str, how: str = "mean"
    ) -> None:
        """The centre over seeds, on a thin bar from the lowest seed to the highest."""
        if (values := values.dropna()).empty:
            return
        axes.plot([values.min(), values.max()], [line, line], color=colour, lw=1, alpha=0.5)
        axes.add_line(self.point([values.agg(how)], [line], colour))

    def point(self, x: list[float], y: list[float], colour: str) -> Line2D:
        face = colour if self.filled else "white"
        return Line2D(x, y, marker=self.shape, color=colour, mfc=face, ls="", label=self.label)


TEST = Mark("test risk of a draw", "o")
TRAIN = Mark("training risk of a draw", "o", filled=False)
MEAN = Mark("test error of the mean", "x")
CERTIFIED = Mark("certified kl bound", "D")
ESTIMATED = Mark("estimate of the bound", "D", filled=False)
HOLDOUT = Mark("holdout bound of the mean", "|")
WALL = Mark("fit (median)", "o")
COMPILE = Mark("compilation, once a shape", "s", filled=False)

Line = tuple[Axes, pd.DataFrame, int, str]


def _panels(table: pd.DataFrame, marks: list[Mark], label: str) -> tuple[Figure, list[Line]]:
    """The empty figure, and for each backend of each case its axes, cells, height and colour."""
    cases = list(table.groupby("case", sort=False))
    columns = min(2, len(cases))
    rows = -(-len(cases) // columns)
    most = max(case.loc[case["status"] == "ok", "method"].nunique() for _, case in cases)
    figure = Figure(figsize=(5 * columns, 0.4 + rows * (1.1 + 0.27 * max(most, 2))))
    figure.set_layout_engine("constrained")
    lines = []
    for number, (title, case) in enumerate(cases, start=1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set_title(wrapped(title, 52), loc="left")
        axes.set_xlabel(label)
        axes.grid(axis="x", color="#e4e4e4")
        axes.xaxis.set_major_locator(MaxNLocator(5))
        methods = list(case[case["status"] == "ok"].groupby("method", sort=False))
        names = [wrapped(name, 28) + " !" * int(any(cells["alarms"])) for name, cells in methods]
        axes.set_yticks(range(len(methods)), names)
        axes.set_ylim(max(len(methods), 1) - 0.4, -0.6)
        if not methods:
            axes.text(0.5, 0.5, "no cell finished", ha="center", transform=axes.transAxes)
        for line, (_, cells) in enumerate(methods):
            lines.append((axes, cells, line, FAMILY_COLOURS.get(cells["family"].iloc[0], GREY)))
    handles = [mark.point([], [], GREY) for mark in marks]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    return figure, lines


def risk_figure(table: pd.DataFrame) -> Figure:
    figure, lines = _panels(table, [TRAIN, TEST, MEAN], "risk")
    for axes, cells, line, colour in lines:
        TRAIN.draw(axes, cells["train_risk"], line - 0.22, colour)
        TEST.draw(axes, cells["test_risk"], line, colour)
        MEAN.draw(axes, cells["test_error_mean"], line + 0.22, colour)
    return figure


def tightness_figure(table: pd.DataFrame) -> Figure:
    table = table[table["family"] != "Baseline"]
    figure, lines = _panels(table, [TEST, CERTIFIED, ESTIMATED, HOLDOUT], "risk")
    for axes, cells, line, colour in lines:
        HOLDOUT.draw(axes, cells["bound_holdout"], line + 0.25, GREY)
        bounded = cells[cells["bound_kl"].notna()]
        if bounded.empty:
            TEST.draw(axes, cells["test_risk"], line, colour)
            axes.annotate(
                "no bound",
                (cells["test_risk"].max(), line),
                xytext=(8, 0),
                textcoords="offset points",
                va="center",
                color=GREY,
            )
            continue
        ends = [bounded["test_risk"].mean(), bounded["bound_kl"].mean()]
        axes.plot(ends, [line, line], color=colour, lw=0.7, ls=":")
        TEST.draw(axes, bounded["test_risk"], line, colour)
        mark = CERTIFIED if (bounded["bound_status"] == "certified").all() else ESTIMATED
        mark.draw(axes, bounded["bound_kl"], line, colour)
    for axes in figure.axes:
        axes.set_xlim(left=0)
    return figure


def wall_time_figure(table: pd.DataFrame) -> Figure:
    figure, lines = _panels(table, [WALL, COMPILE], "wall time in seconds")
    for axes, cells, line, colour in lines:
        if (compiling := cells["compile_time"].max()) > 0:
            COMPILE.draw(axes, pd.Series([compiling]), line, colour)
        WALL.draw(axes, cells["wall_time"], line, colour, "median")
    times = table[["wall_time", "compile_time"]].stack()
    if (times := times[times > 0]).any():
        for axes in figure.axes:
            axes.set_xscale("log")
            axes.set_xlim(times.min() / 4, times.max() * 4)
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            axes.xaxis.set_minor_formatter(NullFormatter())
    return figure
