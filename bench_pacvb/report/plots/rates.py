"""The excess risk against the number of examples."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..over_seeds import has_alarm
from ..rates import with_a_rate
from .base import Panel, Plot, score_panels
from .canvas import finish_axes, flag, key
from .looks import Look, Style

_DOTTED: Style = {"linestyle": (0, (1, 2)), "linewidth": 1.0, "markersize": 3}
_ORACLE: Style = _DOTTED | {"label": "oracle inequality"}


class Rates(Plot):
    caption = "Excess risk against n: geometric means over seeds, which are what the slopes fit."
    needs = "a known excess risk at three values of rows"
    keys = (key(**_ORACLE),)

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        return score_panels(with_a_rate(table), without=["rows"])

    def draw_panel(self, axes: Axes, cells: pd.DataFrame, looks: dict[str, Look]) -> None:
        for method, own in cells.groupby("method", sort=False):
            risks = own.set_index("examples")[["excess_risk", "oracle_excess_risk"]]
            means = np.exp(np.log(risks.where(risks > 0)).groupby("examples").mean())
            axes.plot(means["excess_risk"], **looks[method].curve())
            axes.plot(means["oracle_excess_risk"], **looks[method].point() | _ORACLE)
            for size, seeds in own.groupby("examples"):
                flag(axes, size, means.loc[size, "excess_risk"], {"!": has_alarm(seeds)})
        finish_axes(axes, "training examples n", "excess risk of a draw", "x", "y")
