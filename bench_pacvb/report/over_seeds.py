"""How a score is summarised over seeds, rounded and marked. Every table and figure asks here."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..bounds.printing import rounded_up
from .comparisons import gap_mark
from .grid import MARKS
from .results import SCORES
from .score_names import bounds_on_a_draw, is_from_kl, is_users


class Statistic(NamedTuple):
    name: str
    of: Callable[[np.ndarray], float]

    def over(self, values: pd.Series) -> float:
        """Of those that exist, or NaN."""
        known = values.dropna().to_numpy()
        return float(self.of(known)) if len(known) else np.nan


MEAN = Statistic("mean", np.mean)
_MEDIAN = Statistic("median", np.median)
_LARGEST = Statistic("largest", np.max)
_ROOT_MEAN_SQUARE = Statistic("root mean square", lambda values: np.mean(values**2) ** 0.5)

_STATISTICS = {
    **dict.fromkeys(("log_z_error", "risk_error", "predictive_error"), _ROOT_MEAN_SQUARE),
    "beyond_bracket": _ROOT_MEAN_SQUARE,
    **dict.fromkeys(("wall_time", "cpu_time", "kl_time", "lam", "prior_variance"), _MEDIAN),
    **dict.fromkeys(("ess", "smallest_ess", "ess_per_second"), _MEDIAN),
    **dict.fromkeys(("weight_ess", "ancestor_ess"), _MEDIAN),
    **dict.fromkeys(("evaluations", "risk_evaluations", "gradient_evaluations"), _MEDIAN),
    # Only the first cell of a shape compiles.
    **dict.fromkeys(("compile_time", "trace_time", "peak_memory", "rhat"), _LARGEST),
}

SUMMARIES = (
    "Unless a heading or caption says otherwise, a score is the mean over seeds, a time is the "
    "median, an error against the truth is the root mean square, and a compilation is the longest."
)
OF_A_DRAW = (
    "Risks and bounds are those of a predictor drawn from the posterior, and bounds are rounded up."
)
LEGEND = " ".join([SUMMARIES, OF_A_DRAW, *(MARKS[mark] for mark in "~≥*†!")])


def statistic_of(score: str) -> Statistic:
    """A problem's own scores may have heavy tails, so they get the median."""
    is_common = score in SCORES or score.startswith("false_") or is_users(score)
    return _STATISTICS.get(score, MEAN if is_common else _MEDIAN)


def summarised(cells: pd.DataFrame, score: str) -> float:
    return statistic_of(score).over(cells[score])


def has_alarm(cells: pd.DataFrame) -> bool:
    return any(cells["alarms"])


def alarmed(cells: pd.DataFrame) -> pd.Series:
    return cells["alarms"].map(bool).astype(bool)


def those_that_apply(marks: dict[str, bool]) -> str:
    return "".join(mark for mark, applies in marks.items() if applies)


def with_alarm(text: str, cells: pd.DataFrame) -> str:
    return f"{text} !" if has_alarm(cells) else text


def finished(cells: pd.DataFrame) -> pd.DataFrame:
    return cells[cells["status"] == "ok"]


def is_bound(score: str) -> bool:
    return score in ("holdout_bound", "same_rows_bound") or (
        score.startswith("bound_") and score != "bound_minus_test_risk"
    )


def is_vacuous(cells: pd.DataFrame, score: str) -> bool:
    return is_bound(score) and summarised(cells, score) >= 1


def is_beaten(cells: pd.DataFrame, score: str = "bound_kl") -> bool:
    """Whether a constant predictor does better than this bound promises."""
    if score != "same_rows_bound" and not bounds_on_a_draw([score]):
        return False
    constant = summarised(cells[cells[score].notna()], "constant_risk")
    return constant <= summarised(cells, score) < 1


def estimate_mark(cells: pd.DataFrame, score: str) -> str:
    """What precedes an estimate, or else nothing. All of the cells have the score."""
    if score == "vb_gap":
        return gap_mark(cells["vb_gap_source"])
    return "~" if is_from_kl(score) and (cells["kl_status"] == "estimated").any() else ""


def mean_bound_text(mean: float, style: str = ".4f") -> str:
    # Twelve digits, or the last bit of a mean would lift 0.2 to 0.201.
    return rounded_up(float(f"{mean:.12g}"), style)


def _rounded(value: float, score: str, style: str) -> str:
    is_limit = is_bound(score) or score.endswith("_bound")
    return mean_bound_text(value, style) if is_limit else format(value, style)


def printed_value(cells: pd.DataFrame, score: str, style: str) -> float:
    """The number that a reader sees in the text of `marked`."""
    return float(_rounded(summarised(cells, score), score, style))


def marked(cells: pd.DataFrame, score: str, style: str, seeds: int, spread: str = "") -> str:
    """The summary as text, with every mark but the alarm. `seeds` is how many should have it."""
    known = cells[cells[score].notna()]
    text = _rounded(summarised(known, score), score, style)
    if is_beaten(known, score):
        text += "†"
    text = estimate_mark(known, score) + ("vacuous" if is_vacuous(known, score) else text + spread)
    return f"{text}*" if len(known) < seeds else text
