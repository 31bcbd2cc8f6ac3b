"""A reference's own error, below which no method's error can be measured."""

import pandas as pd
from matplotlib.axes import Axes

from ..over_seeds import statistic_of
from .canvas import key
from .looks import GREY, Style

_STANDARD_ERRORS = {
    "log_z_error": "true_log_z_se",
    "risk_error": "true_fitted_risk_se",
    "predictive_error": "true_predictive_se",
}
_FLOOR: Style = {
    "label": "the reference's own error",
    "color": GREY,
    "linewidth": 0.9,
    "linestyle": ":",
}
FLOOR_KEY = key(**_FLOOR)


def draw_floor(axes: Axes, cells: pd.DataFrame, error: str) -> None:
    """What a perfect method would score on these seeds. An exact truth has no floor."""
    by_seed = cells.dropna(subset=error).groupby("instance")[_STANDARD_ERRORS[error]].max()
    if (floor := statistic_of(error).over(by_seed)) > 0:
        axes.axhline(floor, zorder=1, **_FLOOR)
