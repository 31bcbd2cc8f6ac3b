"""The exact posterior in two dimensions, with each backend's draws over it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from . import canvas
from .canvas import Panel
from .looks import looks_of

_ABREAST = 5
_SIDE = 1.36
_LEVELS = (0.01, 0.05, 0.15, 0.3, 0.5, 0.75, 1.0)
_OUTLINES = (0.01, 0.3)
_GREYS = ("0.93", "0.87", "0.81", "0.75", "0.69", "0.62")


def panels(table: pd.DataFrame) -> list[Panel]:
    """For each case, the first seed that has the density, with the cells that aimed at it."""
    drawn = table[np.array(["draws_x" in series for series in table["series"]], dtype=bool)]
    found = []
    for title, cells, _ in canvas.score_panels(drawn):
        exact = cells[["density" in series for series in cells["series"]]]
        if not exact.empty:
            target = ["instance", "lam", "prior_variance"]
            first = exact.sort_values("seed", kind="stable")[:1]
            alike = cells.merge(first[target], on=target)
            found.append(Panel(f"{title}, seed {first['seed'].iloc[0]}", alike))
    return found


def draw(panels: Sequence[Panel]) -> Figure:
    ((title, cells, _),) = panels
    exact = next(series for series in cells["series"] if "density" in series)
    x, y = exact["density_x"], exact["density_y"]
    density, looks = np.reshape(exact["density"], (len(y), len(x))), looks_of([cells])
    rows = -(-len(cells) // _ABREAST)
    columns = -(-len(cells) // rows)
    width = max(canvas.COLUMN, _SIDE * columns)
    figure = canvas.PaperFigure(figsize=(width, 0.6 + (_SIDE + 0.2) * rows), layout="constrained")
    figure.suptitle(canvas.wrapped(title, int(15 * width)))
    for number, cell in enumerate(cells.itertuples()):
        axes = figure.add_subplot(rows, columns, number + 1)
        axes.contourf(x, y, density, _LEVELS, colors=_GREYS)
        axes.contour(x, y, density, _OUTLINES, colors="0.15", linewidths=0.4, zorder=3)
        draws = np.array([cell.series["draws_x"], cell.series["draws_y"]])
        axes.plot(
            *draws, **looks[cell.method].point(markersize=1.9, markeredgewidth=0, fillstyle="full")
        )
        axes.set(xlim=(x[0], x[-1]), ylim=(y[0], y[-1]))
        axes.set_title(canvas.wrapped(cell.method, 20, 3) + " !" * bool(cell.alarms), y=1.0)
        if outside := (draws.T.clip([x[0], y[0]], [x[-1], y[-1]]) != draws.T).any(axis=1).sum():
            axes.text(0.03, 0.03, f"{outside} outside", size=canvas.SMALL, transform=axes.transAxes)
        is_left, is_lowest = number % columns == 0, number + columns >= len(cells)
        axes.set(xlabel="θ₁" * is_lowest, ylabel="θ₂" * is_left)
        axes.tick_params(labelleft=is_left, labelbottom=is_lowest)
        axes.locator_params(nbins=3)
    return figure
