"""The kl bound: split into its parts, and along λ."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from ..over_seeds import finished, has_alarm, is_beaten, is_vacuous, marked
from .base import Panel, Plot, RowsPlot, fitted, score_panels
from .canvas import SMALL, finish_axes, flag, key
from .looks import GREY, Look, Style

_FEWEST_LAMS = 3
_HATCHES = {"certified": "", "estimated": "//////", "vacuous": "xxxxxx"}
_HOLDOUT: Style = {"marker": "|", "color": "black", "markersize": 8, "markeredgewidth": 1.2}
_SAME_ROWS: Style = {"marker": "x", "color": "black", "markersize": 5, "markeredgewidth": 1.2}
_CROSS: Style = {"marker": "x", "markersize": 5.5, "markeredgewidth": 1.2, "linestyle": ""}
_LINE: Style = {"linestyle": "-", "linewidth": 1.0, "marker": "o"}
_TEST_RISK: Style = {"label": "test risk", "linestyle": ":", "markersize": 2.5}


def _standing(cells: pd.DataFrame) -> str:
    """Of the mean bound over these cells. One estimate among them makes it an estimate."""
    if is_vacuous(cells, "bound_kl"):
        return "vacuous"
    return "certified" if (cells["bound_status"] == "certified").all() else "estimated"


def _bar(label: str, colour: str, tint: float, hatch: str = "") -> Style:
    face = tuple(1 - tint * (1 - np.array(to_rgb(colour))))
    return {"label": label, "facecolor": face, "edgecolor": colour, "hatch": hatch, "lw": 0.6}


def _risk_bar(colour: str) -> Style:
    return _bar("empirical risk", colour, 0.55)


def _complexity_bar(colour: str, standing: str) -> Style:
    tint = 0.18 if standing == "certified" else 0
    return _bar(f"complexity, {standing}", colour, tint, _HATCHES[standing])


class BoundParts(RowsPlot):
    caption = (
        "The kl bound as empirical risk plus complexity, beside the test risk and the holdout "
        "bounds. Means over seeds."
    )
    needs = "a cell with a bound"
    keys = (
        Patch(**_risk_bar(GREY)),
        *(Patch(**_complexity_bar(GREY, standing)) for standing in _HATCHES),
        key(label="test risk of a draw", marker="o", markeredgecolor="black"),
        key(label="holdout bound of the mean", **_HOLDOUT),
        key(label="holdout from the same rows", **_SAME_ROWS),
    )

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        found = score_panels(finished(fitted(table)))
        return [panel for panel in found if panel.cells["bound_kl"].count()]

    def draw_row(self, axes: Axes, row: int, cells: pd.DataFrame, look: Look, seeds: int) -> None:
        text, bound = "no bound", 0.0
        if cells["bound_kl"].count():
            cells = cells.dropna(subset="bound_kl")
            text = marked(cells, "bound_kl", ".3f", seeds)
            bound, risk = cells["bound_kl"].mean(), cells["train_risk"].mean()
            axes.barh(row, risk, 0.66, **_risk_bar(look.colour))
            complexity = _complexity_bar(look.colour, _standing(cells))
            axes.barh(row, bound - risk, 0.66, left=risk, **complexity)
        test, holdout = cells["test_risk"].mean(), cells["bound_holdout"].mean()
        axes.plot(test, row, label="test risk of a draw", **look.point(markeredgecolor="black"))
        axes.plot(holdout, row, label="holdout bound of the mean", **_HOLDOUT)
        rival = cells["same_rows_bound"].mean() if "same_rows_bound" in cells else np.nan
        if not np.isnan(rival):
            axes.plot(rival, row, label="holdout from the same rows", **_SAME_ROWS)
        end = np.nanmax([bound, test, holdout, rival])
        axes.annotate(text, (end, row), (4, 0), textcoords="offset points", va="center", size=SMALL)

    def finish_panel(self, axes: Axes) -> None:
        super().finish_panel(axes)
        axes.set_xlim(0, 1.2 * axes.get_xlim()[1])  # room for the numbers


class AlongLambda(Plot):
    caption = "The kl bound and the test risk along λ. Means over seeds."
    needs = "bounds on three cases that differ only in λ"
    keys = (
        key(label="certified bound", **_LINE),
        key(label="estimated bound", markerfacecolor="white", **_LINE),
        key(label="vacuous bound", **_LINE | _CROSS),
        key(**_LINE | _TEST_RISK),
    )
    has_own_dashes = True

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        untuned, found = finished(fitted(table[~table["is_tuned"]])), []
        for title, cells in score_panels(untuned, without=["lam", "lam_per_example"]):
            swept = cells[cells.groupby("method")["case"].transform("nunique") >= _FEWEST_LAMS]
            if swept["bound_kl"].count():
                found.append(Panel(title, swept))
        return found

    def draw_panel(self, axes: Axes, cells: pd.DataFrame, looks: dict[str, Look]) -> None:
        for method, own in cells.groupby("method", sort=False):
            look = looks[method]
            means = own.groupby("case")[["lam", "bound_kl", "test_risk"]].mean().sort_values("lam")
            axes.plot(means["lam"], means["bound_kl"], **look.line(linestyle="-"))
            axes.plot(means["lam"], means["test_risk"], **look.curve(**_TEST_RISK))
            for case, seeds in own.dropna(subset="bound_kl").groupby("case"):
                standing, (lam, bound) = _standing(seeds), means.loc[case, ["lam", "bound_kl"]]
                point = look.point(hollow=standing == "estimated", label=f"{standing} bound")
                axes.plot(lam, bound, **point | _CROSS if standing == "vacuous" else point)
                flag(axes, lam, bound, {"†": is_beaten(seeds), "!": has_alarm(seeds)})
        axes.set_ylim(0, None)
        finish_axes(axes, "λ", "risk of a draw", "x")
