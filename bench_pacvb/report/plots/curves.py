"""A certificate or a VB gap against a size, with what each of its means can be trusted for."""

from collections.abc import Mapping

import pandas as pd

from ..comparisons import gap_mark
from ..over_seeds import has_alarm, is_beaten, is_vacuous
from .canvas import key
from .looks import Look, Style
from .panel_axes import PanelAxes
from .tips import alarm_of, number, scores_of, spread_of

_CROSS: Style = {"marker": "x", "markersize": 5.5, "markeredgewidth": 1.2}
_TEST_RISK: Style = {"label": "test risk of a draw", "linestyle": ":", "linewidth": 1.0}
_KNOWN, _ESTIMATED = "log Z known", "log Z estimated"

BOUND_KEYS = (
    key(label="certified bound", marker="o"),
    key(label="estimated bound", marker="o", markerfacecolor="white"),
    key(label="vacuous bound", **_CROSS),
    key(**_TEST_RISK),
)
GAP_KEYS = key(label=_KNOWN, marker="o"), key(label=_ESTIMATED, marker="o", markerfacecolor="white")


def standing(cells: pd.DataFrame) -> str:
    """Of the mean bound over these cells. One estimate among them makes it an estimate."""
    if is_vacuous(cells, "bound_kl"):
        return "vacuous"
    return "certified" if (cells["bound_status"] == "certified").all() else "estimated"


def draw_bounds(
    axes: PanelAxes, places: Mapping[float, pd.DataFrame], size_name: str, look: Look
) -> None:
    """One method's kl bound and test risk. `places` has its cells at each size."""
    sizes = sorted(places)
    bounds, risks = ([places[x][own].mean() for x in sizes] for own in ("bound_kl", "test_risk"))
    axes.plot(sizes, bounds, **look.line(linestyle="-"))
    axes.plot(sizes, risks, color=look.colour, marker="o", markersize=1.6, **_TEST_RISK)
    for size, bound, risk in zip(sizes, bounds, risks, strict=True):
        cells, where = places[size], {size_name: number(size)}
        values = scores_of(cells, {"test risk of a draw": "test_risk"}, len(cells))
        axes.tip(size, risk, where | values | alarm_of(cells))
        if (known := cells[cells["bound_kl"].notna()]).empty:
            continue
        kind = standing(known)
        point = look.point(hollow=kind == "estimated", label=f"{kind} bound")
        axes.plot(size, bound, **point | _CROSS if kind == "vacuous" else point)
        axes.flag(size, bound, {"†": is_beaten(known), "!": has_alarm(known)})
        values = scores_of(cells, {"kl bound": "bound_kl"}, len(cells)) | values
        axes.tip(size, bound, where | values | alarm_of(known))


def draw_gaps(
    axes: PanelAxes, places: Mapping[float, pd.DataFrame], size_name: str, look: Look
) -> None:
    """One method's VB gap. `places` has its cells at each size."""
    sizes = sorted(places)
    gaps = [places[size]["vb_gap"].mean() for size in sizes]
    axes.plot(sizes, gaps, **look.line())
    for size, gap in zip(sizes, gaps, strict=True):
        cells = places[size]
        mark = gap_mark(cells["vb_gap_source"])
        label = _ESTIMATED if mark else _KNOWN
        axes.plot(size, gap, **look.point(hollow=label == _ESTIMATED, label=label))
        axes.flag(size, gap, {"≥": mark == "≥", "!": has_alarm(cells)})
        values = scores_of(cells, {"VB gap, nats": "vb_gap"}, len(cells), "z.2f")
        spread = spread_of(cells["vb_gap"])
        axes.tip(size, gap, {size_name: number(size)} | values | spread | alarm_of(cells))


def draw_ranges(
    axes: PanelAxes, places: Mapping[float, pd.DataFrame], score: str, look: Look
) -> None:
    """An upright bar at each size, from the lowest seed to the highest."""
    lows = [cells[score].min() for cells in places.values()]
    highs = [cells[score].max() for cells in places.values()]
    axes.vlines(list(places), lows, highs, look.colour, linewidth=0.6, zorder=1.9)
