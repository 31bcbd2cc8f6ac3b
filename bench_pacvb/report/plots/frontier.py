"""Error against a cost, over a range of efforts, with the Pareto front."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..machines import once
from ..naming import case_groups
from ..over_seeds import statistic_of
from .base import Panel, Plot, fitted, for_each_machine, titled
from .canvas import key
from .looks import GREY, Look, Looks, Style
from .panel_axes import PanelAxes
from .tips import alarm_of, number, span

ERRORS = {
    "predictive_error": "error in predictions",
    "log_z_error": "error in log Z, nats",
    "risk_error": "error in risk",
}
# The column that holds the reference's own standard error in each.
_STANDARD_ERRORS = {
    "predictive_error": "true_predictive_se",
    "log_z_error": "true_log_z_se",
    "risk_error": "true_fitted_risk_se",
}
# An exact fit has no place on a logarithmic axis, so it is drawn here.
_SMALLEST_ERROR = 1e-5
_FRONT: Style = {"label": "Pareto front", "color": "#d9d9d9", "linewidth": 3.5, "linestyle": "-"}
_FLOOR: Style = {"label": "the reference's own error", "color": GREY, "lw": 0.9, "linestyle": ":"}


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
    "An evaluation is of the risk or its gradient, and a fit that has no count is left out.",
)


class Point(NamedTuple):
    """The runs of one variant at one effort."""

    variant: str
    effort: float
    cost: float
    cost_quartiles: tuple[float, float]
    error: float
    error_limits: tuple[float, float]
    #: True if every run has the error and the cost.
    is_whole: bool
    alarm: dict[str, str]

    @property
    def height(self) -> float:
        return max(self.error, _SMALLEST_ERROR)


class ErrorAgainstCost(Plot):
    needs = "a case whose true posterior is known"
    shows_repeats = True
    label_column = "variant"
    keys = (key(**_FRONT), key(**_FLOOR))

    def __init__(self, error: str, cost: Cost) -> None:
        self.error, self.cost = error, cost
        if cost is EVALUATIONS:
            self.needs += ", and a fit whose evaluations were counted"
        self.title = f"The {ERRORS[error].removesuffix(', nats')} against {cost.name}"
        self.caption = (
            "Lower and further left is better. A point is the root mean square error and the "
            "median cost over seeds and repeats, and a line joins the efforts of one backend. Bars "
            "span one standard error of the mean square, and the quartiles of the cost. An error "
            f"below 10⁻⁵ is drawn at 10⁻⁵. {cost.note}"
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

    def draw_panel(self, axes: PanelAxes, cells: pd.DataFrame, looks: Looks) -> None:
        runs = cells[["variant", "effort", "seed", "alarms"]]
        runs = runs.assign(cost=self._costs(cells), error=cells[self.error])
        points = [
            self._point(variant, effort, own)
            for (variant, effort), own in runs.groupby(["variant", "effort"])
            if own["cost"].count()
        ]
        # A mean over only the seeds that worked would flatter a backend.
        if front := _pareto_front([point for point in points if point.is_whole]):
            costs = [*(point.cost for point in front), max(point.cost for point in points)]
            errors = [point.height for point in [*front, front[-1]]]
            axes.step(costs, errors, where="post", zorder=1, **_FRONT)
        for variant in dict.fromkeys(point.variant for point in points):
            with axes.drawing(variant):
                own = [point for point in points if point.variant == variant]
                self._draw_variant(axes, own, looks[variant])
        # What a perfect method would score on these seeds. An exact truth has no such floor.
        scored = cells[cells[self.error].notna()]
        by_seed = scored.groupby("instance")[_STANDARD_ERRORS[self.error]].max()
        if (floor := statistic_of(self.error).over(by_seed)) > 0:
            axes.axhline(floor, zorder=1, **_FLOOR)
        axes.inches_high = 2.3
        axes.finish(self.cost.label, ERRORS[self.error], "x", "y")

    def _point(self, variant: str, effort: float, runs: pd.DataFrame) -> Point:
        is_known = runs["cost"].notna().to_numpy()
        seeds, costs, errors = (
            runs[name].to_numpy()[is_known] for name in ("seed", "cost", "error")
        )
        error = statistic_of(self.error).of(errors)
        margin = _error_of_mean_square(errors, seeds)
        low, high = np.sqrt(np.maximum([error**2 - margin, error**2 + margin], 0))
        first, median, third = np.quantile(costs, [0.25, 0.5, 0.75])
        is_whole = bool(is_known.all())
        return Point(
            variant, effort, median, (first, third), error, (low, high), is_whole, alarm_of(runs)
        )

    def _draw_variant(self, axes: PanelAxes, points: list[Point], look: Look) -> None:
        costs, heights = [point.cost for point in points], [point.height for point in points]
        lows, highs = np.maximum([point.error_limits for point in points], _SMALLEST_ERROR).T
        firsts, thirds = np.transpose([point.cost_quartiles for point in points])
        axes.plot(costs, heights, **look.curve())
        bars: Style = {"colors": look.colour, "linewidth": 0.5, "zorder": 1.9}
        axes.vlines(costs, lows, highs, **bars)
        axes.hlines(heights, firsts, thirds, **bars)
        for point in points:
            axes.flag(point.cost, point.height, {"!": bool(point.alarm), "*": not point.is_whole})
            axes.tip(point.cost, point.height, self._values(point))

    def _values(self, point: Point) -> dict[str, str]:
        mark = "" if point.is_whole else "*"
        values = {ERRORS[self.error]: number(point.error) + mark}
        if has_bars := np.isfinite(point.error_limits).all():
            values["within a standard error"] = span(*point.error_limits)
        values[self.cost.label] = number(point.cost) + mark
        if has_bars:
            values["quartiles"] = span(*point.cost_quartiles)
        return values | {"effort": f"{point.effort:g}"} | point.alarm


def _has_several_efforts(cells: pd.DataFrame) -> bool:
    return cells.groupby("variant")["effort"].nunique().max() > 1


def _pareto_front(points: list[Point]) -> list[Point]:
    """Those that no other beats in both cost and error, from the cheapest."""
    front: list[Point] = []
    for point in sorted(points, key=lambda point: (point.cost, point.height)):
        if not front or point.height < front[-1].height:
            front.append(point)
    return front


def _error_of_mean_square(errors: np.ndarray, seeds: np.ndarray) -> float:
    """Repeats on one split are alike, so they count as one unless there is no other split."""
    by_split = [np.mean(errors[seeds == seed] ** 2) for seed in np.unique(seeds)]
    squares = by_split if len(by_split) > 1 else errors**2
    return np.std(squares, ddof=1) / len(squares) ** 0.5 if len(squares) > 1 else np.nan
