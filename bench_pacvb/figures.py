"""The report's figures, as functions of the table that `load_results` returns, or of its rows.

Each returns a Matplotlib figure, or raises `ValueError` with what it needs. One panel is as wide as
a column of a paper. Each example first runs a small suite, as `bench-pacvb run mine.toml` would.
"""

from typing import get_args

import pandas as pd
from matplotlib.figure import Figure

from ._support import checks
from .report.plots import bounds, charts, frontier, networks, plane, scores, sizes, status
from .report.plots.base import Plot
from .report.plots.canvas import house_style
from .report.plots.looks import backend_looks
from .report.results import COLUMNS, reported
from .report.score_names import is_users
from .runner.suite import FigureName

__all__ = sorted(get_args(FigureName))


def __dir__() -> list[str]:
    return list(__all__)


def error_against_time(results: pd.DataFrame, error: str = "predictive_error") -> Figure:
    """Each backend's error against its time, over its efforts, with the Pareto front.

    Parameters
    ----------
    results : DataFrame
        The table from `load_results`, or some of its rows. It needs a case whose true posterior is
        known. If some cases ran at several efforts, only those are drawn.
    error : {"predictive_error", "log_z_error", "risk_error"}
        Which error against the truth to show.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each case and machine, with error bars over seeds and repeats.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bench_pacvb.cli import app
    >>> _ = Path("mine.toml").write_text('''
    ... backends = ["exact", "vb-diagonal"]
    ... baselines = false
    ... [[cases]]
    ... problem = "regression"
    ... data = "synthetic-regression"
    ... data_options = { features = 2, nonzero = 1 }
    ... ''')
    >>> app(["run", "mine.toml", "--out", "mine", "--jobs", "0"], standalone_mode=False)
    2 ok
    >>> figure = bp.figures.error_against_time(bp.load_results("mine"), "log_z_error")
    >>> figure.axes[0].get_ylabel()
    'error in log Z, nats'
    """
    checks.known_name("error", error, frontier.ERRORS)
    return _drawn(frontier.ErrorAgainstCost(error, frontier.TIME), results)


def error_against_evaluations(results: pd.DataFrame, error: str = "predictive_error") -> Figure:
    """Each backend's error against its evaluations of the risk and gradient, over its efforts.

    Parameters
    ----------
    results : DataFrame
        The table from `load_results`, or some of its rows. It needs a case whose true posterior is
        known, and fits with a count. If some cases ran at several efforts, only those are drawn.
    error : {"predictive_error", "log_z_error", "risk_error"}
        Which error against the truth to show.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each case, with error bars over seeds and repeats.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bench_pacvb.cli import app
    >>> _ = Path("mine.toml").write_text('''
    ... backends = ["exact", "vb-diagonal"]
    ... baselines = false
    ... [[cases]]
    ... problem = "regression"
    ... data = "synthetic-regression"
    ... data_options = { features = 2, nonzero = 1 }
    ... ''')
    >>> app(["run", "mine.toml", "--out", "mine", "--jobs", "0"], standalone_mode=False)
    2 ok
    >>> figure = bp.figures.error_against_evaluations(bp.load_results("mine"), "log_z_error")
    >>> figure.axes[0].get_xlabel()
    'evaluations, in passes over the data'
    """
    checks.known_name("error", error, frontier.ERRORS)
    return _drawn(frontier.ErrorAgainstCost(error, frontier.EVALUATIONS), results)


def bound_parts(results: pd.DataFrame) -> Figure:
    """The kl bound as empirical risk plus complexity, beside the test risk and holdout bound.

    Parameters
    ----------
    results : DataFrame
        The table from `load_results`, or some of its rows. It needs a cell with a bound.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each case, with a bar for each backend.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bench_pacvb.cli import app
    >>> _ = Path("mine.toml").write_text('''
    ... backends = ["vb-full"]
    ... baselines = false
    ... [[cases]]
    ... problem = "classification"
    ... data = "glass"
    ... ''')
    >>> app(["run", "mine.toml", "--out", "mine", "--jobs", "0"], standalone_mode=False)
    1 ok
    >>> figure = bp.figures.bound_parts(bp.load_results("mine"))
    >>> figure.axes[0].get_title("right")
    'classification on glass'
    """
    return _drawn(bounds.BoundParts(), results)


def along_lambda(results: pd.DataFrame) -> Figure:
    """The kl bound and the test risk along λ.

    Parameters
    ----------
    results : DataFrame
        The table from `load_results`, or some of its rows. It needs bounds on three cases that
        differ only in λ.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each set of such cases.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bench_pacvb.cli import app
    >>> _ = Path("mine.toml").write_text('''
    ... backends = ["vb-full"]
    ... baselines = false
    ... [[cases]]
    ... problem = "classification"
    ... data = "glass"
    ... lam = [10, 30, 100]
    ... ''')
    >>> app(["run", "mine.toml", "--out", "mine", "--jobs", "0"], standalone_mode=False)
    3 ok
    >>> figure = bp.figures.along_lambda(bp.load_results("mine"))
    >>> figure.axes[0].get_xlabel()
    'λ'
    """
    return _drawn(bounds.AlongLambda(), results)


def vb_gap(results: pd.DataFrame) -> Figure:
    """The VB gap against the dimension, for each variational family.

    Parameters
    ----------
    results : DataFrame
        The table from `load_results`, or some of its rows. It needs cases that differ only in the
        data's option `features`, with a true or certified log Z.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each set of such cases.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bench_pacvb.cli import app
    >>> _ = Path("mine.toml").write_text('''
    ... backends = ["vb-diagonal"]
    ... baselines = false
    ... [[cases]]
    ... problem = "regression"
    ... data = "synthetic-regression"
    ... data_options = [{ features = 5 }, { features = 10 }]
    ... ''')
    >>> app(["run", "mine.toml", "--out", "mine", "--jobs", "0"], standalone_mode=False)
    2 ok
    >>> figure = bp.figures.vb_gap(bp.load_results("mine"))
    >>> figure.axes[0].get_xticks().tolist()
    [5.0, 10.0]
    """
    return _drawn(sizes.VbGap(), results)


def network_size(results: pd.DataFrame) -> Figure:
    """The certificates and the VB gap against a network's width and depth.

    Parameters
    ----------
    results : DataFrame
        The table from `load_results`, or some of its rows. It needs networks that differ only in
        the width, or the number, of equal hidden layers.

    Returns
    -------
    matplotlib.figure.Figure
        For each such set of cases, a panel of certificates, and one of gaps if log Z is known.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bench_pacvb.cli import app
    >>> _ = Path("mine.toml").write_text('''
    ... backends = [{ name = "vb-diagonal", effort = 0.01 }]
    ... baselines = false
    ... [[cases]]
    ... problem = "classification"
    ... data = "breast"
    ... model = { name = "network", hidden = [[2], [4]] }
    ... ''')
    >>> app(["run", "mine.toml", "--out", "mine", "--jobs", "0"], standalone_mode=False)
    2 ok
    >>> bp.figures.network_size(bp.load_results("mine")).axes[0].get_xticks().tolist()
    [2.0, 4.0]
    """
    return _drawn(networks.NetworkSize(), results)


def posterior_2d(results: pd.DataFrame) -> Figure:
    """Each backend's draws over the exact density, on the first seed of one case.

    Parameters
    ----------
    results : DataFrame
        The table from `load_results`, or some of its rows. It must hold one case with two
        dimensions, on which the backend `exact` ran.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each backend.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bench_pacvb.cli import app
    >>> _ = Path("mine.toml").write_text('''
    ... backends = ["exact", "vb-diagonal"]
    ... baselines = false
    ... [[cases]]
    ... problem = "regression"
    ... data = "synthetic-regression"
    ... data_options = { features = 2, nonzero = 1 }
    ... ''')
    >>> app(["run", "mine.toml", "--out", "mine", "--jobs", "0"], standalone_mode=False)
    2 ok
    >>> figure = bp.figures.posterior_2d(bp.load_results("mine"))
    >>> [axes.get_title() for axes in figure.axes]
    ['exact', 'vb-diagonal']
    """
    plot = plane.Posterior2d()
    if len(panels := plot.panels(_checked(results))) > 1:
        cases = "; ".join(panel.cells["case"].iloc[0] for panel in panels)
        raise ValueError(f"This figure is of one case. Keep the rows of one of these: {cases}.")
    return _drawn(plot, results)


def scaling(results: pd.DataFrame) -> Figure:
    """Wall time against n and against d, with the cells that did not finish.

    Parameters
    ----------
    results : DataFrame
        The table from `load_results`, or some of its rows. It needs cases that differ only in the
        data's option `rows`, or only in `features`.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each set of such cases, on each machine.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bench_pacvb.cli import app
    >>> _ = Path("mine.toml").write_text('''
    ... backends = ["vb-full"]
    ... baselines = false
    ... [[cases]]
    ... problem = "classification"
    ... data = "synthetic-linear"
    ... data_options = [{ rows = 50 }, { rows = 200 }]
    ... ''')
    >>> app(["run", "mine.toml", "--out", "mine", "--jobs", "0"], standalone_mode=False)
    2 ok
    >>> figure = bp.figures.scaling(bp.load_results("mine"))
    >>> figure.axes[0].get_xlabel()
    'training examples n'
    """
    return _drawn(sizes.Scaling(), results)


def rates(results: pd.DataFrame) -> Figure:
    """The excess risk against n, beside the limit that the oracle inequality sets.

    Parameters
    ----------
    results : DataFrame
        The table from `load_results`, or some of its rows. It needs a known true risk, on three
        cases that differ only in the data's option `rows`.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each set of such cases.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bench_pacvb.cli import app
    >>> _ = Path("mine.toml").write_text('''
    ... backends = ["vb-full"]
    ... baselines = false
    ... [[cases]]
    ... problem = "classification"
    ... data = "synthetic-linear"
    ... data_options = [{ rows = 50 }, { rows = 100 }, { rows = 200 }]
    ... ''')
    >>> app(["run", "mine.toml", "--out", "mine", "--jobs", "0"], standalone_mode=False)
    3 ok
    >>> figure = bp.figures.rates(bp.load_results("mine"))
    >>> figure.axes[0].get_ylabel()
    'excess risk of a draw'
    """
    return _drawn(sizes.Rates(), results)


def chart(results: pd.DataFrame, title: str) -> Figure:
    """A chart that the cells recorded, as a mean over seeds.

    Parameters
    ----------
    results : DataFrame
        The table from `load_results`, or some of its rows. Its column `charts` has each cell's
        charts, by title.
    title : str
        The chart's title, such as "Size of each column" for a factorization.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each case and machine.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bench_pacvb.cli import app
    >>> _ = Path("mine.toml").write_text('''
    ... backends = ["vb-cavi"]
    ... baselines = false
    ... [[cases]]
    ... problem = "factorization"
    ... data = "synthetic-matrix"
    ... data_options = { rows = 8, cols = 6, entries = 100 }
    ... ''')
    >>> app(["run", "mine.toml", "--out", "mine", "--jobs", "0"], standalone_mode=False)
    1 ok
    >>> figure = bp.figures.chart(bp.load_results("mine"), "Size of each column")
    >>> figure.get_suptitle()
    'Size of each column'
    """
    checks.known_name("chart", title, charts.chart_titles(_checked(results)))
    return _drawn(charts.Chart(title), results)


def risk(results: pd.DataFrame) -> Figure:
    """The training and test risks of each backend and baseline.

    Parameters
    ----------
    results : DataFrame
        The table from `load_results`, or some of its rows. It needs a finished cell.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each case.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bench_pacvb.cli import app
    >>> _ = Path("mine.toml").write_text('''
    ... backends = ["vb-full"]
    ... baselines = false
    ... [[cases]]
    ... problem = "classification"
    ... data = "glass"
    ... ''')
    >>> app(["run", "mine.toml", "--out", "mine", "--jobs", "0"], standalone_mode=False)
    1 ok
    >>> figure = bp.figures.risk(bp.load_results("mine"))
    >>> figure.axes[0].get_xlabel()
    'risk'
    """
    return _drawn(scores.Risks(), results)


def users_score(results: pd.DataFrame, score: str) -> Figure:
    """A user's bound or metric, for each backend and baseline.

    Parameters
    ----------
    results : DataFrame
        The table from `load_results`, or some of its rows.
    score : str
        The column: `bound_NAME` or `metric_NAME`.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each case.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bench_pacvb.cli import app
    >>> _ = Path("mine.toml").write_text('''
    ... backends = ["vb-full"]
    ... baselines = false
    ... [[cases]]
    ... problem = "classification"
    ... data = "glass"
    ... ''')
    >>> app(["run", "mine.toml", "--out", "mine", "--jobs", "0"], standalone_mode=False)
    1 ok
    >>> results = bp.load_results("mine").eval("metric_accuracy = 1 - test_error_mean")
    >>> bp.figures.users_score(results, "metric_accuracy").axes[0].get_xlabel()
    "user's metric accuracy"
    """
    checks.known_name("user's score", score, filter(is_users, _checked(results)))
    return _drawn(scores.UsersScore(score), results)


def wall_time(results: pd.DataFrame) -> Figure:
    """The time of each fit, and of its compilation.

    Parameters
    ----------
    results : DataFrame
        The table from `load_results`, or some of its rows. It needs a finished cell.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each case and machine.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bench_pacvb.cli import app
    >>> _ = Path("mine.toml").write_text('''
    ... backends = ["vb-full"]
    ... baselines = false
    ... [[cases]]
    ... problem = "classification"
    ... data = "glass"
    ... ''')
    >>> app(["run", "mine.toml", "--out", "mine", "--jobs", "0"], standalone_mode=False)
    1 ok
    >>> figure = bp.figures.wall_time(bp.load_results("mine"))
    >>> figure.axes[0].get_xlabel()
    'wall time, seconds'
    """
    return _drawn(scores.WallTimes(), results)


def status_grid(results: pd.DataFrame) -> Figure:
    """Cases by backends, with each one's status, alarms and reason.

    Parameters
    ----------
    results : DataFrame
        The table from `load_results`, or some of its rows. Baselines are left out.

    Returns
    -------
    matplotlib.figure.Figure
        One grid, with the reasons below it.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bench_pacvb.cli import app
    >>> _ = Path("mine.toml").write_text('''
    ... backends = ["vb-full"]
    ... baselines = false
    ... [[cases]]
    ... problem = "classification"
    ... data = "glass"
    ... ''')
    >>> app(["run", "mine.toml", "--out", "mine", "--jobs", "0"], standalone_mode=False)
    1 ok
    >>> figure = bp.figures.status_grid(bp.load_results("mine"))
    >>> [square.get_text() for square in figure.axes[0].texts]
    ['✓']
    """
    return _drawn(status.StatusGrid(), results)


def _checked(results: pd.DataFrame, *, with_repeats: bool = False) -> pd.DataFrame:
    if not isinstance(results, pd.DataFrame):
        raise ValueError(f"Give the table from load_results, not a {type(results).__name__}.")
    if missing := [name for name in COLUMNS if name not in results]:
        raise ValueError(f"Give the table from load_results. This lacks {', '.join(missing)}.")
    if results.empty:
        raise ValueError("The table has no rows.")
    if results["is_budget_seed"].all():
        raise ValueError("The table has only budget seeds, which no figure shows.")
    if (shown := reported(results, with_repeats=with_repeats)).empty:
        raise ValueError("The table has only repeats, which only error against a cost shows.")
    return shown


def _drawn(plot: Plot, results: pd.DataFrame) -> Figure:
    table = _checked(results, with_repeats=plot.shows_repeats)
    if not (panels := plot.panels(table)):
        raise ValueError(f"There is nothing to draw. This figure needs {plot.needs}.")
    with house_style():
        return plot.draw(panels, plot.looks(panels, backend_looks([table])))
