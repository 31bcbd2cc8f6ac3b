"""The kl bound: split into its parts, and along λ."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.patches import Patch, Rectangle

from ..over_seeds import finished
from .base import Panel, Plot, each_method, fitted, score_panels
from .canvas import key
from .curves import BOUND_KEYS, draw_bounds, standing
from .looks import GREY, Look, Looks, Style, shaded
from .panel_axes import PanelAxes
from .rows import RowsPlot
from .tips import scores_of

_FEWEST_LAMS = 3
_BAR_HEIGHT = 0.66
_HATCHES = {"certified": "", "estimated": "//////", "vacuous": "xxxxxx"}
_BLACK: Style = {"color": "black", "markeredgewidth": 1.2, "linestyle": ""}
#: What is drawn over a bar, by its score.
_BESIDE: dict[str, Style] = {
    "test_risk": {"label": "test risk of a draw", "marker": "o", "markersize": 3.2},
    "bound_holdout": {"label": "holdout bound of the mean", "marker": "|", "markersize": 8},
    "same_rows_bound": {"label": "holdout from the same rows", "marker": "x", "markersize": 4.5},
}


def _bar(label: str, colour: str, tint: float, hatch: str = "") -> Style:
    face = shaded(colour, 1 - tint)
    return {"label": label, "facecolor": face, "edgecolor": colour, "hatch": hatch, "lw": 0.6}


def _risk_bar(colour: str) -> Style:
    return _bar("empirical risk", colour, 0.55)


def _complexity_bar(colour: str, kind: str) -> Style:
    return _bar(f"complexity, {kind}", colour, 0.18 if kind == "certified" else 0, _HATCHES[kind])


class BoundParts(RowsPlot):
    title = "What each certificate is made of"
    caption = (
        "A whole bar is the kl bound, which is the empirical risk plus a term for complexity. The "
        "test risk and the holdout bounds are drawn over it. All are means over seeds."
    )
    needs = "a cell with a bound"
    keys = (
        Patch(**_risk_bar(GREY)),
        *(Patch(**_complexity_bar(GREY, kind)) for kind in _HATCHES),
        *(key(**_BLACK | style) for style in _BESIDE.values()),
    )

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        found = score_panels(finished(fitted(table)))
        return [panel for panel in found if panel.cells["bound_kl"].count()]

    def choose_scales(self, panels: Sequence[PanelAxes]) -> None:
        for axes in panels:
            axes.set_xlim(0, 1.04 * axes.dataLim.xmax)

    def draw_row(
        self, axes: PanelAxes, y: float, cells: pd.DataFrame, look: Look, seeds: int
    ) -> dict[str, str]:
        if cells["bound_kl"].count():
            cells = cells[cells["bound_kl"].notna()]
            bound, risk = cells["bound_kl"].mean(), cells["train_risk"].mean()
            top, complexity = y - _BAR_HEIGHT / 2, _complexity_bar(look.colour, standing(cells))
            axes.add_patch(Rectangle((0, top), risk, _BAR_HEIGHT, **_risk_bar(look.colour)))
            axes.add_patch(Rectangle((risk, top), bound - risk, _BAR_HEIGHT, **complexity))
        for score, style in _BESIDE.items():
            if score in cells and cells[score].count():
                axes.plot(cells[score].mean(), y, **_BLACK | style)
        scores = {"kl bound": "bound_kl", "empirical risk": "train_risk"}
        scores |= {style["label"]: score for score, style in _BESIDE.items()}
        values = scores_of(cells, scores, seeds)
        axes.write_value(y, values.get("kl bound", "no bound"))
        return values


class AlongLambda(Plot):
    title = "The certificate along λ"
    caption = "The kl bound and the test risk at each λ, as means over seeds."
    needs = "bounds on three cases that differ only in λ"
    keys = BOUND_KEYS
    has_own_dashes = True

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        untuned, found = finished(fitted(table[~table["is_tuned"]])), []
        for title, cells in score_panels(untuned, without=["lam", "lam_per_example"]):
            swept = cells[cells.groupby("method")["case"].transform("nunique") >= _FEWEST_LAMS]
            if swept["bound_kl"].count():
                found.append(Panel(title, swept))
        return found

    def draw_panel(self, axes: PanelAxes, cells: pd.DataFrame, looks: Looks) -> None:
        for method, own in each_method(axes, cells):
            lams = own.groupby("case")["lam"].transform("mean").to_numpy()
            draw_bounds(axes, dict(list(own.groupby(lams))), "λ", looks[method])
        axes.show_zero()
        axes.finish("λ", "risk of a draw", "x")
