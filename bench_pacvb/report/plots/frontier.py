"""Error against time, over a range of efforts, with the Pareto front."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..naming import case_groups
from ..over_seeds import statistic_of
from . import canvas
from .canvas import Panel
from .looks import Style, looks_of

ERRORS = {
    "predictive_error": "error in predictions",
    "log_z_error": "error in log Z, nats",
    "risk_error": "error in risk",
}
# An exact fit has no place on a logarithmic axis, so it is drawn here.
_SMALLEST_ERROR = 1e-5
_FRONT: Style = {"color": "#d0d0d0", "linewidth": 4, "linestyle": "-", "solid_joinstyle": "miter"}


def panels(table: pd.DataFrame, error: str) -> list[Panel]:
    """The cases that ran at several efforts; or, if none did, all whose truth is known."""
    cells = canvas.fitted(table)
    cells = cells[(cells["family"] != "Truth") & (cells["status"] != "skipped")]
    aims = cells["aim"].map(lambda aim: f", {aim}" * bool(aim))
    # Methods that aim at different posteriors are not on one front.
    found = [
        Panel(panel.title + aim, own, error)
        for panel in canvas.titled(case_groups(cells.assign(aim=aims)))
        for aim, own in panel.cells.groupby("aim", sort=False)
    ]
    timed = canvas.for_each_machine(found, table)
    known = [each for each in timed if each.cells.loc[each.cells["wall_time"] > 0, error].count()]
    swept = [each for each in known if each.cells.groupby("variant")["effort"].nunique().max() > 1]
    return swept or known


def pareto_front(points: pd.DataFrame) -> pd.DataFrame:
    """Those that no other beats in both time and error, from the fastest."""
    ordered = points.sort_values(["time", "error"])
    return ordered[ordered["error"] < ordered["error"].cummin().shift(fill_value=np.inf)]


def _points(cells: pd.DataFrame, error: str) -> pd.DataFrame:
    # A chain's log Z comes from further work, after its fit.
    times = cells["wall_time"] + (cells["kl_time"] if error == "log_z_error" else 0)
    groups = cells.assign(
        time=times.where(cells[error].notna() & (times > 0)),
        error=cells[error],
        is_whole=cells[error].notna(),
        has_alarm=cells["alarms"].map(bool),
    ).groupby(["variant", "effort"])
    points = groups.agg({"is_whole": "all", "has_alarm": "any"})
    for column, score in (("time", "wall_time"), ("error", error)):
        points[column] = groups[column].agg(statistic_of(score).over)
    return points.assign(error=points["error"].clip(lower=_SMALLEST_ERROR)).dropna()


def draw(panels: Sequence[Panel]) -> Figure:
    figure, every_axes = canvas.panel_figure([panel.title for panel in panels], [2.9] * len(panels))
    looks = looks_of((each.cells.dropna(subset=each.subject) for each in panels), "variant")
    marks = ""
    for axes, (_, cells, error) in zip(every_axes, panels, strict=True):
        points = _points(cells, error)
        # A mean over only the seeds that worked would flatter a backend.
        front = pareto_front(points[points["is_whole"]])
        times, errors = [*front["time"], points["time"].max()], [*front["error"]]
        if errors:
            axes.step(times, errors + errors[-1:], where="post", label="front", zorder=1, **_FRONT)
        for variant, own in points.groupby("variant"):
            axes.plot(own["time"], own["error"], **looks[variant].curve())
            for point in own.itertuples():
                mark = "!" * point.has_alarm + "*" * (not point.is_whole)
                canvas.flag(axes, point.time, point.error, mark)
                marks += mark
        axes.set(xlabel="wall time, seconds", ylabel=ERRORS[error])
        axes.grid()
        canvas.logarithmic(axes, "x")
        canvas.logarithmic(axes, "y")
    keys = [canvas.key("Pareto front", **_FRONT)]
    keys += canvas.mark_keys([], marks)
    canvas.add_legend(figure, looks, keys)
    return figure
