"""The kl bound: split into its parts, and along λ."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ..over_seeds import has_alarm, is_beaten, is_vacuous, marked
from . import canvas
from .canvas import Panel
from .looks import GREY, Look, Style, looks_of

_FEWEST_LAMS = 3
_HATCHES = {"certified": "", "estimated": "//////", "vacuous": "xxxxxx"}
_HOLDOUT: Style = {"marker": "|", "color": "black", "markersize": 8, "markeredgewidth": 1.2}
_VACUOUS: Style = {"marker": "x", "markersize": 5.5, "markeredgewidth": 1.2, "linestyle": ""}


def standing(cells: pd.DataFrame) -> str:
    """Of the mean bound over these cells. One estimate among them makes it an estimate."""
    if is_vacuous(cells, "bound_kl"):
        return "vacuous"
    return "certified" if (cells["bound_status"] == "certified").all() else "estimated"


def parts_panels(table: pd.DataFrame) -> list[Panel]:
    found = canvas.score_panels(canvas.finished(canvas.fitted(table)))
    return [panel for panel in found if panel.cells["bound_kl"].count()]


def _tint(colour: str, strength: float) -> tuple[float, float, float]:
    red, green, blue = (1 - strength * (1 - part) for part in to_rgb(colour))
    return red, green, blue


def _complexity_style(colour: str, kind: str) -> Style:
    face = _tint(colour, 0.18) if kind == "certified" else "white"
    return {"facecolor": face, "edgecolor": colour, "hatch": _HATCHES[kind], "linewidth": 0.6}


def _risk_style(colour: str) -> Style:
    return {"facecolor": _tint(colour, 0.55), "edgecolor": colour, "linewidth": 0.6}


def draw_parts(panels: Sequence[Panel]) -> Figure:
    figure, every_axes = canvas.rows_figure(panels)
    looks, kinds = looks_of(panel.cells for panel in panels), set()
    for axes, panel in zip(every_axes, panels, strict=True):
        methods, seeds = canvas.by_method(panel.cells), panel.cells["seed"].nunique()
        for line, (method, cells) in enumerate(methods.items()):
            kinds.add(_draw_bar(axes, line, cells, looks[method]._replace(variant=0), seeds))
        canvas.row_names(axes, methods)
        axes.set_xlabel("risk")
        axes.locator_params(axis="x", nbins=4)
        axes.set_xlim(0, 1.2 * axes.get_xlim()[1])
    keys: list[Artist] = [Patch(label="empirical risk", **_risk_style(GREY))]
    keys += [
        Patch(label=f"complexity, {kind}", **_complexity_style(GREY, kind))
        for kind in _HATCHES
        if kind in kinds
    ]
    keys += [
        canvas.key("test risk of a draw", marker="o", markeredgecolor="black"),
        canvas.key("holdout bound of the mean", **_HOLDOUT),
    ]
    marks = "".join(text.get_text() for axes in every_axes for text in axes.texts)
    canvas.add_legend(figure, {}, [*keys, *canvas.mark_keys(panels, marks)])
    return figure


def _draw_bar(axes: Axes, line: int, cells: pd.DataFrame, look: Look, seeds: int) -> str:
    bounded = cells[cells["bound_kl"].notna()]
    kind, text, end = "none", "no bound", 0.0
    if not bounded.empty:
        kind, text = standing(bounded), marked(bounded, "bound_kl", ".3f", seeds)
        cells, end, risk = bounded, bounded["bound_kl"].mean(), bounded["train_risk"].mean()
        axes.barh(line, risk, 0.66, **_risk_style(look.colour))
        axes.barh(line, end - risk, 0.66, risk, **_complexity_style(look.colour, kind))
    test, holdout = cells["test_risk"].mean(), cells["bound_holdout"].mean()
    axes.plot(test, line, **look.point(markeredgecolor="black"))
    axes.plot(holdout, line, **_HOLDOUT)
    place = pd.Series([end, test, holdout]).max(), line
    offset: Style = {"xytext": (4, 0), "textcoords": "offset points"}
    axes.annotate(text, place, va="center", fontsize=canvas.SMALL, **offset)
    return kind


def lam_panels(table: pd.DataFrame) -> list[Panel]:
    cells = canvas.finished(canvas.fitted(table))
    found = []
    for panel in canvas.score_panels(cells[~cells["is_tuned"]], ["lam", "lam_per_example"]):
        lams = panel.cells.groupby("method")["case"].transform("nunique")
        if (swept := panel.cells[lams >= _FEWEST_LAMS])["bound_kl"].count():
            found.append(panel._replace(cells=swept))
    return found


def draw_along_lam(panels: Sequence[Panel]) -> Figure:
    figure, every_axes = canvas.panel_figure([panel.title for panel in panels])
    looks, kinds = looks_of(panel.cells for panel in panels), set()
    for axes, panel in zip(every_axes, panels, strict=True):
        for method, cells in canvas.by_method(panel.cells).items():
            look, scores = looks[method], ["lam", "bound_kl", "test_risk"]
            means = cells.groupby("case")[scores].mean().sort_values("lam")
            axes.plot(means["lam"], means["bound_kl"], **look.line(linestyle="-"))
            dotted = look.curve(linestyle=":", markersize=2.5)
            axes.plot(means["lam"], means["test_risk"], **dotted)
            for case, own in cells.dropna(subset="bound_kl").groupby("case"):
                kinds.add(kind := standing(own))
                point = look.point(hollow=kind == "estimated")
                lam, bound = means.loc[case, ["lam", "bound_kl"]]
                axes.plot(lam, bound, **point | _VACUOUS if kind == "vacuous" else point)
                canvas.flag(axes, lam, bound, "†" * is_beaten(own) + "!" * has_alarm(own))
        axes.set(xlabel="λ", ylabel="risk of a draw", ylim=(0, None))
        axes.grid()
        canvas.logarithmic(axes, "x")
    line: Style = {"linestyle": "-", "linewidth": 1.0, "marker": "o"}
    keys = {
        "certified": canvas.key("certified bound", **line),
        "estimated": canvas.key("estimated bound", markerfacecolor="white", **line),
        "vacuous": canvas.key("vacuous bound", **line | _VACUOUS),
    }
    others = [keys[kind] for kind in keys if kind in kinds]
    others.append(canvas.key("test risk", linestyle=":", linewidth=1.0, marker="o", markersize=2.5))
    marks = "".join(text.get_text() for axes in every_axes for text in axes.texts)
    others += canvas.mark_keys(panels, marks)
    canvas.add_legend(figure, looks, others, solid=True)
    return figure
