"""The tables that the speed suite's report opens with."""

from collections.abc import Iterator

import pandas as pd

from ...runner.probes import COVARIANCES, FINISH
from ..best import LOWEST_COST, cost_text, is_cheapest
from ..grid import ALARM, MARKS, Grid, Row
from ..intervals import cost, cost_ratio, plain
from ..over_seeds import has_alarm, summarised, with_alarm
from .gaussian_fits import races
from .judging import UNMEASURED
from .log_z import Contest, contests
from .targets import targets

_VERDICTS = {True: "met", False: "missed", None: "not measured"}
_COST_HEADINGS = [
    "seeds",
    "mean error",
    "RMS error",
    "CPU time (s)",
    "compiling (s)",
    "cost",
    "gain",
]


def speed_grids(table: pd.DataFrame, machine: str = "") -> Iterator[Grid]:
    """`table` holds the cells of one machine, and `machine` is what captions say of it."""
    rows = [
        Row(each.what, [each.goal, each.measured, _VERDICTS[each.is_met]], has_alarm=each.has_alarm)
        for each in targets(table)
        if not (machine and each.measured == UNMEASURED)  # another machine's table may have it
    ]
    caption = f"Speed targets{machine}. In brackets: 95% intervals over seeds."
    headings = ["target", "measured", "verdict"]
    marks = {ALARM: MARKS[ALARM]}  # in a target, ≥ and ≤ are no marks
    yield Grid(caption, headings, rows, "what", f"targets{machine}", marks=marks)

    caption = (
        f"The cost of log Z{machine}: mean square error × mean CPU seconds. The gain is over the "
        "cheapest peer of the case. Every start counts toward its method's time."
    )
    rows = [row for contest in contests(table) for row in _cost_rows(contest)]
    yield Grid(caption, _COST_HEADINGS, rows, name=f"cost{machine}", bold_means=LOWEST_COST)

    by_case: dict[str, Row] = {}
    for race in races(table):
        entry = f"{plain(1000 * race.seconds)} ms, {race.speed_up}"
        row = by_case.setdefault(race.case, Row(race.case, []))
        row.values.append(entry if race.has_finished else f"{entry} (stopped short)")
    caption = (
        f"Gaussian VB to {FINISH} nat on linear classification and ranking{machine}: our time, and "
        "L-BFGS's over ours."
    )
    rows = list(by_case.values())
    headings = [f"{covariance} covariance" for covariance in COVARIANCES]
    yield Grid(caption, headings, rows, "case", f"races{machine}")


def _cost_rows(contest: Contest) -> Iterator[Row]:
    """A method's gain is the best peer's cost over its own."""
    peer, methods = contest.best_peer, [*contest.smc, *sorted(contest.peers, key=cost)]
    for own in methods:
        gain = "–" if peer is None else "1"
        if peer is not None and own is not peer:
            gain = with_alarm(str(cost_ratio(peer, own)), peer)
        errors = own["log_z_error"].mean(), summarised(own, "log_z_error")
        figures = *errors, own["cpu_time"].mean(), own["compile_time"].max()
        values = [str(len(own)), *map(plain, figures), cost_text(own), gain]
        best = frozenset([_COST_HEADINGS.index("cost")] if is_cheapest(own, methods) else [])
        yield Row(f"{contest.title}: {own['method'].iloc[0]}", values, "SMC", has_alarm(own), best)
