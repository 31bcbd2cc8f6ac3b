"""A grid of cases by backends, with what became of each and why."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ..over_seeds import alarmed
from ..summary import pattern_of
from .base import Panel, Plot, fitted, score_panels
from .canvas import COLUMN, SMALL, PaperFigure, line_count, longest_line, wrapped

#: From the worst: the letter in the square, and its colour.
_STANDINGS = {
    "failed": ("F", "#D55E00"),
    "diverged": ("D", "#CC79A7"),
    "timeout": ("T", "#E69F00"),
    "alarm": ("!", "#F0E442"),
    "skipped": ("S", "#eeeeee"),
    "ok": ("✓", "#bfe0f5"),
}
_MOST_REASONS = 16
# In inches.
_SQUARE_WIDTH, _LINE, _LETTER, _EDGE = 0.27, 0.112, 0.056, 0.08


class StatusGrid(Plot):
    caption = "What became of each case and backend: the worst over seeds and settings."
    needs = "a cell of a backend"
    most_panels = 24

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        """Each is a row of the grid."""
        return score_panels(fitted(table))

    def draw(self, panels: Sequence[Panel]) -> Figure:
        every = pd.concat([panel.cells for panel in panels])
        backends = list(every.groupby("family", sort=False)["backend"].unique().explode().unique())
        reasons: dict[tuple[str, str], str] = {}
        squares = {
            (backends.index(backend), row): _square(cells, reasons)
            for row, panel in enumerate(panels)
            for backend, cells in panel.cells.groupby("backend", sort=False)
        }
        names = [wrapped(panel.title, 46, 3) for panel in panels]
        headings = [wrapped(_heading(every, backend), 24, 2) for backend in backends]

        left = 2 * _EDGE + _LETTER * longest_line(names)
        top = 2 * _EDGE + _LETTER * longest_line(headings)
        grid_width = _SQUARE_WIDTH * len(backends)
        grid_height = len(panels) * (0.03 + _LINE * max(2, *map(line_count, names)))
        width = max(COLUMN, left + grid_width + _EDGE)
        notes = _notes(reasons, int((width - 2 * _EDGE) / (0.9 * _LETTER)))
        bottom = 2 * _EDGE + _LINE * line_count(notes)
        height = top + grid_height + bottom
        figure = PaperFigure(figsize=(width, height))
        place = left / width, bottom / height, grid_width / width, grid_height / height
        axes = figure.add_axes(place)
        figure.text(_EDGE / width, _EDGE / height, notes, fontsize=SMALL, va="bottom")

        boxes = [Rectangle((x - 0.5, y - 0.5), 1, 1) for x, y in squares]
        colours = [colour for _, colour in squares.values()]
        axes.add_collection(PatchCollection(boxes, facecolors=colours, edgecolors="white"))
        for (x, y), (text, _) in squares.items():
            size = SMALL if longest_line([text]) < 5 else 20 / longest_line([text])
            axes.text(x, y, text, ha="center", va="center", fontsize=size, linespacing=0.95)
        axes.set_xticks(range(len(backends)), headings, rotation=90)
        axes.set_yticks(range(len(names)), names, linespacing=1.0)
        axes.set(xlim=(-0.5, len(backends) - 0.5), ylim=(len(names) - 0.5, -0.5))
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines[:].set_visible(False)
        return figure


def _heading(cells: pd.DataFrame, backend: str) -> str:
    """A column holds all of a backend's variants, so it has a display name only if they agree."""
    first, *others = cells.loc[cells["backend"] == backend, "method_name"].unique()
    return first if first and not others else backend


def _square(cells: pd.DataFrame, reasons: dict[tuple[str, str], str]) -> tuple[str, str]:
    """Its text and colour. `reasons` gains any new one, and their order gives their numbers."""
    standings = cells["status"].mask(alarmed(cells) & (cells["status"] == "ok"), "alarm")
    worst = min(standings, key=list(_STANDINGS).index)
    (text, colour), own = _STANDINGS[worst], cells[standings == worst]
    if worst not in ("ok", "alarm"):
        reason = own["reason"].iloc[0]
        reasons.setdefault((worst, pattern_of(reason)), reason)
        number = list(reasons).index((worst, pattern_of(reason))) + 1
        text += str(number) if number <= _MOST_REASONS else ""
    if len(own) < len(cells):
        text += f"\n{len(own)}/{len(cells)}"
    return text, colour


def _notes(reasons: dict[tuple[str, str], str], width: int) -> str:
    lines = ["✓ finished. ! finished with an alarm. k/n: in k of n cells. Blank: not asked for."]
    for number, ((status, _), reason) in enumerate(list(reasons.items())[:_MOST_REASONS], start=1):
        lines.append(f"{_STANDINGS[status][0]}{number} {status}: {reason}")
    if len(reasons) > _MOST_REASONS:
        lines.append("The table of unfinished cells has the other reasons.")
    return "\n".join(wrapped(line, width, 3) for line in lines)
