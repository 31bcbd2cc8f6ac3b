"""One colour and one marker for each backend, in every figure.

Backends that can run on one problem have different markers, so that grey print loses nothing.
"""

import itertools
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.path import Path

#: Keywords for Matplotlib.
Style = dict[str, Any]
Marker = str | Path | tuple[int, int, int]

# Okabe and Ito's colours, which colour-blind readers can tell apart. VB has the warm ones.
_BLUE, _SKY, _GREEN, _BLACK = "#0072B2", "#56B4E9", "#009E73", "#000000"
_RED, _ORANGE, _PINK = "#D55E00", "#E69F00", "#CC79A7"
GREY, PALE = "#555555", "#e2e2e2"


def _polygon(*corners: tuple[float, float]) -> Path:
    return Path([*corners, corners[0]], closed=True)


_HOURGLASS = _polygon((-1, -1), (1, -1), (-1, 1), (1, 1))
_BOW = _polygon((-1, -1), (-1, 1), (1, -1), (1, 1))
_BAR = _polygon((-1, -0.4), (1, -0.4), (1, 0.4), (-1, 0.4))
_POST = _polygon((-0.4, -1), (0.4, -1), (0.4, 1), (-0.4, 1))
_CORNER = _polygon((-1, -1), (1, -1), (-1, 1))
_HOOK = _polygon((1, 1), (-1, 1), (-1, 0.3), (0.3, 0.3), (0.3, -1), (1, -1))
_KITE = _polygon((0, 1), (-1, 0.4), (0, -1), (1, 0.4))
_DART = _polygon((0, 1), (-1, -1), (0, -0.3), (1, -1))
_FUNNEL = _polygon((-1, 1), (1, 1), (0.25, 0), (0.25, -1), (-0.25, -1), (-0.25, 0))
_SLANT = _polygon((-1, -1), (-0.1, -1), (1, 1), (0.1, 1))
_SPARK, _BURST = (4, 1, 0), (7, 1, 0)

_BUNDLED: dict[str, tuple[str, Marker]] = {
    "exact": (_BLACK, "*"),
    "smc": (_BLUE, "o"),
    "smc-blackjax": (_SKY, "p"),
    "smc-waste-free": (_BLUE, "h"),
    "smc-particles": (_GREEN, "H"),
    "dynesty": (_SKY, (5, 1, 180)),
    "nested": (_BLACK, _FUNNEL),
    "emcee": (_GREEN, "P"),
    "rwm": (_BLACK, "X"),
    "elliptical-slice": (_SKY, _BAR),
    "coordinate": (_GREEN, _SPARK),
    "nuts": (_BLUE, _HOURGLASS),
    "gibbs": (_GREEN, _BURST),
    "mala": (_BLACK, ">"),
    "ula": (_GREEN, "<"),
    "sgld": (_SKY, _BOW),
    "mclmc": (_BLUE, _SLANT),
    "vb-full": (_RED, "s"),
    "vb-diagonal": (_ORANGE, "D"),
    "vb-isotropic": (_PINK, "^"),
    "vb-fixed": (_PINK, _POST),
    "vb-sgd": (_ORANGE, "v"),
    "vb-cavi": (_RED, _CORNER),
    "advi": (_RED, _HOOK),
    "vb-low-rank": (_RED, "d"),
    "vb-flow": (_PINK, "8"),
    "ep": (_ORANGE, _KITE),
    "laplace": (_PINK, _DART),
    "ewa": (_BLUE, "X"),
    "vb-online": (_RED, "D"),
    "sva": (_ORANGE, "^"),
    "svb": (_PINK, "v"),
}
_COLOURS = (_BLUE, _SKY, _GREEN, _BLACK, _RED, _ORANGE, _PINK)
_MARKERS: list[Marker] = ["o", "s", "D", "^", "v", "<", ">", "P", "X", "*", "p", "d"]
_MARKERS += [_HOURGLASS, _BOW, _SPARK]
_SPARE = [pair for pair in itertools.product(_COLOURS, _MARKERS) if pair not in _BUNDLED.values()]
DASHES = ("-", "--", ":", "-.")
_FILLS = ("full", "left", "bottom", "right", "top")
_SIZES: dict[Marker, float] = {"s": 4.2, "D": 3.8, "o": 4.6, "*": 7.0, _SPARK: 7.0, _BURST: 6.5}


class Look(NamedTuple):
    colour: str
    marker: Marker
    #: Other settings of one backend differ in their dashes, and in the marker's filled half.
    variant: int = 0

    def point(self, *, hollow: bool = False, **changes: Any) -> Style:
        return {
            "color": self.colour,
            "marker": self.marker,
            "markersize": _SIZES.get(self.marker, 5.2),
            "markeredgewidth": 0.8 if hollow else 0.5,
            "markerfacecolor": "white" if hollow else self.colour,
            "markerfacecoloralt": "white",
            "fillstyle": _FILLS[self.variant % len(_FILLS)],
            "linestyle": "",
        } | changes

    def line(self, **changes: Any) -> Style:
        dash = DASHES[self.variant % len(DASHES)]
        return {"color": self.colour, "linestyle": dash, "linewidth": 1.0} | changes

    def curve(self, **changes: Any) -> Style:
        """A line through points."""
        return self.point() | self.line() | changes


def looks_of(cells: pd.DataFrame, label: str = "method") -> dict[str, Look]:
    """For each value of the column `label`, in the order of the cells."""
    methods = cells.drop_duplicates(label)
    styles = _styles(methods.loc[methods["family"] != "Baseline", "backend"])
    looks = dict.fromkeys(methods[label], Look(GREY, "h"))  # the baselines keep this one
    for backend, own in methods[methods["family"] != "Baseline"].groupby("backend"):
        for variant, name in enumerate(sorted(own[label], key=lambda name: (len(name), name))):
            looks[name] = Look(*styles[backend], variant)
    return looks


def _styles(backends: Iterable[str]) -> dict[str, tuple[str, Marker]]:
    """A plug-in's follows from its name, and moves on only if another has taken it."""
    styles, taken = dict(_BUNDLED), set[int]()
    for name in sorted(set(backends) - set(_BUNDLED)):
        place = zlib.crc32(name.encode()) % len(_SPARE)
        while place in taken and len(taken) < len(_SPARE):
            place = (place + 1) % len(_SPARE)
        taken.add(place)
        styles[name] = _SPARE[place]
    return styles
