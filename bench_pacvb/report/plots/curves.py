"""The charts that cells recorded, and the excess risk against n."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..naming import case_groups
from ..over_seeds import has_alarm
from ..rates import rates
from . import canvas
from .canvas import Panel
from .looks import DASHES, Style, looks_of

_MOST_MARKERS = 8
# An axis whose values span more than this factor is logarithmic.
_WIDE_RANGE = 100
_MOST_DECADES = 6


def chart_titles(table: pd.DataFrame) -> list[str]:
    return list(dict.fromkeys(title for charts in table["charts"] for title in charts))


def chart_panels(table: pd.DataFrame, title: str) -> list[Panel]:
    """Apart for each machine, since a chart may be of times."""
    cells = table[np.array([title in charts for charts in table["charts"]], dtype=bool)]
    # Charts of a single point make a curve together, across the cases that differ only in λ.
    is_point = all(len(line) == 1 for charts in cells["charts"] for line in charts[title].values())
    groups = case_groups(cells, ["lam", "lam_per_example"] if is_point else [])
    return canvas.for_each_machine(canvas.titled(groups, title), table)


def _mean_curves(cells: pd.DataFrame, title: str) -> pd.DataFrame:
    """A column a series, indexed by the first, with the mean over seeds at each position."""
    points = pd.concat([pd.DataFrame(charts[title]) for charts in cells["charts"]])
    return points.groupby(points.columns[0]).mean()


def draw_chart(panels: Sequence[Panel]) -> Figure:
    figure, every_axes = canvas.panel_figure([panel.title for panel in panels])
    looks, dashes = looks_of(panel.cells for panel in panels), dict[str, str]()
    for axes, (_, case, title) in zip(every_axes, panels, strict=True):
        for number, (method, cells) in enumerate(canvas.by_method(case).items()):
            curves, look = _mean_curves(cells, title), looks[method]
            axes.set(xlabel=curves.index.name, ylabel=curves.columns[0] * (curves.shape[1] == 1))
            step = -(-len(curves) // _MOST_MARKERS)
            for name, curve in curves.dropna(axis=1, how="all").items():
                dash = dashes.setdefault(name, DASHES[len(dashes) % len(DASHES)])
                style = look.curve(linestyle=dash)
                if dash != "-":
                    style["markersize"] /= 2
                axes.plot(curve, markevery=(number % step, step), **style)
                end = curve.last_valid_index()
                canvas.flag(axes, end, curve[end], "!" * has_alarm(cells))
        axes.grid()
        _choose_scales(axes)
    figure.suptitle(canvas.wrapped(panels[0].subject, int(15 * figure.get_figwidth())))
    figure.set_figheight(figure.get_figheight() + 0.25)
    keys = [canvas.key(name, linestyle=dash, linewidth=1.0) for name, dash in dashes.items()]
    keys = [*(keys if len(keys) > 1 else []), *canvas.mark_keys(panels)]
    canvas.add_legend(figure, looks, keys, solid=True)
    return figure


def _spans_widely(values: np.ndarray) -> bool:
    return bool(values.size and values.min() > 0 and values.max() > _WIDE_RANGE * values.min())


def _choose_scales(axes: Axes) -> None:
    if not (lines := [np.asarray(line.get_xydata()) for line in axes.get_lines()]):
        return
    if lines[0][:, 0].min() > 0 and _spans_widely(np.diff(lines[0][:, 0])):
        canvas.logarithmic(axes, "x")
    values = np.concatenate([line[:, 1] for line in lines])
    values = values[np.isfinite(values)]
    peaks = np.array([np.nanmax(abs(line[:, 1])) for line in lines])
    peaks = peaks[peaks > 0]
    if _spans_widely(values):
        canvas.logarithmic(axes, "y")
    elif _spans_widely(peaks):  # a linear axis would flatten the lowest curve against zero
        smallest = max(peaks.min() / 10, peaks.max() / 10**_MOST_DECADES)
        canvas.logarithmic(axes, "y", linear_below=10 ** np.floor(np.log10(smallest)))
        axes.autoscale()
    else:
        axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))


def rate_panels(table: pd.DataFrame) -> list[Panel]:
    found = canvas.score_panels(table[table["excess_risk"] > 0], without=["rows"])
    return [panel for panel in found if any(rates(panel.cells))]


def draw_rates(panels: Sequence[Panel]) -> Figure:
    figure, every_axes = canvas.panel_figure([panel.title for panel in panels])
    looks, shown = looks_of(panel.cells for panel in panels), set()
    oracle: Style = {"linestyle": (0, (1, 2)), "linewidth": 1.0, "markersize": 3}
    for axes, panel in zip(every_axes, panels, strict=True):
        for rate in rates(panel.cells):
            look = looks[rate.method]
            axes.plot(rate.excess, **look.curve())
            axes.plot(rate.oracle, **look.point() | oracle)
            for size, excess in rate.excess[rate.has_alarm].items():
                canvas.flag(axes, size, excess, "!")
            shown.add(rate.method)
        axes.set(xlabel="training examples n", ylabel="excess risk of a draw")
        axes.grid()
        canvas.logarithmic(axes, "x")
        canvas.logarithmic(axes, "y")
    drawn = {method: look for method, look in looks.items() if method in shown}
    keys = [canvas.key("oracle inequality", **oracle), *canvas.mark_keys(panels)]
    canvas.add_legend(figure, drawn, keys)
    return figure
