"""The leaderboards as tables: one for each case, and those that combine the cases' ranks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..grid import ALARM, MARKS, Grid, Row
from ..intervals import LEVEL
from ..naming import CaseName, case_groups, displayed
from ..over_seeds import has_alarm, those_that_apply
from ..pairs import yardstick
from ..time_ratios import TOLERANCE
from ..verdicts import TO_CONVERGE, TO_MATCH
from .contest import CRITERIA, Column, Contest
from .ranks import rank_text

_ENTRIES = "An entry is a rank, with the result in brackets. Scores are at the effort nearest to 1."
_TIMES = (
    "A time is at the least effort at which every run matches the certificate, or has log Z within "
    f"{TOLERANCE} nat."
)
_MARKS = MARKS | {
    "=": f"= marks a tie: the paired difference over splits is within its {LEVEL:.0%} interval, or "
    "within the reference's own error.",
    "~": "~ marks a result that rests on an estimate. Of a certificate, that has no rank.",
    "≤": "≤ marks the least effort tried, where less may do.",
    "*": "* marks a result that only some runs have, which has no rank.",
    ALARM: "! marks an alarm on some run, after which the result has no rank.",
    "vacuous": "A vacuous bound is 1 or more, and has no rank.",
}
RULES = " ".join([_ENTRIES, _TIMES, *(_MARKS[mark] for mark in [*"=!*~≤†", "vacuous"])])
_OVERALL_MARKS = {
    "=": "= marks a tie.",
    ALARM: "! marks an alarm on some case.",
    "–": "– means that the method has a rank on no case.",
}
_OVERALL = (
    "In brackets is the mean of a method's ranks on the cases. A case on which it has none, for "
    "whatever reason, counts as last place. Only those with a rank on every case are ranked here."
)
_ROWS_IN_BRIEF = 6
# The contests slice the table thousands of times, at a cost for each column.
_COLUMNS = [
    *("problem", "data", "details", "case_naming", "data_hash", "test_fraction", "instance"),
    *("backend", "method", "method_name", "variant", "aim", "effort", "family", "is_tuned"),
    *("is_users_backend", "is_budget_seed", "cell", "machine", "status", "alarms", "kl_status"),
    *("bound_status", "bound_kl", "constant_risk", "test_risk", "wall_time", "kl_time"),
    *("true_log_z", "true_log_z_se", "log_z_error", "vb_gap", "vb_gap_source", "regret"),
]

#: A criterion, and the words that follow it, such as those that name a machine.
Heading = tuple[str, str]
#: The text of an entry, and what orders the rows.
Standing = tuple[str, tuple[float, float]]
_NOWHERE: Standing = "–", (np.inf, np.inf)


class Leaderboard:
    """`table` has every cell of a suite, and `compare` is the pair that the suite names."""

    def __init__(self, table: pd.DataFrame, compare: Sequence[str] = ()) -> None:
        is_yardstick = table["family"].isin(["Truth", "Baseline", "Probe"])
        table = table.loc[table["is_users_backend"] | ~is_yardstick].reindex(columns=_COLUMNS)
        shown = displayed(table)
        # As objects, all the columns of text are sliced in one step.
        shown = shown.astype(
            dict.fromkeys(shown.select_dtypes(exclude=["number", "bool"]), object)
        ).copy()
        self._users = {*shown.loc[shown["is_users_backend"], ["method", "variant"]].to_numpy().flat}
        #: By aim, since methods that fit another loss or are tuned do another job.
        self._contests: dict[str, dict[CaseName, Contest]] = {}
        for aim, alike in table.groupby("aim", sort=False):
            if alike["variant"].nunique() < 2:
                continue
            for case, cells in case_groups(alike).items():
                ran = cells[~cells["is_budget_seed"] & (cells["status"] != "skipped")]
                first = yardstick(ran, compare)
                to_match = None if first is None else shown.loc[first.index]
                contest = Contest(shown.loc[cells.index], to_match, table)
                self._contests.setdefault(aim, {})[case] = contest

    @cached_property
    def by_case(self) -> list[Grid]:
        return [
            _case_grid(f"{case}, {aim}" if aim else str(case), contest)
            for aim, contests in self._contests.items()
            for case, contest in contests.items()
            if contest.columns and len(contest.entrants) > 1
        ]

    @cached_property
    def overall(self) -> list[Grid]:
        """Over all cases; then over each problem's, since few methods apply to every problem."""
        return [grid for aim in self._contests for grid in self._combined(aim) if grid.headings]

    def _combined(self, aim: str) -> Iterator[Grid]:
        contests = self._contests[aim]
        scopes = {"cases": list(contests.values())}
        if len(problems := dict.fromkeys(case.problem for case in contests)) > 1:
            for problem in problems:
                own = [contest for case, contest in contests.items() if case.problem == problem]
                scopes[f"cases of {problem}"] = own
        for scope, own in scopes.items():
            if len(own) > 1:
                yield _overall_grid(f"all {len(own)} {scope}" + (f", {aim}" if aim else ""), own)

    def brief(self) -> Grid | None:
        """The top of the widest table, and the rows of the user's own backends."""
        if not (grids := self.overall or self.by_case):
            return None
        grid = grids[0]
        rows = grid.rows[:_ROWS_IN_BRIEF]
        rows += [row for row in grid.rows[_ROWS_IN_BRIEF:] if row.label in self._users]
        more = f" These are {len(rows)} of {len(grid.rows)} methods."
        notes = {" = marks a tie.": True, more: len(rows) < len(grid.rows)}
        caption = f"{grid.caption}{those_that_apply(notes)} The page has the rest, and the rules."
        return replace(grid, caption=caption, rows=rows)


def _case_grid(title: str, contest: Contest) -> Grid:
    standings = {
        (column.criterion, column.machine): _on_one_case(column) for column in contest.columns
    }
    rows = {
        variant: Row(cells["method"].iloc[0], [], cells["family"].iloc[0], has_alarm(cells))
        for variant, cells in contest.starters.items()
    }
    count = len(contest.splits)
    splits = f"over {count} splits" if count > 1 else "on one split, which is too few to rank by"
    caption = f"Leaderboard for {title}, {splits}."
    if count > 1 and contest.has_one_test_set:
        caption += " They share one test set, so certificates and test risks have no ranks."
    if any(criterion == TO_MATCH for criterion, _ in standings):
        caption += f" The certificate to match is that of {contest.to_match}."
    has_times = any(criterion in (TO_MATCH, TO_CONVERGE) for criterion, _ in standings)
    note = f"{_ENTRIES} {_TIMES}" if has_times else _ENTRIES
    return replace(_grid(caption, rows, standings), name=title, note=note, marks=_MARKS)


def _on_one_case(column: Column) -> dict[str, Standing]:
    """A method that had no rival, as on a machine of its own, has no rank."""
    places = column.places if len(column.entries) > 1 else {}
    standings = {}
    for variant, entry in column.entries.items():
        text = f"({entry.text})" if np.isfinite(entry.summary) else entry.text
        if variant in places:
            text = f"{rank_text(variant, places)} {text}"
        standings[variant] = text, (places.get(variant, np.inf), entry.summary)
    return standings


def _overall_grid(scope: str, contests: Sequence[Contest]) -> Grid:
    counted: dict[Heading, list[Column]] = {}
    for column in (column for contest in contests for column in contest.columns):
        # A case on which every method raised an alarm counts against them all.
        if column.places or any(entry.has_alarm for entry in column.entries.values()):
            counted.setdefault((column.criterion, column.machine), []).append(column)
    standings = {}
    for (criterion, machine), columns in counted.items():
        share = f", {len(columns)} of the cases" if len(columns) < len(contests) else ""
        if found := _over_cases(columns):
            standings[criterion, machine + share] = found
    rows = {
        variant: Row(variant, [], cells["family"].iloc[0])
        for contest in contests
        for variant, cells in contest.starters.items()
    }
    grid = _grid(f"Leaderboard over {scope}. {_OVERALL}", rows, standings)
    return replace(grid, name=scope, marks=_OVERALL_MARKS)


def _over_cases(columns: Sequence[Column]) -> dict[str, Standing]:
    """Nothing if fewer than two methods took part, or if none has a rank on any case."""
    field = dict.fromkeys(
        variant
        for column in columns
        for variant, entry in column.entries.items()
        if entry.text != "skipped"
    )
    if len(field) < 2 or not any(column.places for column in columns):
        return {}
    means = {
        variant: sum(column.places.get(variant, len(field)) for column in columns) / len(columns)
        for variant in field
    }
    ranked_on = {variant: sum(variant in column.places for column in columns) for variant in field}
    whole = {variant: means[variant] for variant in field if ranked_on[variant] == len(columns)}
    places = {
        variant: 1 + sum(other < mean for other in whole.values())
        for variant, mean in whole.items()
    }
    standings = {}
    for variant, mean in means.items():
        entries = [column.entries[variant] for column in columns if variant in column.entries]
        alarm = those_that_apply({" !": any(entry.has_alarm for entry in entries)})
        if variant in places:
            text = f"{rank_text(variant, places)} ({mean:.2f})"
        elif ranked_on[variant]:
            text = f"({mean:.2f}, on {ranked_on[variant]} of {len(columns)}{alarm})"
        else:
            text, mean = "–", np.inf
        standings[variant] = text, (places.get(variant, np.inf), mean)
    return standings


def _grid(
    caption: str, rows: dict[str, Row], standings: dict[Heading, dict[str, Standing]]
) -> Grid:
    """The rows go by their ranks, from the left column on. Those with an alarm are last."""
    headings = sorted(standings, key=lambda heading: (CRITERIA.index(heading[0]), heading[1]))
    lines = {
        variant: [standings[heading].get(variant, _NOWHERE) for heading in headings]
        for variant in rows
    }

    def place(variant: str) -> tuple:
        ranks, results = zip(*(order for _, order in lines[variant] or [_NOWHERE]), strict=True)
        return rows[variant].has_alarm, ranks, results

    def firsts(variant: str) -> frozenset[int]:
        return frozenset(at for at, (_, (rank, _)) in enumerate(lines[variant]) if rank == 1)

    filled = [
        rows[variant]._replace(values=[text for text, _ in lines[variant]], best=firsts(variant))
        for variant in sorted(rows, key=place)
    ]
    titles = ["".join(heading) for heading in headings]
    return Grid(caption, titles, filled, bold_means="Bold marks the first rank in a column.")
