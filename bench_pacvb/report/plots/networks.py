"""The certificates and the VB gap against a network's width and depth."""

import pandas as pd
from matplotlib.axes import Axes

from ..naming import case_groups
from ..over_seeds import has_alarm
from .base import Panel, Plot, fitted, titled
from .canvas import finish_axes, flag, key
from .looks import Look, Style

_TEST_RISK: Style = {"linestyle": (0, (1, 2)), "linewidth": 1.0, "label": "test risk of a draw"}
# The size that varies, the one that stays, and the label of the axis.
_SIZES = (("width", "depth", "units in a hidden layer"), ("depth", "width", "hidden layers"))


class NetworkSize(Plot):
    caption = (
        "The certificate (kl bound) and the VB gap against a network's width and depth. Means, "
        "with bars that span the seeds. ≥ marks a lower estimate of the gap."
    )
    needs = "networks that differ only in the width, or the number, of equal hidden layers"
    keys = (key(**_TEST_RISK),)
    has_own_dashes = True

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        if "width" not in table:
            return []
        networks, found = fitted(table).dropna(subset=["width"]), []
        for title, cells in titled(case_groups(networks, without=["model"])):
            for size, other, label in _SIZES:
                for (value, _), alike in cells.groupby([other, _other_settings(cells)]):
                    if alike[size].nunique() > 1:
                        sized = alike.assign(size=alike[size], size_label=label)
                        found += _pair(f"{title}, {other} {value:g}", sized)
        return found

    def draw_panel(self, axes: Axes, cells: pd.DataFrame, looks: dict[str, Look]) -> None:
        score = cells["shown"].iloc[0]
        for method, own in cells.groupby("method", sort=False):
            look, by_size = looks[method], own.groupby("size")
            values = by_size[score].agg(["mean", "min", "max"])
            axes.plot(values["mean"], **look.curve(linestyle="-"))
            axes.vlines(values.index, values["min"], values["max"], look.colour, linewidth=0.6)
            if score == "bound_kl":
                axes.plot(by_size["test_risk"].mean(), color=look.colour, **_TEST_RISK)
            for size, seeds in by_size:
                is_lower = score == "vb_gap" and "lower estimate" in set(seeds["vb_gap_source"])
                flag(axes, size, values.loc[size, "mean"], {"≥": is_lower, "!": has_alarm(seeds)})
        label = "certificate" if score == "bound_kl" else "VB gap, nats"
        finish_axes(axes, cells["size_label"].iloc[0], label)
        sizes = sorted(cells["size"].unique())
        if sizes[-1] > 8 * sizes[0]:
            axes.set_xscale("log")
        axes.set_xticks(sizes, [f"{size:g}" for size in sizes])
        axes.set_xticks([], minor=True)
        axes.set_ylim(0, 1.08 * cells[score].max())


def _other_settings(cells: pd.DataFrame) -> pd.Series:
    """Those of the model, such as its gain, as the case's details give them."""
    models = cells["details"].map(lambda own: "".join(d for d in own if d.startswith("model=")))
    return models.str.replace(r"hidden=(\[.*?\]|\d+)|model=network|[(), ]", "", regex=True)


def _pair(title: str, cells: pd.DataFrame) -> list[Panel]:
    shown = (cells.dropna(subset=[score]).assign(shown=score) for score in ("bound_kl", "vb_gap"))
    return [Panel(title, own) for own in shown if len(own)]
