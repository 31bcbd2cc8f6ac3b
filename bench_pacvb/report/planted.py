"""The tables of a suite with planted cases: how tight the brackets are, and how good the alarms."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from ..posteriors.alarms import LOG_Z_MARGIN
from .grid import Grid, Row
from .intervals import LEVEL
from .machines import once
from .naming import case_groups, row_labels
from .over_seeds import finished

_NOT_SAMPLERS = ("Truth", "VB", "Online", "Baseline", "Probe")


def planted_grids(table: pd.DataFrame) -> Iterator[Grid]:
    cells = finished(once(table[table["bracket_low"].notna()]))
    if cells.empty:
        return
    yield _bracket_grid(cells.drop_duplicates("instance"))
    if not (runs := cells[~cells["family"].isin(_NOT_SAMPLERS)]).empty:
        yield _alarm_grid(runs)


def _bracket_grid(brackets: pd.DataFrame) -> Grid:
    cases = case_groups(brackets)
    labels, shared = row_labels(list(cases))
    rows = []
    for label, own in zip(labels, cases.values(), strict=True):
        gaps = (own["bracket_backward"] - own["bracket_forward"]).abs()
        widths = own["bracket_high"] - own["bracket_low"]
        figures = gaps.median(), gaps.max(), widths.max()
        rows.append(Row(label, [str(len(own)), *(f"{figure:.2f}" for figure in figures)]))
    caption = (
        "Brackets on log Z, in nats: the gap between the forward and the backward estimate, and "
        f"the width between the limits, which hold with probability 0.95.{shared}"
    )
    headings = ["plantings", "median gap", "largest gap", "largest width"]
    return Grid(caption, headings, rows, "case", "brackets")


def _alarm_grid(runs: pd.DataFrame) -> Grid:
    rows = []
    for variant, own in runs.groupby("variant", sort=False):
        least, most = _error_range(own)
        is_wrong, is_right = least > LOG_Z_MARGIN, most <= LOG_Z_MARGIN
        can_go_wrong = is_wrong.groupby([own["case"], own["method"]]).transform("any")
        alarmed, has_log_z = own["has_own_alarm"], own["log_z"].notna()
        values = [
            _share(~alarmed[is_wrong]),
            _share(alarmed[is_right]),
            _share(alarmed[is_right & ~can_go_wrong]),
            str((has_log_z & ~is_wrong & ~is_right).sum()),
            str((~has_log_z).sum()),
        ]
        rows.append(Row(variant, values, own["family"].iloc[0]))
    caption = (
        "A run's own alarms, over all planted cases, efforts, seeds and repeats, with "
        f"{LEVEL:.0%} intervals for this mix of runs. A run is wrong if its log Z is over "
        f"{LOG_Z_MARGIN:g} nat from the truth, or from anything between its bracket's estimates, "
        "and right if it is that near to both. A right run may be a lucky one, so the third column "
        "leaves out each case and effort that also had a wrong run. A chain that has not mixed "
        "gives no log Z, so that alarm is never counted as false. A run that calls its log Z a "
        "lower estimate counts as having an alarm."
    )
    headings = [
        "wrong, with no alarm",
        "right, with an alarm",
        "the same, where none was wrong",
        "too close to call",
        "no log Z",
    ]
    return Grid(caption, headings, rows, name="alarms")


def _error_range(runs: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The least and the most that each run's log Z may be off by. An exact truth has no error."""
    exact = runs["true_log_z"].where(runs["true_log_z_se"] == 0)
    forward, backward = (exact.fillna(runs[f"bracket_{way}"]) for way in ("forward", "backward"))
    from_middle = (runs["log_z"] - (forward + backward) / 2).abs()
    half_gap = np.abs(backward - forward) / 2
    return from_middle - half_gap, from_middle + half_gap


def _share(events: pd.Series) -> str:
    """With Clopper and Pearson's interval."""
    if events.empty:
        return "–"
    low, high = stats.binomtest(int(events.sum()), len(events)).proportion_ci(LEVEL)
    interval = f"({100 * low:.0f} to {100 * high:.0f})"
    return f"{events.sum()} of {len(events)}: {events.mean():.0%} {interval}"
