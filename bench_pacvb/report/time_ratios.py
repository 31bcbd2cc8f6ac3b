"""A sampler's time over VB's: at the least effort that reaches a quality, or at a given one.

Any two methods may take these parts: `vb` is a verdict's first, and `sampler` its second.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from .intervals import Interval, mean_interval
from .machines import once
from .over_seeds import alarmed, finished, has_alarm, is_beaten

#: In nats. A run has converged if its log Z is this near to the truth.
TOLERANCE = 0.1
_CHAIN_FAMILIES = ("MCMC", "Langevin")


@dataclass(frozen=True)
class TimeRatio:
    #: The logarithm of the sampler's time over VB's, by machine.
    logs: dict[str, Interval] = field(default_factory=dict)
    #: Why there is no ratio.
    why_none: str = ""
    #: True if there is none because the quality was not reached.
    is_missed: bool = False
    effort: float = 1.0
    #: Where a quality is asked for: the reported seeds, and how many of them reached it.
    seeds: int = 0
    reached: int = 0
    #: True at the least effort that was tried, since less may do.
    is_upper_limit: bool = False
    #: True if the quality is judged by a bound that is only an estimate.
    is_estimate: bool = False
    #: True if it is judged by a bound that a constant predictor beats.
    is_beaten: bool = False
    has_alarm: bool = False


def paired(vb: pd.DataFrame, sampler: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The finished cells that saw the same rows, in the same order."""
    left, right = (once(finished(each)).set_index("instance") for each in (vb, sampler))
    both = left.index.intersection(right.index)
    return left.loc[both], right.loc[both]


def time_ratio(vb: pd.DataFrame, sampler: pd.DataFrame, *times: str) -> TimeRatio:
    """Of the sums of these scores, at whatever quality the sampler's one effort gave."""
    left, right = paired(vb, sampler)
    for side in (left, right):
        if _is_unmixed(side).any():
            is_chain = side["family"].iloc[0] in _CHAIN_FAMILIES
            return TimeRatio(why_none="chains not converged" if is_chain else "an alarm was raised")
    logs = {}
    for machine, own in vb.groupby("machine"):
        pair = paired(own, sampler[sampler["machine"] == machine])
        fast, slow = (each[list(times)].sum(axis=1) for each in pair)
        if (timed := (fast > 0) & (slow > 0)).any():
            # Each fit is timed on its own, so the overlap of the splits needs no correction.
            logs[machine] = mean_interval(np.log(slow[timed] / fast[timed]).tolist(), overlap=0)
    effort = sampler["effort"].iloc[0]
    return TimeRatio(logs, effort=effort, has_alarm=has_alarm(left) or has_alarm(right))


def time_to_match(vb: pd.DataFrame, ladder: pd.DataFrame) -> TimeRatio:
    """`ladder` holds one sampler at several efforts. Its kl bound must be as good as VB's."""
    targets = vb[vb["bound_kl"] < 1]
    if targets.empty:
        return TimeRatio(why_none="no certificate to match")
    if not ladder["bound_kl"].count():
        return TimeRatio(why_none=f"{ladder['variant'].iloc[0]} gives no bound")
    vb_bound = ladder["instance"].map(once(targets).set_index("instance")["bound_kl"])
    return _time_to(targets, ladder.assign(is_good=ladder["bound_kl"] <= vb_bound), by_bound=True)


def with_precise_truth(cells: pd.DataFrame) -> pd.DataFrame:
    """Those on the splits whose truth is sure enough to tell whether a run has converged."""
    is_precise = cells["true_log_z"].notna() & (cells["true_log_z_se"].fillna(0) <= TOLERANCE / 2)
    return cells[cells["instance"].isin(cells.loc[is_precise, "instance"])]


def time_to_converge(vb: pd.DataFrame, ladder: pd.DataFrame) -> TimeRatio:
    """Its log Z must be within `TOLERANCE` of the truth."""
    if not ladder["true_log_z"].count():
        return TimeRatio(why_none="the true log Z is unknown")
    if (known := with_precise_truth(ladder)["instance"]).empty:
        return TimeRatio(why_none="the true log Z is too uncertain")
    if not ladder["log_z_error"].count():
        return TimeRatio(why_none=f"{ladder['variant'].iloc[0]} gives no log Z")
    ladder = ladder.assign(is_good=ladder["log_z_error"].abs() <= TOLERANCE)
    return _time_to(finished(vb[vb["instance"].isin(known)]), ladder, by_bound=False)


def _time_to(vb: pd.DataFrame, ladder: pd.DataFrame, *, by_bound: bool) -> TimeRatio:
    """At the least effort whose cells have the quality, which the column `is_good` tells."""
    choosing, reported = _divided_seeds(vb, ladder)
    if not (choosing and reported):
        return TimeRatio(why_none="too few seeds")
    ladder = ladder.assign(is_good=ladder["is_good"] & ~_is_unmixed(ladder))
    suffices = once(ladder[ladder["seed"].isin(choosing)]).groupby("effort")["is_good"].all()
    if not suffices.any():
        return TimeRatio(why_none=f"not reached by effort {suffices.index.max():g}", is_missed=True)
    effort = suffices.idxmax()
    sampler = ladder[(ladder["effort"] == effort) & ladder["seed"].isin(reported)]
    # A chain's bound and log Z come from further work, after its fit.
    ratio = time_ratio(vb, sampler, "wall_time", "kl_time")
    if ratio.why_none:
        return ratio
    if not (reached := int(once(sampler)["is_good"].sum())):
        return TimeRatio(
            why_none=f"effort {effort:g} fell short on every reported seed", is_missed=True
        )
    left, right = paired(vb, sampler)
    return replace(
        ratio,
        seeds=len(reported),
        reached=reached,
        is_upper_limit=effort == suffices.index.min() and reached == len(reported),
        is_estimate=by_bound and "estimated" in {*left["bound_status"], *right["bound_status"]},
        is_beaten=by_bound and is_beaten(left),
    )


def _divided_seeds(vb: pd.DataFrame, ladder: pd.DataFrame) -> tuple[list[int], list[int]]:
    """Those that choose the effort, and those reported, of the seeds that ran at every effort.

    Unless the suite names the first, they are the later half.
    """
    rungs = ladder.groupby("seed")["effort"].nunique()
    seeds = sorted(set(rungs.index[rungs == ladder["effort"].nunique()]) & set(vb["seed"]))
    named = set(ladder.loc[ladder["is_budget_seed"], "seed"])
    choosing = [seed for seed in seeds if seed in named] or seeds[(len(seeds) + 1) // 2 :]
    return choosing, [seed for seed in seeds if seed not in choosing]


def _is_unmixed(cells: pd.DataFrame) -> pd.Series:
    """An alarm leaves SMC's certificate standing, but nothing that rests on mixing."""
    is_certified = cells["kl_status"].isin(["certified", "exact"])
    return (cells["family"].isin(_CHAIN_FAMILIES) | ~is_certified) & alarmed(cells)
