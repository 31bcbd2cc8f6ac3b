"""Figures of curves: the charts that cells recorded, and the excess risk against n."""

import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullFormatter

from .rates import rates
from .style import GREY, PALETTE, wrapped

_DASHES = ("-", "--", ":", "-.")
_MARKERS = "osD^vP<"
_MOST_MARKED_POINTS = 40
# An axis whose values span more than this factor is logarithmic.
_WIDE_RANGE = 100


def _panels(titles: list[str]) -> tuple[Figure, list[Axes]]:
    columns = min(2, len(titles))
    rows = -(-len(titles) // columns)
    figure = Figure(figsize=(5 * columns + 1.5 * (columns == 1), 0.9 + 3.1 * rows))
    figure.set_layout_engine("constrained")
    for number, title in enumerate(titles, start=1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set_title(wrapped(title, 56), loc="left")
        axes.grid(color="#e4e4e4")
    return figure, figure.axes


def _looks(methods: pd.Series) -> dict[str, dict]:
    styles = zip(itertools.cycle(PALETTE), itertools.cycle(_MARKERS))
    return {
        method: {"color": colour, "marker": marker, "markersize": 3.5, "linewidth": 1.2}
        for method, (colour, marker) in zip(methods.unique(), styles, strict=False)
    }


def _logarithmic(axes: Axes, which: str) -> None:
    axis = axes.xaxis if which == "x" else axes.yaxis
    axes.set(**{f"{which}scale": "log"})
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def _spans_widely(values: np.ndarray) -> bool:
    return bool(values.size and values.min() > 0 and values.max() > _WIDE_RANGE * values.min())


def chart_titles(table: pd.DataFrame) -> list[str]:
    return list(dict.fromkeys(title for charts in table["charts"] for title in charts))


def _mean_curves(cells: pd.DataFrame, title: str) -> pd.DataFrame:
    """A column a series, indexed by the first, with the mean over seeds at each position."""
    points = pd.concat([pd.DataFrame(charts[title]) for charts in cells["charts"]])
    return points.groupby(points.columns[0]).mean()


def chart_figure(table: pd.DataFrame, title: str) -> Figure:
    table = table[[title in charts for charts in table["charts"]]]
    # Charts of a single point make a curve together, across the cases that differ only in λ.
    is_point = all(len(pd.DataFrame(charts[title])) == 1 for charts in table["charts"])
    cases = list(table.groupby("case_at_any_lam" if is_point else "case", sort=False))
    figure, panels = _panels([name for name, _ in cases])
    looks, dashes = _looks(table["method"]), dict[str, str]()
    for axes, (_, case) in zip(panels, cases, strict=True):
        for method, cells in case.groupby("method", sort=False):
            curves = _mean_curves(cells, title)
            axes.set(xlabel=curves.index.name, ylabel=curves.columns[0] * (curves.shape[1] == 1))
            for name, curve in curves.dropna(axis=1, how="all").items():
                dash = dashes.setdefault(name, _DASHES[len(dashes) % len(_DASHES)])
                is_marked = dash == "-" and len(curve) <= _MOST_MARKED_POINTS
                (line,) = axes.plot(curve, ls=dash, **looks[method])
                line.set_markevery(None if is_marked else [])
        lines = axes.get_lines()
        gaps = np.diff(np.asarray(lines[0].get_xdata())) if lines else np.empty(0)
        if _spans_widely(gaps):
            _logarithmic(axes, "x")
        if lines and _spans_widely(np.concatenate([line.get_ydata() for line in lines])):
            _logarithmic(axes, "y")
        else:
            axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    figure.suptitle(wrapped(title, 80))
    handles = [Line2D([], [], label=wrapped(name, 40), **look) for name, look in looks.items()]
    if len(dashes) > 1:
        handles += [Line2D([], [], color=GREY, ls=dashes[name], label=name) for name in dashes]
    figure.legend(handles=handles, loc="outside lower center", ncols=2, frameon=False, fontsize=8)
    return figure


def rates_figures(table: pd.DataFrame) -> Iterator[Figure]:
    """One figure, if any case was run at several sizes with a known excess risk."""
    if not (fitted := list(rates(table))):
        return
    titles = list(dict.fromkeys(rate.case for rate in fitted))
    figure, panels = _panels(titles)
    looks = _looks(pd.Series([rate.method for rate in fitted]))
    for rate in fitted:
        axes, look = panels[titles.index(rate.case)], looks[rate.method]
        label = f"{wrapped(rate.method, 36)}: slope {rate.slope:.2f} ± {rate.slope_error:.2f}"
        axes.plot(rate.excess, label=label, **look)
        axes.plot(rate.oracle, ls="--", markevery=[], **look)
    for axes in panels:
        _logarithmic(axes, "x")
        _logarithmic(axes, "y")
        axes.set(xlabel="training examples", ylabel="excess risk of a draw")
        axes.plot([], [], color=GREY, ls="--", label="oracle inequality")
        axes.legend(frameon=False, fontsize=7, loc="upper center", bbox_to_anchor=(0.5, -0.22))
    figure.set_figheight(figure.get_figheight() + 1)
    yield figure
