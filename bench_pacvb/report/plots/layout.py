"""Lay a figure out for paper. It grows to hold its names and its legend, so no panel is crushed.

All lengths are in inches. Matplotlib's constrained layout shrinks the panels instead, and takes
longer than the drawing.
"""

import itertools
from collections.abc import Sequence
from typing import Literal

from matplotlib.axis import Axis
from matplotlib.transforms import ScaledTranslation

from .canvas import LARGE, LINE, TITLE, Key, PaperFigure, line_count, widest, wrapped
from .looks import Style
from .panel_axes import SMALL, PanelAxes, ticks_of

_EDGE = 0.06
# From an axis to the labels of its ticks.
_TICK = 0.1
# What a key takes of a legend's column, besides its label.
_SAMPLE = 0.38
_LONG_LEGEND = 8


def lay_out(
    figure: PaperFigure,
    width: float,
    columns: int,
    title_side: Literal["center", "right"] = "center",
    title: str = "",
) -> None:
    """Place the panels so many abreast, with the title above and the explanations below."""
    panels = figure.panels
    for axes in panels:
        axes.yaxis.label.set_text(wrapped(axes.get_ylabel(), axes.inches_high + 2 * LINE, LARGE))
    lefts = [max(map(_left_margin, panels[start::columns])) for start in range(columns)]
    right = max(map(_right_margin, panels))
    axes_width = (width - sum(lefts)) / columns - right
    title = wrapped(title, width - 2 * _EDGE, TITLE)

    places, depth = [], _height_of(title) or _EDGE
    for start in range(0, len(panels), columns):
        row = panels[start : start + columns]
        for axes, left in zip(row, lefts, strict=False):
            spare = left - _EDGE if title_side == "right" else 2 * min(left, right) - _EDGE
            axes.set_title(wrapped(axes.heading, axes_width + spare, LARGE), loc=title_side, y=1.0)
            axes.xaxis.label.set_text(wrapped(axes.get_xlabel(), axes_width + 2 * _TICK, LARGE))
        depth += max(_top_margin(axes, axes.get_title(title_side)) for axes in row)
        for column, axes in enumerate(row):
            left = sum(lefts[: column + 1]) + column * (axes_width + right)
            places.append((axes, left, depth + axes.inches_high))
        depth += max(axes.inches_high + _bottom_margin(axes) for axes in row)

    top = height = depth + _explain(figure, width)
    if title:
        height /= figure.suptitle(title).get_position()[1]  # it hangs a little below the edge
    figure.set_size_inches(width, height)
    for axes, left, bottom in places:
        size = axes_width / width, axes.inches_high / height
        axes.set_position((left / width, (top - bottom) / height, *size))
        axes.set_in_layout(True)  # in case a user asks for another layout
        if not axes.column_names:
            _thin_out(axes.xaxis, axes_width)
        _pin_labels(axes)


def _height_of(text: str) -> float:
    return LINE * line_count(text) + _EDGE if text else 0.0


def _tick_width(axes: PanelAxes) -> float:
    return _TICK + widest(ticks_of(axes.yaxis).values())


def _left_margin(axes: PanelAxes) -> float:
    if not axes.yaxis.label.get_visible():
        return _EDGE
    return _EDGE + _tick_width(axes) + _height_of(axes.get_ylabel())


def _right_margin(axes: PanelAxes) -> float:
    """The label of the last tick may stick out, too."""
    return _EDGE + max(_TICK, _EDGE + widest(axes.row_values, SMALL))


def _top_margin(axes: PanelAxes, title: str) -> float:
    if axes.column_names:
        return _TICK + widest(ticks_of(axes.xaxis).values())
    return _TICK + LINE * line_count(title)


def _bottom_margin(axes: PanelAxes) -> float:
    if axes.column_names or not axes.xaxis.label.get_visible():
        return _EDGE
    return _TICK + LINE + _height_of(axes.get_xlabel())


def _pin_labels(axes: PanelAxes) -> None:
    """Matplotlib would otherwise measure every tick again, for each file."""
    inches = axes.figure.dpi_scale_trans
    below = ScaledTranslation(0, -_TICK - LINE, inches)
    beside = ScaledTranslation(-_tick_width(axes) - _EDGE, 0, inches)
    axes.xaxis.set_label_coords(0.5, 0, axes.transAxes + below)
    axes.yaxis.set_label_coords(0, 0.5, axes.transAxes + beside)


def _thin_out(axis: Axis, width: float) -> None:
    """Drop each tick whose label would touch that of the one before it."""
    ticks, scale = ticks_of(axis), axis.get_transform()
    low, high = scale.transform(axis.get_view_interval())
    kept, reached = [], -float("inf")
    for place, label in ticks.items():
        middle = width * (scale.transform([place])[0] - low) / (high - low)
        half = widest([label]) / 2
        if middle - half >= reached + _EDGE:
            kept.append(place)
            reached = middle + half
    if len(kept) < len(ticks):
        axis.set_ticks(kept)


def _explain(figure: PaperFigure, width: float) -> float:
    """Put the legend or the notes along the lower edge, and return the height that they take."""
    methods, others, notes = figure.explanations
    if notes:
        text = "\n".join(wrapped(note, width - 3 * _EDGE, SMALL, lines=3) for note in notes)
        written = figure.text(_EDGE, _EDGE, text, va="bottom", transform=figure.dpi_scale_trans)
        return 2 * _EDGE + written.get_window_extent().height / figure.dpi
    if not (keys := [*methods, *others]):
        return 0.0
    labels, columns = _legend_columns(keys, width - 2 * _EDGE)
    spacing: Style = {"labelspacing": 0.35, "columnspacing": 1.2, "handletextpad": 0.5}
    bare: Style = {"frameon": False, "borderpad": 0}
    legend = figure.legend(
        keys, labels, loc="outside lower center", ncols=columns, **bare | spacing
    )
    return 2 * _EDGE + legend.get_window_extent().height / figure.dpi


def _legend_columns(keys: Sequence[Key], width: float) -> tuple[list[str], int]:
    """The wrapped labels, and the most columns that fit. A long legend has two at least."""
    least = 2 if len(keys) > _LONG_LEGEND else 1
    labels = [wrapped(str(key.get_label()), min(2.2, width / least - _SAMPLE)) for key in keys]
    widths = [_SAMPLE + widest([label]) for label in labels]

    def fits(columns: int) -> bool:
        rows, longer = divmod(len(keys), columns)  # as Matplotlib shares them out
        ends = [column * rows + min(column, longer) for column in range(columns + 1)]
        return sum(max(widths[start:end]) for start, end in itertools.pairwise(ends)) <= width

    return labels, max(filter(fits, range(1, len(keys) + 1)), default=least)
