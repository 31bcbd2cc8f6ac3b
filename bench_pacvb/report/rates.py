"""How fast the excess risk falls with the number of examples, as a table and as a figure."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.stats import linregress

from .grid import Grid, Row
from .machines import once
from .naming import case_groups, row_labels
from .over_seeds import has_alarm, with_alarm
from .plots.base import Panel, Plot, score_panels
from .plots.canvas import finish_axes, flag, key
from .plots.looks import Look, Style

_FEWEST_SIZES = 3
_DOTTED: Style = {"linestyle": (0, (1, 2)), "linewidth": 1.0, "markersize": 3}
_ORACLE = _DOTTED | {"label": "oracle inequality"}


def _with_a_rate(table: pd.DataFrame) -> pd.DataFrame:
    """The cells of the methods that have an excess risk at enough sizes of a case."""
    cases = case_groups(once(table[table["excess_risk"] > 0]), without=["rows"])
    kept = [
        cells[cells.groupby("method")["examples"].transform("nunique") >= _FEWEST_SIZES]
        for cells in cases.values()
    ]
    return pd.concat(kept) if kept else table[:0]


def _slope(cells: pd.DataFrame) -> str:
    """Of log excess risk on log n, by least squares over all the cells."""
    if cells.empty:
        return "–"
    line = linregress(np.log(cells["examples"]), np.log(cells["excess_risk"]))
    return with_alarm(f"{line.slope:.2f} ± {line.stderr:.2f}", cells)


def slope_grids(table: pd.DataFrame) -> list[Grid]:
    """One table, or none if no method has a rate."""
    table = _with_a_rate(table)
    cases = case_groups(table, without=["rows"])
    labels, shared = row_labels(list(cases))
    rows = [
        Row(method, [_slope(cells[cells["method"] == method]) for cells in cases.values()], family)
        for method, family in table.groupby("method", sort=False)["family"].first().items()
    ]
    caption = f"Slope of log excess risk on log n, ± its standard error.{shared}"
    return [Grid(caption, labels, rows, name="slopes")] if rows else []


class Rates(Plot):
    caption = "Excess risk against n: geometric means over seeds, which are what the slopes fit."
    needs = "a known excess risk at three values of rows"
    keys = (key(**_ORACLE),)

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        return score_panels(_with_a_rate(table), without=["rows"])

    def draw_panel(self, axes: Axes, cells: pd.DataFrame, looks: dict[str, Look]) -> None:
        for method, own in cells.groupby("method", sort=False):
            risks = own.set_index("examples")[["excess_risk", "oracle_excess_risk"]]
            means = np.exp(np.log(risks.where(risks > 0)).groupby("examples").mean())
            axes.plot(means["excess_risk"], **looks[method].curve())
            axes.plot(means["oracle_excess_risk"], **looks[method].point() | _ORACLE)
            for size, seeds in own.groupby("examples"):
                flag(axes, size, means.loc[size, "excess_risk"], {"!": has_alarm(seeds)})
        finish_axes(axes, "training examples n", "excess risk of a draw", "x", "y")
