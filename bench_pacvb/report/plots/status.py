"""A grid of cases by backends, with what became of each and why."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ..mishaps import pattern_of
from . import canvas
from .canvas import Panel

#: From the worst: the letter in the square, and its colour.
_STANDINGS = {
    "failed": ("F", "#D55E00"),
    "diverged": ("D", "#CC79A7"),
    "timeout": ("T", "#E69F00"),
    "alarm": ("!", "#F0E442"),
    "ok": ("✓", "#bfe0f5"),
    "skipped": ("S", "#eeeeee"),
}
_MOST_REASONS = 16
# In inches.
_SQUARE_WIDTH, _LINE, _LETTER, _EDGE = 0.27, 0.112, 0.056, 0.08


def panels(table: pd.DataFrame) -> list[Panel]:
    """Each is a row of the grid."""
    return canvas.score_panels(canvas.fitted(table))


def _square(cells: pd.DataFrame, reasons: dict[tuple[str, str], str]) -> tuple[str, str]:
    """Its text and colour. `reasons` gains any new one, and their order gives their numbers."""
    standings = cells["status"].mask(cells["alarms"].map(bool) & (cells["status"] == "ok"), "alarm")
    present = set(standings)
    worst = next(standing for standing in _STANDINGS if standing in present)
    if worst == "ok" and "skipped" in present:
        worst = "skipped"
    (text, colour), own = _STANDINGS[worst], cells[standings == worst]
    if worst not in ("ok", "alarm"):
        reason = own["reason"].iloc[0]
        reasons.setdefault((worst, pattern_of(reason)), reason)
        number = list(reasons).index((worst, pattern_of(reason))) + 1
        text += str(number) * (number <= _MOST_REASONS)
    return text + f"\n{len(own)}/{len(cells)}" * (len(own) < len(cells)), colour


def draw(panels: Sequence[Panel]) -> Figure:
    every = pd.concat([panel.cells for panel in panels])
    by_family = every.sort_values("family", key=lambda f: pd.factorize(f)[0], kind="stable")
    backends = list(by_family["backend"].unique())
    reasons: dict[tuple[str, str], str] = {}
    squares = {
        (backends.index(backend), row): _square(cells, reasons)
        for row, panel in enumerate(panels)
        for backend, cells in canvas.by_method(panel.cells, "backend").items()
    }
    names = [canvas.wrapped(panel.title, 46, 3) for panel in panels]
    headings = [canvas.wrapped(backend, 24, 2) for backend in backends]

    left = 2 * _EDGE + _LETTER * _longest(names)
    top = 2 * _EDGE + _LETTER * _longest(headings)
    grid_width = _SQUARE_WIDTH * len(backends)
    grid_height = len(panels) * (0.03 + _LINE * max(2, *(name.count("\n") + 1 for name in names)))
    width = max(canvas.COLUMN, left + grid_width + _EDGE)
    notes = _notes(reasons, int((width - 2 * _EDGE) / (0.9 * _LETTER)))
    bottom = 2 * _EDGE + _LINE * (notes.count("\n") + 1)
    height = top + grid_height + bottom
    figure = canvas.PaperFigure(figsize=(width, height))
    axes = figure.add_axes(
        (left / width, bottom / height, grid_width / width, grid_height / height)
    )
    figure.text(_EDGE / width, _EDGE / height, notes, fontsize=canvas.SMALL, va="bottom")

    boxes = [Rectangle((x - 0.5, y - 0.5), 1, 1) for x, y in squares]
    colours = [colour for _, colour in squares.values()]
    axes.add_collection(PatchCollection(boxes, facecolors=colours, edgecolors="white"))
    for (x, y), (text, _) in squares.items():
        size = canvas.SMALL if max(map(len, text.split())) < 5 else 20 / max(map(len, text.split()))
        axes.text(x, y, text, ha="center", va="center", fontsize=size, linespacing=0.95)
    axes.set_xticks(range(len(backends)), headings, rotation=90)
    axes.set_yticks(range(len(names)), names, linespacing=1.0)
    axes.set(xlim=(-0.5, len(backends) - 0.5), ylim=(len(names) - 0.5, -0.5))
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    return figure


def _longest(texts: Sequence[str]) -> int:
    return max(len(line) for text in texts for line in text.split("\n"))


def _notes(reasons: dict[tuple[str, str], str], width: int) -> str:
    lines = [
        "✓ finished, ! finished with an alarm, k/n so many of the cells. Blank: not asked for."
    ]
    for number, ((status, _), reason) in enumerate(list(reasons.items())[:_MOST_REASONS], start=1):
        lines.append(f"{_STANDINGS[status][0]}{number} {status}: {reason}")
    if len(reasons) > _MOST_REASONS:
        lines.append("The table of unfinished cells has the other reasons.")
    return "\n".join(canvas.wrapped(line, width, 3) for line in lines)
