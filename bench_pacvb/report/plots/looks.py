"""One colour and one marker for each backend, in every figure.

No two bundled backends share a colour. Nor do two that can run on one problem share a marker, so
grey print loses nothing.
"""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.colors import to_hex, to_rgb

from .markers import MARKERS

#: Keywords for Matplotlib.
Style = dict[str, Any]

GREY, PALE = "#555555", "#e2e2e2"
DASHES = ("-", "--", ":", "-.")
_SHADES = (0.0, -0.35, 0.3, -0.6, 0.15)

# SMC is blue, other chains green, Langevin purple and VB warm. The commonest backends have Okabe
# and Ito's colours. Each of the rest is as far from those before it as its family's hues allow,
# in CIELAB, both for normal vision and with protanopia and deuteranopia simulated.
_BUNDLED = {
    "exact": ("#000000", "star"),
    "smc": ("#0072b2", "circle"),
    "smc-blackjax": ("#56b4e9", "dome up"),
    "smc-waste-free": ("#6c84fc", "tall lozenge"),
    "smc-particles": ("#789cf0", "cup up"),
    "dynesty": ("#0054b4", "chevron down"),
    "nested": ("#484884", "tee up"),
    "emcee": ("#009e73", "plus"),
    "rwm": ("#308484", "cross"),
    "elliptical-slice": ("#00c0cc", "bar"),
    "coordinate": ("#90c09c", "spark"),
    "nuts": ("#244800", "hourglass"),
    "gibbs": ("#00a83c", "burst"),
    "mala": ("#3c249c", "triangle right"),
    "ula": ("#602454", "triangle left"),
    "sgld": ("#a80090", "bow"),
    "mclmc": ("#9c54d8", "slash"),
    "vb-full": ("#d55e00", "square"),
    "vb-diagonal": ("#e69f00", "diamond"),
    "vb-isotropic": ("#cc79a7", "triangle up"),
    "vb-fixed": ("#fc6048", "post"),
    "vb-sgd": ("#c0006c", "triangle down"),
    "vb-cavi": ("#c0b46c", "corner left"),
    "advi": ("#9c483c", "hook right"),
    "vb-low-rank": ("#84540c", "wide lozenge"),
    "vb-flow": ("#9c7854", "backslash"),
    "ep": ("#90003c", "propeller"),
    "laplace": ("#f06c78", "chevron up"),
    "ewa": ("#0c48c0", "cross"),
    "vb-online": ("#fc3c84", "diamond"),
    "sva": ("#6c4824", "triangle up"),
    "svb": ("#f08418", "triangle down"),
}
_SPARE_COLOURS = (
    *("#3c3c18", "#004830", "#9c84c0", "#9c6ccc", "#489000", "#6c7830"),
    *("#18ccb4", "#780c6c", "#e4a884", "#a8c024", "#fc9c54", "#845484"),
)
_SPARE_MARKERS = [name for name in MARKERS if name not in {own for _, own in _BUNDLED.values()}]


class Look(NamedTuple):
    colour: str
    #: A name in `MARKERS`.
    marker: str
    dash: str = "-"

    def point(self, *, hollow: bool = False, **changes: Any) -> Style:
        shape, size = MARKERS[self.marker]
        return {
            "color": self.colour,
            "marker": shape,
            "markersize": size,
            "markeredgewidth": 0.8 if hollow else 0.4,
            # A darker outline keeps the shape of a pale marker, above all in grey print.
            "markeredgecolor": shaded(self.colour, -0.28),
            "markerfacecolor": "white" if hollow else self.colour,
            "linestyle": "",
        } | changes

    def line(self, **changes: Any) -> Style:
        return {"color": self.colour, "linestyle": self.dash, "linewidth": 1.0} | changes

    def curve(self, **changes: Any) -> Style:
        """A line through points."""
        return self.point() | self.line() | changes


Looks = dict[str, Look]


def backend_looks(tables: Iterable[pd.DataFrame]) -> Looks:
    """For each backend in these tables. A plug-in's follows from its name, unless that is taken."""
    names = {name for own in tables for name in own.loc[own["family"] != "Baseline", "backend"]}
    looks = {name: Look(*_BUNDLED[name]) for name in sorted(names & _BUNDLED.keys())}
    for name in sorted(names - _BUNDLED.keys()):
        colours = _preferred(name, _SPARE_COLOURS, [colour for colour, _ in _BUNDLED.values()])
        uses = Counter(look.colour for look in looks.values())
        looks[name] = _with_free_marker(name, min(colours, key=uses.__getitem__), looks.values())
    return looks


def method_looks(cells: pd.DataFrame, column: str, backends: Looks) -> Looks:
    """For each label in the column, with those of one family together.

    A backend's shortest label has its look. Each of its others has a shade of its colour, with
    other dashes and a marker of its own. Baselines are grey.
    """
    labels_of = cells.groupby("backend")[column].unique()
    looks, taken = {}, [backends[name] for name in labels_of.index if name in backends]
    for backend in backends_by_family(cells):
        own = backends.get(backend, Look(GREY, "circle"))
        for rank, label in enumerate(
            sorted(labels_of[backend], key=lambda text: (len(text), text))
        ):
            if rank == 0 and backend in backends:
                looks[label] = own
                continue
            colour = shaded(own.colour, _SHADES[rank % len(_SHADES)])
            dash = DASHES[rank % len(DASHES)]
            looks[label] = _with_free_marker(label, colour, taken)._replace(dash=dash)
            taken.append(looks[label])
    return looks


def shaded(colour: str, amount: float) -> str:
    """Mixed with so much white, or with black if the amount is negative."""
    other = 1.0 if amount > 0 else 0.0
    red, green, blue = (part + abs(amount) * (other - part) for part in to_rgb(colour))
    return to_hex((red, green, blue))


def backends_by_family(table: pd.DataFrame) -> list[str]:
    return list(table.groupby("family", sort=False)["backend"].unique().explode().unique())


def _preferred(name: str, spare: Sequence[str], rest: Sequence[str]) -> list[str]:
    """The spare ones, from a place that the name decides, and then the rest."""
    start = zlib.crc32(name.encode()) % len(spare)
    return [*spare[start:], *spare[:start], *rest]


def _with_free_marker(name: str, colour: str, taken: Iterable[Look]) -> Look:
    """The marker that is used least, of those that this colour does not have yet."""
    pairs = [(look.colour, look.marker) for look in taken]
    uses = Counter(marker for _, marker in pairs)
    markers = _preferred(name, _SPARE_MARKERS, list(MARKERS))
    return Look(colour, min(markers, key=lambda each: ((colour, each) in pairs, uses[each])))
