"""What one method costs and saves against another, case by case: as a rule, VB and a sampler."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from .comparisons import gap_mark
from .intervals import Interval, mean_interval
from .machines import REFERENCE_RUN, once
from .naming import CaseName, case_groups, displayed
from .over_seeds import has_alarm, is_beaten, summarised
from .pairs import is_vb_against_sampler, pairs
from .time_ratios import TimeRatio, paired, time_ratio, time_to_converge, time_to_match

TO_MATCH, TO_CONVERGE, AT_ONE_BUDGET = "time to match", "time to converge", "time at one budget"
TIMES = TO_MATCH, TO_CONVERGE, AT_ONE_BUDGET


class Verdict:
    """Each difference is the first method's score less the second's, so above zero is a cost.

    `among` also has the two methods' cells at other efforts and on the budget seeds.
    """

    def __init__(
        self, case: CaseName, all_first: pd.DataFrame, all_second: pd.DataFrame, among: pd.DataFrame
    ) -> None:
        self.case = case
        self.first, self.second = all_first["method"].iloc[0], all_second["method"].iloc[0]
        #: The two without their effort and their aim, which they share.
        self.variants = all_first["variant"].iloc[0], all_second["variant"].iloc[0]
        self.aim = all_first["aim"].iloc[0]
        self.is_vb_against_sampler = is_vb_against_sampler(all_first, all_second)
        self.has_users_backend = any(
            each["is_users_backend"].any() for each in (all_first, all_second)
        )
        #: That of the second, at which the scores are compared.
        self.effort = all_second["effort"].iloc[0]
        #: To match and to converge, if the second ran at several efforts, or else at its budget.
        self.times = _times(all_first, all_second, among)

        ran = pd.concat([once(all_first), once(all_second)])
        first, second = paired(all_first, all_second)
        lost = ran[ran["status"] != "ok"]
        #: The seeds on which both finished, and those on which either ran.
        self.pairs, self.seeds = len(first), ran["instance"].nunique()
        #: How the other seeds ended.
        self.mishaps = tuple(dict.fromkeys(lost["variant"] + " " + lost["status"]))
        self.is_tuned = bool(first["is_tuned"].any())
        both = {self.first: first, self.second: second}
        #: The first alarm of each method that raised one.
        self.alarms = {
            side: next(filter(None, own["alarms"]))[0]
            for side, own in both.items()
            if has_alarm(own)
        }
        self.has_alarm = bool(self.alarms)

        is_second = set(second["family"]) == {"VB"} and not first["vb_gap"].count()
        gaps, self.gap_of = (second, self.variants[1]) if is_second else (first, self.variants[0])
        #: NaN if it is not known.
        self.gap = summarised(gaps, "vb_gap")
        self.gap_mark = gap_mark(gaps.dropna(subset="vb_gap")["vb_gap_source"])

        test_overlap, training_overlap = overlaps(first)
        self.risk = _difference(first, second, "test_risk", test_overlap)
        self.risk_name = "test risk"
        if self.risk is None and len(first) and "regret" in first:
            # Every seed replays one stream, unless its data are fresh.
            self.risk = _difference(first, second, "regret", float(test_overlap > 0))
            self.risk_name = "regret" if self.risk else self.risk_name
        #: Each method's own mean.
        self.risk_levels = _levels(first, second, self.risk_name.replace(" ", "_"))

        self.bound = _difference(first, second, "bound_kl", training_overlap)
        bounded = first["bound_kl"].notna() & second["bound_kl"].notna()
        sides = {self.first: first[bounded], self.second: second[bounded]}
        #: True if the second's bound is as good as the first's, and below 1, on every seed.
        self.is_matched = bool(
            len(first)
            and (second["bound_kl"] <= first["bound_kl"]).all()
            and (first["bound_kl"] < 1).all()
        )
        self.bound_levels = _levels(first, second, "bound_kl")
        self.constant_risk = summarised(first[bounded], "constant_risk")
        #: The methods that have no bound on any seed.
        self.unbounded = tuple(side for side, own in both.items() if not own["bound_kl"].count())
        #: Those whose bound is only an estimate.
        self.estimated = tuple(
            side for side, own in sides.items() if (own["bound_status"] != "certified").any()
        )
        self.bound_is_estimate = bool(self.estimated)
        #: Those whose bound a constant predictor beats.
        self.beaten = tuple(side for side, own in sides.items() if is_beaten(own))
        #: The methods whose bound is 1 on some seed. A difference then means nothing.
        self.vacuous = tuple(side for side, own in sides.items() if own["vacuous"].any())


def verdicts(table: pd.DataFrame, compare: Sequence[str] = ()) -> Iterator[Verdict]:
    """For each case and way of tuning, one for each of its `pairs`."""
    shown = displayed(table)
    for case, cells in case_groups(table[table["status"] != "skipped"]).items():
        for _, alike in cells.groupby("aim", sort=False):
            for first, second in pairs(alike[~alike["is_budget_seed"]], compare):
                yield Verdict(case, *(shown.loc[each.index] for each in (first, second, alike)))


def spans_machines(found: Sequence[Verdict]) -> bool:
    ratios = (ratio for verdict in found for ratio in verdict.times.values())
    return len({machine for ratio in ratios for machine in ratio.logs}) > 1


def _times(first: pd.DataFrame, second: pd.DataFrame, among: pd.DataFrame) -> dict[str, TimeRatio]:
    among = among[among["machine"] != REFERENCE_RUN]  # its efforts have no times
    ladder = among[among["variant"] == second["variant"].iloc[0]]
    if ladder.empty or first["method"].iloc[0] not in set(among["method"]):
        return {AT_ONE_BUDGET: TimeRatio(why_none="the reference run has no timings")}
    if ladder["effort"].nunique() == 1:
        return {AT_ONE_BUDGET: time_ratio(first, second, "wall_time")}
    first = among[among["method"] == first["method"].iloc[0]]
    return {TO_MATCH: time_to_match(first, ladder), TO_CONVERGE: time_to_converge(first, ladder)}


def overlaps(cells: pd.DataFrame) -> tuple[float, float]:
    """Between two seeds' test rows, and between their training rows, which set a certificate."""
    if cells["data_hash"].is_unique:
        return 0.0, 0.0
    share = cells["test_fraction"].iloc[0]
    return (1.0, 1.0) if np.isnan(share) else (share, 1 - share)


def _levels(first: pd.DataFrame, second: pd.DataFrame, score: str) -> tuple[float, float]:
    """Over the seeds on which both have the score, so that they differ by the paired mean."""
    is_known = first[score].notna() & second[score].notna()
    return first.loc[is_known, score].mean(), second.loc[is_known, score].mean()


def _difference(
    first: pd.DataFrame, second: pd.DataFrame, score: str, overlap: float
) -> Interval | None:
    differences = (first[score] - second[score]).dropna()
    return None if differences.empty else mean_interval(differences.tolist(), overlap)
