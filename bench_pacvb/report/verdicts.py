"""What VB costs and saves against a sampler, case by case. No score decides which are compared."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from .comparisons import gap_mark
from .intervals import Interval, mean_interval
from .machines import once
from .naming import CaseName, case_groups
from .over_seeds import has_alarm, is_beaten, summarised
from .results import reported
from .time_ratios import TimeRatio, paired, time_ratio, time_to_converge, time_to_match

# The richest approximations, and the samplers that certify or are tuned, come first. Any other
# backend of these families follows, by name.
_VB = ("vb-full", "vb-cavi", "vb-online", "vb-diagonal", "vb-isotropic"), ("VB",)
_SAMPLERS = ("smc", "gibbs", "nuts", "mala", "ewa"), ("SMC", "MCMC", "Langevin")
TO_MATCH, TO_CONVERGE, AT_ONE_BUDGET = "time to match", "time to converge", "time at one budget"


class Verdict:
    """Each difference is VB's score less the sampler's, so above zero is a cost.

    `among` also has the two methods' cells at other efforts and on the budget seeds.
    """

    def __init__(
        self, case: CaseName, all_vb: pd.DataFrame, all_sampler: pd.DataFrame, among: pd.DataFrame
    ) -> None:
        self.case = case
        self.vb, self.sampler = all_vb["method"].iloc[0], all_sampler["method"].iloc[0]
        #: To match and to converge, if the sampler ran at several efforts, or else at its budget.
        self.times = _times(all_vb, all_sampler, among)

        ran = pd.concat([once(all_vb), once(all_sampler)])
        vb, sampler = paired(all_vb, all_sampler)
        lost = ran[ran["status"] != "ok"]
        #: The seeds on which both finished, and those on which either ran.
        self.pairs, self.seeds = len(vb), ran["instance"].nunique()
        #: How the other seeds ended.
        self.mishaps = tuple(dict.fromkeys(lost["backend"] + " " + lost["status"]))
        self.is_tuned = bool(vb["is_tuned"].any())
        self.has_alarm = has_alarm(vb) or has_alarm(sampler)

        #: NaN if it is not known.
        self.gap = summarised(vb, "vb_gap")
        self.gap_mark = gap_mark(vb.dropna(subset="vb_gap")["vb_gap_source"])

        test_overlap, training_overlap = _overlaps(vb)
        self.risk, self.risk_name = _difference(vb, sampler, "test_risk", test_overlap), "test risk"
        if self.risk is None and len(vb) and "regret" in vb:
            # Every seed replays one stream, unless its data are fresh.
            self.risk = _difference(vb, sampler, "regret", float(test_overlap > 0))
            self.risk_name = "regret"

        self.bound = _difference(vb, sampler, "bound_kl", training_overlap)
        bounded = vb["bound_kl"].notna() & sampler["bound_kl"].notna()
        sides = {"VB": vb[bounded], "sampler": sampler[bounded]}
        statuses = {*vb.loc[bounded, "bound_status"], *sampler.loc[bounded, "bound_status"]}
        self.bound_is_estimate = bool(statuses - {"certified"})
        #: True if a constant predictor beats either bound.
        self.bound_is_beaten = any(map(is_beaten, sides.values()))
        #: The sides whose bound is 1 on some seed. A difference then means nothing.
        self.vacuous = tuple(side for side, own in sides.items() if own["vacuous"].any())


def verdicts(table: pd.DataFrame) -> Iterator[Verdict]:
    """One for each case and way of tuning on which both a VB backend and a sampler ran."""
    for case, cells in case_groups(table[table["status"] != "skipped"]).items():
        for _, alike in cells.groupby("aim", sort=False):
            vb, sampler = _chosen(reported(alike), *_VB), _chosen(reported(alike), *_SAMPLERS)
            if vb is not None and sampler is not None:
                yield Verdict(case, vb, sampler, alike)


def _times(vb: pd.DataFrame, sampler: pd.DataFrame, among: pd.DataFrame) -> dict[str, TimeRatio]:
    ladder = among[among["variant"] == sampler["variant"].iloc[0]]
    if ladder["effort"].nunique() == 1:
        return {AT_ONE_BUDGET: time_ratio(vb, sampler, "wall_time")}
    vb = among[among["method"] == vb["method"].iloc[0]]
    return {TO_MATCH: time_to_match(vb, ladder), TO_CONVERGE: time_to_converge(vb, ladder)}


def _chosen(
    cells: pd.DataFrame, names: Sequence[str], families: Sequence[str]
) -> pd.DataFrame | None:
    """Of a backend's variants, that with the fewest settings and then the effort nearest to 1."""

    def place(own: pd.DataFrame) -> tuple:
        first = own.iloc[0]
        rank = names.index(first["backend"]) if first["backend"] in names else len(names)
        never_finished = not (own["status"] == "ok").any()
        variant = first["variant"].count("="), abs(np.log(first["effort"]))
        return never_finished, rank, first["backend"], *variant, first["method"]

    candidates = cells[cells["backend"].isin(names) | cells["family"].isin(families)]
    return min((own for _, own in candidates.groupby("method")), key=place, default=None)


def _overlaps(cells: pd.DataFrame) -> tuple[float, float]:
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
