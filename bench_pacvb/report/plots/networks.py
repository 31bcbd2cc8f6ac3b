"""The certificates and the VB gap against a network's width and depth."""

import pandas as pd

from ..naming import case_groups
from .base import Panel, Plot, each_method, fitted, titled
from .curves import BOUND_KEYS, GAP_KEYS, draw_bounds, draw_gaps, draw_ranges
from .looks import Looks
from .panel_axes import PanelAxes

# The size that varies, the one that stays, and the label of the axis.
_SIZES = (("width", "depth", "units in a hidden layer"), ("depth", "width", "hidden layers"))
_SHOWN = {"bound_kl": ("certificate", draw_bounds), "vb_gap": ("VB gap, nats", draw_gaps)}


class NetworkSize(Plot):
    title = "Networks of growing width and depth"
    caption = (
        "The certificate, which is the kl bound, and the VB gap. Each point is a mean, and its bar "
        "runs from the lowest seed to the highest."
    )
    needs = "networks that differ only in the width, or the number, of equal hidden layers"
    keys = (*BOUND_KEYS, *GAP_KEYS)
    has_own_dashes = True
    abreast_on_page = 2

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

    def draw_panel(self, axes: PanelAxes, cells: pd.DataFrame, looks: Looks) -> None:
        score, xlabel = cells["shown"].iloc[0], cells["size_label"].iloc[0]
        ylabel, draw_curve = _SHOWN[score]
        for method, own in each_method(axes, cells):
            places, look = dict(list(own.groupby("size"))), looks[method]._replace(dash="-")
            draw_curve(axes, places, xlabel, look)
            draw_ranges(axes, places, score, look)
        axes.finish(xlabel, ylabel)
        sizes = sorted(cells["size"].unique())
        if sizes[-1] > 8 * sizes[0]:
            axes.logarithmic("x")
        axes.set_xticks(sizes)
        axes.show_zero()


def _other_settings(cells: pd.DataFrame) -> pd.Series:
    """Those of the model, such as its gain, as the case's details give them."""
    models = cells["details"].map(lambda own: "".join(d for d in own if d.startswith("model=")))
    return models.str.replace(r"hidden=(\[.*?\]|\d+)|model=network|[(), ]", "", regex=True)


def _pair(title: str, cells: pd.DataFrame) -> list[Panel]:
    shown = (cells.dropna(subset=[score]).assign(shown=score) for score in _SHOWN)
    return [Panel(title, own) for own in shown if len(own)]
