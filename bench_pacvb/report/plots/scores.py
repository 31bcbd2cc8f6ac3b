"""Risks and times: a panel for each case, and in it a line for each backend and baseline."""

from collections.abc import Iterator, Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..naming import case_groups
from ..over_seeds import marked, summarised
from ..score_names import heading_of
from . import canvas
from .canvas import Panel
from .looks import Look, Style, looks_of

_TRAINING: Style = {"marker": "|", "markersize": 7, "markeredgewidth": 1.0, "linestyle": ""}
_OF_MEAN: Style = {"marker": "+", "markersize": 5.5, "markeredgewidth": 1.0, "linestyle": ""}
_COMPILATION = _TICK = _TRAINING
# In seconds. A constant predictor would stretch the axis by several decades.
_INSTANT = 1e-3


def risk_panels(table: pd.DataFrame) -> list[Panel]:
    return canvas.score_panels(table.dropna(subset=["train_risk", "test_error_mean"], how="all"))


def time_panels(table: pd.DataFrame) -> list[Panel]:
    typical = table.groupby(["case", "method", "machine"])["wall_time"].transform("median")
    is_instant = (table["family"] == "Baseline") & (typical < _INSTANT)
    timed = table[(table["wall_time"] > 0) & ~is_instant]
    return canvas.for_each_machine(canvas.titled(case_groups(timed)), table)


def _figure(panels: Sequence[Panel]) -> tuple[Figure, list[tuple[Axes, int, pd.DataFrame, Look]]]:
    """The empty figure, and for each method of each case its axes, height, cells and look."""
    figure, every_axes = canvas.rows_figure(panels)
    looks = looks_of(panel.cells for panel in panels)

    def lines() -> Iterator[tuple[Axes, int, pd.DataFrame, Look]]:
        for axes, panel in zip(every_axes, panels, strict=True):
            canvas.row_names(axes, methods := canvas.by_method(panel.cells))
            for line, (method, cells) in enumerate(methods.items()):
                yield axes, line, cells, looks[method]._replace(variant=0)

    return figure, list(lines())


def _spread(axes: Axes, values: pd.Series, centre: float, line: float, style: Style) -> None:
    """The centre over seeds, on a thin bar from the lowest seed to the highest."""
    if values.count():
        axes.plot([values.min(), values.max()], [line, line], color=style["color"], linewidth=0.6)
        axes.plot(centre, line, **style)


def draw_risks(panels: Sequence[Panel]) -> Figure:
    figure, lines = _figure(panels)
    for axes, line, cells, look in lines:
        test, of_mean = cells["test_risk"], cells["test_error_mean"]
        colour: Style = {"color": look.colour}
        axes.plot(cells["train_risk"].mean(), line, **_TRAINING | colour)
        _spread(axes, test, test.mean(), line - 0.16, look.point())
        _spread(axes, of_mean, of_mean.mean(), line + 0.2 * bool(test.count()), _OF_MEAN | colour)
    for axes in figure.axes:
        axes.set_xlabel("risk")
        axes.locator_params(axis="x", nbins=4)
    keys = [
        canvas.key("training risk of a draw", **_TRAINING),
        canvas.key("test risk of a draw", marker="o"),
        canvas.key("test error of the mean", **_OF_MEAN),
        *canvas.mark_keys(panels),
    ]
    canvas.add_legend(figure, {}, keys)
    return figure


def users_score_panels(table: pd.DataFrame, score: str) -> list[Panel]:
    is_scored = table.groupby(["case", "method"])[score].transform("count") > 0
    panels = canvas.score_panels(table[is_scored])
    return [panel._replace(subject=score) for panel in panels]


def draw_users_score(panels: Sequence[Panel]) -> Figure:
    (figure, lines), score = _figure(panels), panels[0].subject
    is_bound = score.startswith("bound_")
    for axes, line, cells, look in lines:
        _spread(axes, cells[score], summarised(cells, score), line, look.point())
        if is_bound:
            axes.plot(cells["bound_kl"].mean(), line + 0.3, color=look.colour, **_TICK)
        text, end = marked(cells, score, ".3g", len(cells)), cells[score].max()
        axes.annotate(text, (end, line), (5, -2), textcoords="offset points", size=canvas.SMALL)
        axes.set(xlabel=heading_of(score), xmargin=0.3)
        axes.locator_params(axis="x", nbins=4)
    marks = "".join(text.get_text() for axes in figure.axes for text in axes.texts)
    keys = [canvas.key("the kl bound", **_TICK)] if is_bound else []
    canvas.add_legend(figure, {}, [*keys, *canvas.mark_keys(panels, marks)])
    return figure


def draw_times(panels: Sequence[Panel]) -> Figure:
    figure, lines = _figure(panels)
    for axes, line, cells, look in lines:
        if (compiling := summarised(cells, "compile_time")) > 0:
            axes.plot(compiling, line, color=look.colour, **_COMPILATION)
        _spread(axes, cells["wall_time"], summarised(cells, "wall_time"), line, look.point())
    times = pd.concat([panel.cells[["wall_time", "compile_time"]].stack() for panel in panels])
    for axes in figure.axes:
        axes.set(xlabel="wall time, seconds", xlim=(times[times > 0].min() / 2, times.max() * 2))
        canvas.logarithmic(axes, "x")
        axes.locator_params(axis="x", numticks=4)
    keys = [canvas.key("fit", marker="o"), canvas.key("compilation, once a shape", **_COMPILATION)]
    canvas.add_legend(figure, {}, [*keys, *canvas.mark_keys(panels)])
    return figure
