"""The report's figures, as functions of the table that `load_results` returns, or of its rows.

Each returns a Matplotlib figure with a panel for each case. One panel is a column wide.
"""

from collections.abc import Callable, Sequence

import pandas as pd
from matplotlib.figure import Figure

from ._support import checks
from .report.plots import bounds, curves, frontier, gap, plane, scores, status
from .report.plots import scaling as _scaling
from .report.plots.canvas import Panel, house_style
from .report.results import COLUMNS, reported
from .report.score_names import is_users

__all__ = [
    "along_lambda",
    "bound_parts",
    "chart",
    "error_against_time",
    "posterior_2d",
    "rates",
    "risk",
    "scaling",
    "status_grid",
    "users_score",
    "vb_gap",
    "wall_time",
]


def __dir__() -> list[str]:
    return list(__all__)


def error_against_time(results: pd.DataFrame, error: str = "predictive_error") -> Figure:
    """Each backend over its efforts, with the Pareto front. Also "log_z_error" or "risk_error"."""
    checks.known_name("error", error, frontier.ERRORS)
    panels = frontier.panels(_checked(results), error)
    return _drawn(frontier.draw, panels, "a case whose true posterior is known")


def bound_parts(results: pd.DataFrame) -> Figure:
    """The kl bound as empirical risk plus complexity, beside the test risk and holdout bound."""
    return _drawn(bounds.draw_parts, bounds.parts_panels(_checked(results)), "a cell with a bound")


def along_lambda(results: pd.DataFrame) -> Figure:
    """The kl bound and the test risk along λ."""
    panels = bounds.lam_panels(_checked(results))
    return _drawn(bounds.draw_along_lam, panels, "bounds on three cases that differ only in λ")


def vb_gap(results: pd.DataFrame) -> Figure:
    """The VB gap against the dimension, for each family."""
    panels = gap.panels(_checked(results))
    return _drawn(gap.draw, panels, "VB gaps on cases that differ only in the option features")


def posterior_2d(results: pd.DataFrame) -> Figure:
    """Each backend's draws over the exact density, for one case, on its first seed."""
    if len(panels := plane.panels(_checked(results))) > 1:
        cases = "; ".join(panel.cells["case"].iloc[0] for panel in panels)
        raise ValueError(f"This figure is of one case. Keep the rows of one of these: {cases}.")
    return _drawn(plane.draw, panels, "a two-dimensional case on which the backend exact ran")


def scaling(results: pd.DataFrame) -> Figure:
    """Wall time against n and against d, with the cells that did not finish."""
    panels = _scaling.panels(_checked(results))
    return _drawn(_scaling.draw, panels, "cases that differ only in the option rows, or features")


def rates(results: pd.DataFrame) -> Figure:
    """The excess risk against n."""
    panels = curves.rate_panels(_checked(results))
    return _drawn(curves.draw_rates, panels, "a known excess risk at three values of rows")


def chart(results: pd.DataFrame, title: str) -> Figure:
    """A chart that the cells recorded, such as "Time per step"."""
    checks.known_name("chart", title, curves.chart_titles(_checked(results)))
    return _drawn(curves.draw_chart, curves.chart_panels(_checked(results), title), "that chart")


def risk(results: pd.DataFrame) -> Figure:
    """Training and test risks, with the baselines."""
    return _drawn(scores.draw_risks, scores.risk_panels(_checked(results)), "a finished cell")


def users_score(results: pd.DataFrame, score: str) -> Figure:
    """A user's bound or metric, for each backend and baseline.

    Parameters
    ----------
    results
        From `load_results`, or some of its rows.
    score
        The column: `bound_NAME` or `metric_NAME`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> def draw(folder):
    ...     return bp.figures.users_score(bp.load_results(folder), "metric_accuracy")
    """
    table = _checked(results)
    checks.known_name("user's score", score, filter(is_users, table))
    return _drawn(scores.draw_users_score, scores.users_score_panels(table, score), "that score")


def wall_time(results: pd.DataFrame) -> Figure:
    """The time of each fit, and of its compilation."""
    return _drawn(scores.draw_times, scores.time_panels(_checked(results)), "a finished cell")


def status_grid(results: pd.DataFrame) -> Figure:
    """Cases by backends, with each one's status, alarms and reason."""
    return _drawn(status.draw, status.panels(_checked(results)), "a cell of a backend")


def _checked(results: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(results, pd.DataFrame):
        raise ValueError(f"Give the table from load_results, not a {type(results).__name__}.")
    if missing := [name for name in COLUMNS if name not in results]:
        raise ValueError(f"Give the table from load_results. This lacks {', '.join(missing)}.")
    if results.empty:
        raise ValueError("The table has no rows.")
    if results["is_budget_seed"].all():
        raise ValueError("The table has only budget seeds, which no figure shows.")
    return reported(results)


def _drawn(draw: Callable[[Sequence[Panel]], Figure], panels: list[Panel], needs: str) -> Figure:
    if not panels:
        raise ValueError(f"There is nothing to draw. This figure needs {needs}.")
    with house_style():
        return draw(panels)
