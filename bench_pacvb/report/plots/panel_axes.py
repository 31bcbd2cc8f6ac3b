"""The axes of one panel, which also keep what the page needs: full names, owners and tooltips."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullLocator
from matplotlib.transforms import Transform

from ..over_seeds import those_that_apply

#: In points: the type of whatever is written among the data.
SMALL = 6.5
ALARM_COLOUR = "#b3261e"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

Direction = Literal["x", "y"]


class Tip(NamedTuple):
    """What the page shows when the pointer is on a point, or in a box."""

    method: str
    #: Each value as text, with its marks, by what it is.
    values: Mapping[str, str]
    #: One point, or two opposite corners.
    corners: Sequence[tuple[float, float]]
    transform: Transform


class Row(NamedTuple):
    name: str
    #: In units of the upright axis.
    height: float = 1.0


class PanelAxes(Axes):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        #: The title, and the names that stand in place of ticks, before they are wrapped or cut.
        self.heading = ""
        self.rows: list[Row] = []
        self.column_names: list[str] = []
        #: What stands to the right of the rows.
        self.row_values: list[str] = []
        #: On paper, without the title and the labels.
        self.inches_high = 2.0
        self.tips: list[Tip] = []
        self.owners: dict[Artist, str] = {}
        self._owner = ""
        # Counts that do not depend on the size, so that ticks are known before the layout.
        self.locator_params(nbins=6, steps=[1, 2, 5, 10])
        self.xaxis.set_major_formatter(_tick_label)
        self.yaxis.set_major_formatter(_tick_label)

    @contextmanager
    def drawing(self, method: str) -> Iterator[None]:
        """Whatever is drawn meanwhile belongs to this method."""
        before, self._owner = set(self.get_children()), method
        yield
        self.owners |= {artist: method for artist in self.get_children() if artist not in before}

    def tip(
        self, x: float, y: float, values: Mapping[str, str], transform: Transform | None = None
    ) -> None:
        if np.isfinite([x, y]).all():
            self.tips.append(Tip(self._owner, values, [(x, y)], transform or self.transData))

    def tip_box(self, x: Sequence[float], y: Sequence[float], values: Mapping[str, str]) -> None:
        """`x` and `y` each hold the two ends of a side."""
        self.tips.append(Tip(self._owner, values, list(zip(x, y, strict=True)), self.transData))

    def tip_row(self, top: float, bottom: float, values: Mapping[str, str]) -> None:
        corners = [(0, top), (1, bottom)]
        self.tips.append(Tip(self._owner, values, corners, self.get_yaxis_transform()))

    def flag(self, x: float, y: float, marks: dict[str, bool]) -> None:
        """Write, beside a point, those of the marks that apply."""
        if text := those_that_apply(marks):
            self.annotate(text, (x, y), (3, 1.5), textcoords="offset points", color=ALARM_COLOUR)

    def write_value(self, y: float, text: str) -> None:
        """In a column to the right of the axes, where it can cover nothing."""
        self.row_values.append(text)
        place: dict[str, Any] = {"va": "center", "textcoords": "offset points"}
        self.annotate(text, (1, y), (4, 0), self.get_yaxis_transform(), **place)

    def name_rows(self, rows: Sequence[Row]) -> None:
        """From the top down. On paper they still need to be wrapped, and set as ticks."""
        self.rows = list(rows)
        self.set_ylim(sum(row.height for row in rows) - 0.5, -0.5)
        self.tick_params(axis="y", length=0)

    def finish(self, xlabel: str, ylabel: str, *log_axes: Direction) -> None:
        self.set_xlabel(xlabel)
        self.set_ylabel(ylabel)
        self.grid()
        for which in log_axes:
            self.logarithmic(which)

    def show_zero(self) -> None:
        """Stretch the upright axis to zero, with room above the highest marker."""
        bottom, top = self.get_ylim()
        self.set_ylim(min(0, bottom), max(top, 1.06 * self.dataLim.ymax, 0))

    def logarithmic(self, which: Direction, linear_below: float | None = None) -> None:
        """Call it after drawing. With `linear_below`, the axis passes through zero."""
        axis = self.xaxis if which == "x" else self.yaxis
        set_scale = self.set_xscale if which == "x" else self.set_yscale
        if linear_below is None:
            set_scale("log")
            low, high = sorted(axis.get_view_interval())
            powers_of_ten = np.floor(np.log10(high)) - np.ceil(np.log10(low)) + 1
            if high < 30 * low or powers_of_ten < 2:
                axis.set_major_locator(LogLocator(subs=(1, 2, 5), numticks=9))
            else:
                axis.set_major_locator(LogLocator(numticks=6 if which == "x" else 9))
        else:
            set_scale("symlog", linthresh=linear_below, linscale=0.5)
        axis.set_major_formatter(_tick_label)
        # Minor ticks would take most of the time to draw.
        axis.set_minor_locator(NullLocator())


def _tick_label(value: float, position: float) -> str:
    """Short, so that many fit side by side: 0.02, 5,000, 10⁶ or 2×10⁻⁵."""
    if value == 0 or 0.99e-3 < abs(value) < 99_999:
        return f"{value:,.10g}".replace("-", "−")
    digits, exponent = f"{value:.9e}".split("e")
    factor = {1.0: "", -1.0: "−"}.get(float(digits), f"{float(digits):.10g}×".replace("-", "−"))
    return f"{factor}10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def ticks_of(axis: Axis) -> dict[float, str]:
    """The labels of those that are in view, by their places."""
    low, high = sorted(axis.get_transform().transform(np.array(axis.get_view_interval())))
    places, slack = np.asarray(axis.get_majorticklocs(), dtype=float), 1e-9 * (high - low)
    labels = axis.get_major_formatter().format_ticks(list(places))
    scaled = axis.get_transform().transform(places)
    return {
        place: label
        for place, label, own in zip(places, labels, scaled, strict=True)
        if low - slack <= own <= high + slack
    }
