"""A grid of cases by backends, with what became of each and why."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd
from matplotlib.collections import PolyCollection

from ..summary import pattern_of
from .base import Panel, Plot, fitted, score_panels
from .canvas import COLUMN, LINE, Legend, PaperFigure, line_count, widest, wrapped
from .layout import lay_out
from .looks import Looks, backends_by_family
from .panel_axes import SMALL, PanelAxes, Row
from .tips import alarm_of

#: From the worst: the letter in the square, and its colour.
_STANDINGS = {
    "failed": ("F", "#ef9a6b"),
    "diverged": ("D", "#e0aecb"),
    "timeout": ("T", "#f0c566"),
    "alarm": ("!", "#f5ee8d"),
    "skipped": ("S", "#eeeeee"),
    "ok": ("✓", "#cde7f7"),
}
_READING = (
    "✓ finished, and ! finished with an alarm. A fraction counts the cells to which that applies. "
    "A blank was not asked for."
)
_MOST_REASONS = 16
# In inches. The margins are those that the layout adds to the names and the squares.
_SQUARE, _NAMES, _HEADINGS, _MARGINS = 0.27, 2.6, 1.4, 0.32

#: The first reason of each kind, by its status and its pattern. Their order numbers them.
Reasons = dict[tuple[str, str], str]


class StatusGrid(Plot):
    title = "What became of each cell"
    caption = "Each square shows the worst outcome of a backend on a case, over seeds and settings."
    needs = "a cell of a backend"
    most_panels = 24
    abreast_on_page = 1

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        """Each is a row of the grid."""
        return score_panels(fitted(table))

    def draw(self, panels: Sequence[Panel], looks: Looks) -> PaperFigure:
        every = pd.concat([panel.cells for panel in panels])
        backends = backends_by_family(every)
        figure, reasons = PaperFigure(), Reasons()
        axes = figure.add_panel(1, 1, heading="")
        axes.name_rows([Row(panel.title) for panel in panels])
        axes.column_names = [_heading(every, backend) for backend in backends]
        boxes, colours = [], []
        for y, (title, case) in enumerate(panels):
            for backend, cells in case.groupby("backend", sort=False):
                x = backends.index(backend)
                (left, right), (top, bottom) = (x - 0.5, x + 0.5), (y - 0.5, y + 0.5)
                boxes.append([(left, top), (right, top), (right, bottom), (left, bottom)])
                text, colour, values = _square(cells, reasons)
                colours.append(colour)
                size = SMALL * min(1, 0.9 * _SQUARE / widest([text], SMALL))
                axes.text(x, y, text, ha="center", va="center", fontsize=size, linespacing=1.0)
                with axes.drawing(axes.column_names[x]):
                    axes.tip_box([left, right], [top, bottom], {"case": title} | values)
        axes.add_collection(PolyCollection(boxes, facecolors=colours, edgecolors="white"))
        figure.explanations = Legend(notes=_notes(reasons))
        lay_out(figure, _name_axes(axes), columns=1)
        return figure


def _name_axes(axes: PanelAxes) -> float:
    """Returns the width of the figure."""
    names = [wrapped(name, _NAMES, lines=4) for name, _ in axes.rows]
    headings = [wrapped(name, _HEADINGS, lines=2) for name in axes.column_names]
    axes.set_xticks(range(len(headings)), headings, rotation=90, linespacing=1.0)
    axes.set_yticks(range(len(names)), names)
    axes.set_xlim(-0.5, len(headings) - 0.5)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    axes.inches_high = len(names) * (0.04 + LINE * max(2, *map(line_count, names)))
    return max(COLUMN, widest(names) + _SQUARE * len(headings) + _MARGINS)


def _heading(cells: pd.DataFrame, backend: str) -> str:
    """A column holds all of a backend's variants, so it has a display name only if they agree."""
    first, *others = cells.loc[cells["backend"] == backend, "method_name"].unique()
    return first if first and not others else backend


def _square(cells: pd.DataFrame, reasons: Reasons) -> tuple[str, str, dict[str, str]]:
    """Its text, its colour and its tooltip's values. `reasons` gains any new one."""
    standings = [
        "alarm" if status == "ok" and alarms else status
        for status, alarms in zip(cells["status"], cells["alarms"], strict=True)
    ]
    counts = Counter(standings)
    worst = min(counts, key=list(_STANDINGS).index)
    text, colour = _STANDINGS[worst]
    values = {own: f"{counts[own]} of {len(cells)} cells" for own in _STANDINGS if own in counts}
    if worst not in ("ok", "alarm"):
        values["reason"] = reason = cells["reason"].iloc[standings.index(worst)]
        reasons.setdefault((worst, pattern_of(reason)), reason)
        number = list(reasons).index((worst, pattern_of(reason))) + 1
        text += str(number) if number <= _MOST_REASONS else ""
    if len(counts) > 1:
        text += f"\n{counts[worst]}/{len(cells)}"
    return text, colour, values | alarm_of(cells)


def _notes(reasons: Reasons) -> list[str]:
    notes = [_READING]
    for number, ((status, _), reason) in enumerate(list(reasons.items())[:_MOST_REASONS], start=1):
        notes.append(f"{_STANDINGS[status][0]}{number} {status}: {reason}")
    if len(reasons) > _MOST_REASONS:
        notes.append("The table of unfinished cells has the other reasons.")
    return notes
