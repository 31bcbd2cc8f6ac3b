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


class Verdict:
    """Each difference is VB's score less the sampler's, so above zero is a cost.

    Any two methods may take these two parts, whatever their families.
    `among` also has the two methods' cells at other efforts and on the budget seeds.
    """

    def __init__(
        self, case: CaseName, all_vb: pd.DataFrame, all_sampler: pd.DataFrame, among: pd.DataFrame
    ) -> None:
        self.case = case
        self.vb, self.sampler = all_vb["method"].iloc[0], all_sampler["method"].iloc[0]
        #: The two without their effort and their aim, which they share.
        self.variants = all_vb["variant"].iloc[0], all_sampler["variant"].iloc[0]
        self.aim = all_vb["aim"].iloc[0]
        self.is_vb_against_sampler = is_vb_against_sampler(all_vb, all_sampler)
        #: To match and to converge, if the sampler ran at several efforts, or else at its budget.
        self.times = _times(all_vb, all_sampler, among)

        ran = pd.concat([once(all_vb), once(all_sampler)])
        vb, sampler = paired(all_vb, all_sampler)
        lost = ran[ran["status"] != "ok"]
        #: The seeds on which both finished, and those on which either ran.
        self.pairs, self.seeds = len(vb), ran["instance"].nunique()
        #: How the other seeds ended.
        self.mishaps = tuple(dict.fromkeys(lost["variant"] + " " + lost["status"]))
        self.is_tuned = bool(vb["is_tuned"].any())
        self.has_alarm = has_alarm(vb) or has_alarm(sampler)

        is_second = set(sampler["family"]) == {"VB"} and not vb["vb_gap"].count()
        gaps, self.gap_of = (sampler, self.variants[1]) if is_second else (vb, self.variants[0])
        #: NaN if it is not known.
        self.gap = summarised(gaps, "vb_gap")
        self.gap_mark = gap_mark(gaps.dropna(subset="vb_gap")["vb_gap_source"])

        test_overlap, training_overlap = overlaps(vb)
        self.risk, self.risk_name = _difference(vb, sampler, "test_risk", test_overlap), "test risk"
        if self.risk is None and len(vb) and "regret" in vb:
            # Every seed replays one stream, unless its data are fresh.
            self.risk = _difference(vb, sampler, "regret", float(test_overlap > 0))
            self.risk_name = "regret"

        self.bound = _difference(vb, sampler, "bound_kl", training_overlap)
        bounded = vb["bound_kl"].notna() & sampler["bound_kl"].notna()
        sides = {self.vb: vb[bounded], self.sampler: sampler[bounded]}
        statuses = {*vb.loc[bounded, "bound_status"], *sampler.loc[bounded, "bound_status"]}
        self.bound_is_estimate = bool(statuses - {"certified"})
        #: True if a constant predictor beats either bound.
        self.bound_is_beaten = any(map(is_beaten, sides.values()))
        #: The methods whose bound is 1 on some seed. A difference then means nothing.
        self.vacuous = tuple(side for side, own in sides.items() if own["vacuous"].any())


def verdicts(table: pd.DataFrame, compare: Sequence[str] = ()) -> Iterator[Verdict]:
    """For each case and way of tuning, one for each of its `pairs`."""
    shown = displayed(table)
    for case, cells in case_groups(table[table["status"] != "skipped"]).items():
        for _, alike in cells.groupby("aim", sort=False):
            for first, second in pairs(alike[~alike["is_budget_seed"]], compare):
                yield Verdict(case, *(shown.loc[each.index] for each in (first, second, alike)))


def _times(vb: pd.DataFrame, sampler: pd.DataFrame, among: pd.DataFrame) -> dict[str, TimeRatio]:
    among = among[among["machine"] != REFERENCE_RUN]  # its efforts have no times
    ladder = among[among["variant"] == sampler["variant"].iloc[0]]
    if ladder.empty or vb["method"].iloc[0] not in set(among["method"]):
        return {AT_ONE_BUDGET: TimeRatio(why_none="the reference run has no timings")}
    if ladder["effort"].nunique() == 1:
        return {AT_ONE_BUDGET: time_ratio(vb, sampler, "wall_time")}
    vb = among[among["method"] == vb["method"].iloc[0]]
    return {TO_MATCH: time_to_match(vb, ladder), TO_CONVERGE: time_to_converge(vb, ladder)}


def overlaps(cells: pd.DataFrame) -> tuple[float, float]:
    """Between two seeds' test rows, and between their training rows, which set a certificate."""
    if cells["data_hash"].is_unique:
        return 0.0, 0.0
    share = cells["test_fraction"].iloc[0]
    return (1.0, 1.0) if np.isnan(share) else (share, 1 - share)


def _difference(
    vb: pd.DataFrame, sampler: pd.DataFrame, score: str, overlap: float
) -> Interval | None:
    differences = (vb[score] - sampler[score]).dropna()
    return None if differences.empty else mean_interval(differences.tolist(), overlap)
