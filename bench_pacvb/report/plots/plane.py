"""The exact posterior in two dimensions, with each backend's draws over it."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .base import Panel, Plot, score_panels
from .canvas import COLUMN, SMALL, PaperFigure, wrapped
from .looks import looks_of

_ABREAST = 5
_SIDE = 1.36
_LEVELS = (0.01, 0.05, 0.15, 0.3, 0.5, 0.75, 1.0)
_OUTLINES = (0.01, 0.3)
_GREYS = ("0.93", "0.87", "0.81", "0.75", "0.69", "0.62")


class Posterior2d(Plot):
    caption = (
        "Draws from each backend, over the exact density in grey. "
        "The lines are at 1% and 30% of its peak."
    )
    needs = "a two-dimensional case on which the backend exact ran"
    most_panels = 1

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        """For each case, the first seed that has the density, with the cells that aimed at it."""
        target, found = ["instance", "lam", "prior_variance"], []
        for title, cells in score_panels(_with_series(table, "draws_x")):
            first = _with_series(cells, "density").nsmallest(1, "seed")
            if not first.empty:
                alike = cells.merge(first[target], on=target)
                found.append(Panel(f"{title}, seed {first['seed'].item()}", alike))
        return found

    def draw(self, panels: Sequence[Panel]) -> Figure:
        title, cells = panels[0]
        exact, looks = _with_series(cells, "density")["series"].iloc[0], looks_of(cells)
        x, y = exact["density_x"], exact["density_y"]
        density = np.reshape(exact["density"], (len(y), len(x)))
        rows = math.ceil(len(cells) / _ABREAST)
        columns = math.ceil(len(cells) / rows)
        width = max(COLUMN, _SIDE * columns)
        figure = PaperFigure(figsize=(width, 0.6 + (_SIDE + 0.2) * rows), layout="constrained")
        figure.suptitle(wrapped(title, int(15 * width)))
        for number, cell in enumerate(cells.itertuples()):
            axes = figure.add_subplot(rows, columns, number + 1)
            axes.contourf(x, y, density, _LEVELS, colors=_GREYS)
            axes.contour(x, y, density, _OUTLINES, colors="0.15", linewidths=0.4, zorder=3)
            draws = np.column_stack([cell.series["draws_x"], cell.series["draws_y"]])
            dots = looks[cell.method].point(markersize=1.9, markeredgewidth=0, fillstyle="full")
            axes.plot(*draws.T, **dots)
            axes.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))
            axes.set_title(wrapped(cell.method, 20, 3) + (" !" if cell.alarms else ""), y=1.0)
            if outside := ((draws < [x[0], y[0]]) | (draws > [x[-1], y[-1]])).any(axis=1).sum():
                axes.text(0.03, 0.03, f"{outside} outside", size=SMALL, transform=axes.transAxes)
            is_left, is_lowest = number % columns == 0, number + columns >= len(cells)
            axes.set(xlabel="θ₁" if is_lowest else "", ylabel="θ₂" if is_left else "")
            axes.tick_params(labelleft=is_left, labelbottom=is_lowest)
            axes.locator_params(nbins=3)
        return figure


def _with_series(cells: pd.DataFrame, name: str) -> pd.DataFrame:
    return cells.loc[[name in series for series in cells["series"]]]
