"""Error against a cost, over a range of efforts, with the Pareto front."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ..machines import once
from ..naming import case_groups
from ..over_seeds import alarmed, statistic_of
from .base import Panel, Plot, fitted, for_each_machine, titled
from .canvas import finish_axes, flag, key
from .floor import FLOOR_KEY, draw_floor
from .looks import Look, Style, looks_of

ERRORS = {
    "predictive_error": "error in predictions",
    "log_z_error": "error in log Z, nats",
    "risk_error": "error in risk",
}
# An exact fit has no place on a logarithmic axis, so it is drawn here.
_SMALLEST_ERROR = 1e-5
_FRONT: Style = {"color": "#d0d0d0", "linewidth": 4, "linestyle": "-", "solid_joinstyle": "miter"}


class Cost(NamedTuple):
    name: str
    label: str
    column: str
    #: A chain's log Z comes from further work, after its fit.
    log_z_column: str
    note: str


TIME = Cost("time", "wall time, seconds", "wall_time", "kl_time", "Compilation is left out.")
EVALUATIONS = Cost(
    "evaluations",
    "evaluations, in passes over the data",
    "evaluations",
    "kl_evaluations",
    "They are of the risk or its gradient. A fit that has no count is left out.",
)


class ErrorAgainstCost(Plot):
    needs = "a case whose true posterior is known"
    shows_repeats = True
    keys = (key(label="Pareto front", **_FRONT), FLOOR_KEY)

    def __init__(self, error: str, cost: Cost) -> None:
        self.error, self.cost = error, cost
        if cost is EVALUATIONS:
            self.needs += ", and a fit whose evaluations were counted"
        self.caption = (
            f"The {ERRORS[error].removesuffix(', nats')} against {cost.name}: root mean square and "
            "median over seeds and repeats. Bars span one standard error of the mean square, and "
            f"the quartiles of the cost. A line joins the efforts of one backend. {cost.note}"
        )
        if error == "log_z_error":
            self.subject = "log Z"
            self.caption += " A chain's cost includes its estimate of log Z."

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        """The cases that ran at several efforts; or, if none did, all whose truth is known."""
        ran = fitted(table[(table["family"] != "Truth") & (table["status"] != "skipped")])
        # Methods that aim at different posteriors are not on one front.
        by_aim = [
            Panel(f"{title}, {aim}" if aim else title, own)
            for title, cells in titled(case_groups(ran))
            for aim, own in cells.groupby("aim", sort=False)
        ]
        if self.cost is TIME:
            panels = for_each_machine(by_aim, table)
        else:  # counts pool across machines
            panels = [Panel(title, once(cells)) for title, cells in by_aim]
        known = [each for each in panels if self._costs(each.cells).count()]
        return [each for each in known if _has_several_efforts(each.cells)] or known

    def _costs(self, cells: pd.DataFrame) -> pd.Series:
        """NaN for a cell that cannot be drawn."""
        further = cells[self.cost.log_z_column] if self.error == "log_z_error" else 0
        costs = cells[self.cost.column] + further
        return costs.where(cells[self.error].notna() & (costs > 0))

    def height(self, cells: pd.DataFrame) -> float:
        return 2.9

    def looks(self, cells: pd.DataFrame) -> dict[str, Look]:
        return looks_of(cells[self._costs(cells).notna().to_numpy()], "variant")

    def draw_panel(self, axes: Axes, cells: pd.DataFrame, looks: dict[str, Look]) -> None:
        points = _points(cells.assign(cost=self._costs(cells)), self.error)
        # A mean over only the seeds that worked would flatter a backend.
        front = _pareto_front(points[points["is_whole"]])
        if not front.empty:
            costs = [*front["cost"], points["cost"].max()]
            errors = [*front["error"], front["error"].min()]
            axes.step(costs, errors, where="post", label="Pareto front", zorder=1, **_FRONT)
        for variant, own in points.groupby("variant"):
            [curve] = axes.plot(own["cost"], own["error"], **looks[variant].curve())
            bars: Style = {"colors": curve.get_color(), "linewidth": 0.6}
            axes.vlines(own["cost"], own["low_error"], own["high_error"], **bars)
            axes.hlines(own["error"], own["low_cost"], own["high_cost"], **bars)
        for point in points.itertuples():
            flag(axes, point.cost, point.error, {"!": point.has_alarm, "*": not point.is_whole})
        draw_floor(axes, cells, self.error)
        finish_axes(axes, self.cost.label, ERRORS[self.error], "x", "y")


def _has_several_efforts(cells: pd.DataFrame) -> bool:
    return cells.groupby("variant")["effort"].nunique().max() > 1


def _pareto_front(points: pd.DataFrame) -> pd.DataFrame:
    """Those that no other beats in both cost and error, from the cheapest."""
    ordered = points.sort_values(["cost", "error"])
    return ordered[ordered["error"] < ordered["error"].cummin().shift(fill_value=np.inf)]


def _points(cells: pd.DataFrame, error: str) -> pd.DataFrame:
    """A row for each variant and effort. It `is_whole` if every run has the error and the cost."""
    is_known = cells["cost"].notna()
    runs = cells.assign(error=cells[error].where(is_known), known=is_known, alarm=alarmed)
    groups = runs.groupby(["variant", "effort"])
    points = groups.agg(
        is_whole=("known", "all"),
        has_alarm=("alarm", "any"),
        cost=("cost", "median"),
        error=("error", statistic_of(error).over),
    )
    margins = groups[["seed", "error"]].apply(_error_of_mean_square)
    points = points.assign(
        low_error=np.sqrt((points["error"] ** 2 - margins).clip(lower=0)),
        high_error=np.sqrt(points["error"] ** 2 + margins),
        low_cost=groups["cost"].quantile(0.25),
        high_cost=groups["cost"].quantile(0.75),
    )
    errors = ["error", "low_error", "high_error"]
    points[errors] = points[errors].clip(lower=_SMALLEST_ERROR)
    return points.dropna(subset="error")


def _error_of_mean_square(runs: pd.DataFrame) -> float:
    """Repeats on one split are alike, so they count as one unless there is no other split."""
    squares = runs["error"] ** 2
    by_split = squares.groupby(runs["seed"].to_numpy()).mean().dropna()
    return (by_split if len(by_split) > 1 else squares).sem()
