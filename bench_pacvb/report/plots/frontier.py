"""Error against time, over a range of efforts, with the Pareto front."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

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


class ErrorAgainstTime(Plot):
    needs = "a case whose true posterior is known"
    keys = (key(label="Pareto front", **_FRONT), FLOOR_KEY)

    def __init__(self, error: str) -> None:
        self.error = error
        self.caption = (
            f"The {ERRORS[error].removesuffix(', nats')} against time: root mean square and median "
            "over seeds. A line joins the efforts of one backend. Compilation is left out."
        )
        if error == "log_z_error":
            self.subject = "log Z"
            self.caption += " A chain's time includes its estimate of log Z."

    def panels(self, table: pd.DataFrame) -> list[Panel]:
        """The cases that ran at several efforts; or, if none did, all whose truth is known."""
        ran = fitted(table[(table["family"] != "Truth") & (table["status"] != "skipped")])
        # Methods that aim at different posteriors are not on one front.
        by_aim = [
            Panel(f"{title}, {aim}" if aim else title, own)
            for title, cells in titled(case_groups(ran))
            for aim, own in cells.groupby("aim", sort=False)
        ]
        timed = for_each_machine(by_aim, table)
        known = [each for each in timed if each.cells.query("wall_time > 0")[self.error].count()]
        return [each for each in known if _has_several_efforts(each.cells)] or known

    def height(self, cells: pd.DataFrame) -> float:
        return 2.9

    def looks(self, cells: pd.DataFrame) -> dict[str, Look]:
        return looks_of(cells.dropna(subset=self.error), "variant")

    def draw_panel(self, axes: Axes, cells: pd.DataFrame, looks: dict[str, Look]) -> None:
        points = _points(cells, self.error)
        # A mean over only the seeds that worked would flatter a backend.
        front = _pareto_front(points[points["is_whole"]])
        if not front.empty:
            times = [*front["time"], points["time"].max()]
            errors = [*front["error"], front["error"].min()]
            axes.step(times, errors, where="post", label="Pareto front", zorder=1, **_FRONT)
        for variant, own in points.groupby("variant"):
            axes.plot(own["time"], own["error"], **looks[variant].curve())
        for point in points.itertuples():
            flag(axes, point.time, point.error, {"!": point.has_alarm, "*": not point.is_whole})
        draw_floor(axes, cells, self.error)
        finish_axes(axes, "wall time, seconds", ERRORS[self.error], "x", "y")


def _has_several_efforts(cells: pd.DataFrame) -> bool:
    return cells.groupby("variant")["effort"].nunique().max() > 1


def _pareto_front(points: pd.DataFrame) -> pd.DataFrame:
    """Those that no other beats in both time and error, from the fastest."""
    ordered = points.sort_values(["time", "error"])
    return ordered[ordered["error"] < ordered["error"].cummin().shift(fill_value=np.inf)]


def _points(cells: pd.DataFrame, error: str) -> pd.DataFrame:
    """A row for each variant and effort. It `is_whole` if every seed has the error."""
    # A chain's log Z comes from further work, after its fit.
    times = cells["wall_time"] + (cells["kl_time"] if error == "log_z_error" else 0)
    is_known = cells[error].notna()
    seeds = cells.assign(time=times.where(is_known & (times > 0)), known=is_known, alarm=alarmed)
    points = seeds.groupby(["variant", "effort"]).agg(
        is_whole=("known", "all"),
        has_alarm=("alarm", "any"),
        time=("time", statistic_of("wall_time").over),
        error=(error, statistic_of(error).over),
    )
    return points.assign(error=points["error"].clip(lower=_SMALLEST_ERROR)).dropna()
