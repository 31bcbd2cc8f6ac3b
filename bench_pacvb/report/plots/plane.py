"""The exact posterior in two dimensions, with each backend's draws over it."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..over_seeds import with_alarm
from .base import Panel, Plot, score_panels
from .canvas import COLUMN, PaperFigure
from .layout import lay_out
from .looks import Look, Looks
from .panel_axes import PanelAxes
from .tips import alarm_of, number

_ABREAST = 5
# In inches: a panel with its margins, and its axes alone.
_WIDTH, _HEIGHT = 1.36, 1.1
_LEVELS = (0.01, 0.05, 0.15, 0.3, 0.5, 0.75, 1.0)
_OUTLINES = (0.01, 0.3)
_GREYS = ("0.93", "0.87", "0.81", "0.75", "0.69", "0.62")


class Posterior2d(Plot):
    title = "Each backend's draws over the exact posterior"
    caption = "The exact density is in grey, with lines at 1% and 30% of its peak."
    needs = "a two-dimensional case on which the backend exact ran"
    most_panels = 1
    abreast_on_page = _ABREAST

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        """For each case, the first seed that has the density, with the cells that aimed at it."""
        target, found = ["instance", "lam", "prior_variance"], []
        for title, cells in score_panels(_with_series(table, "draws_x")):
            first = _with_series(cells, "density").nsmallest(1, "seed")
            if not first.empty:
                alike = cells.merge(first[target], on=target)
                found.append(Panel(f"{title}, seed {first['seed'].item()}", alike))
        return found

    def draw(self, panels: Sequence[Panel], looks: Looks) -> PaperFigure:
        """The one case gets a small panel for each of its backends."""
        [(title, cells)] = panels
        exact = _with_series(cells, "density")["series"].iloc[0]
        count = cells["method"].nunique()
        rows = math.ceil(count / _ABREAST)
        columns = math.ceil(count / rows)
        figure = PaperFigure()
        figure.case = title
        for place, (method, own) in enumerate(cells.groupby("method", sort=False)):
            axes = figure.add_panel(rows, columns, with_alarm(method, own))
            _draw_density(axes, exact)
            with axes.drawing(method):
                _draw_sample(axes, own, looks[method])
            is_left, is_lowest = place % columns == 0, place + columns >= count
            axes.tick_params(labelleft=is_left, labelbottom=is_lowest)
            axes.set_xlabel("θ₁", visible=is_lowest)
            axes.set_ylabel("θ₂", visible=is_left)
        lay_out(figure, max(COLUMN, _WIDTH * columns), columns, title=title)
        return figure


def _draw_density(axes: PanelAxes, exact: dict[str, list[float]]) -> None:
    x, y = exact["density_x"], exact["density_y"]
    density = np.reshape(exact["density"], (len(y), len(x)))
    axes.contourf(x, y, density, _LEVELS, colors=_GREYS)
    axes.contour(x, y, density, _OUTLINES, colors="0.15", linewidths=0.4, zorder=3)
    axes.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))
    axes.locator_params(nbins=4)
    axes.inches_high = _HEIGHT


def _draw_sample(axes: PanelAxes, cells: pd.DataFrame, look: Look) -> None:
    series, (xlim, ylim) = cells["series"].iloc[0], (axes.get_xlim(), axes.get_ylim())
    draws = np.column_stack([series["draws_x"], series["draws_y"]])
    axes.plot(*draws.T, **look.point(marker=".", markersize=3.6, markeredgewidth=0))
    lowest, highest = np.transpose([xlim, ylim])
    values = {"draws": str(len(draws))}
    if outside := ((draws < lowest) | (draws > highest)).any(axis=1).sum():
        axes.text(0.03, 0.03, f"{outside} outside", transform=axes.transAxes)
        values["outside the panel"] = str(outside)
    values["their mean"] = ", ".join(map(number, draws.mean(axis=0)))
    values["their standard deviation"] = ", ".join(map(number, draws.std(axis=0)))
    axes.tip_box(xlim, ylim, values | alarm_of(cells))


def _with_series(cells: pd.DataFrame, name: str) -> pd.DataFrame:
    return cells.loc[[name in series for series in cells["series"]]]
