"""A sampler's time over VB's: at the least effort that reaches a quality, or at a given one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .intervals import Interval, mean_interval
from .machines import once
from .over_seeds import has_alarm, is_beaten

#: In nats. A run has converged if its log Z is this near to the truth.
TOLERANCE = 0.1
_CHAIN_FAMILIES = ("MCMC", "Langevin")


@dataclass(frozen=True)
class TimeRatio:
    #: The logarithm of the sampler's time over VB's, by machine.
    logs: dict[str, Interval] = field(default_factory=dict)
    #: Why there is no ratio.
    why_none: str = ""
    effort: float = 1.0
    #: The reported seeds, and how many of them reached the quality.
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
    left, right = (
        once(each[each["status"] == "ok"]).set_index("instance") for each in (vb, sampler)
    )
    both = left.index.intersection(right.index)
    return left.loc[both], right.loc[both]


def at_given_effort(vb: pd.DataFrame, sampler: pd.DataFrame) -> TimeRatio:
    """The ratio at whatever quality the sampler's one effort gave."""
    left, right = paired(vb, sampler)
    if _is_unmixed(right).any():
        return TimeRatio(why_none="chains not converged")
    return TimeRatio(
        dict(_logs(vb, sampler, ["wall_time"])),
        effort=sampler["effort"].iloc[0],
        seeds=len(left),
        reached=len(left),
        has_alarm=has_alarm(left) or has_alarm(right),
    )


def time_to_match(vb: pd.DataFrame, ladder: pd.DataFrame) -> TimeRatio:
    """`ladder` holds one sampler at several efforts. Its kl bound must be as good as VB's."""
    targets = vb[vb["bound_kl"] < 1]
    if targets.empty:
        return TimeRatio(why_none="no certificate to match")
    if not ladder["bound_kl"].count():
        return TimeRatio(why_none="the sampler gives no bound")
    bounds = once(targets).set_index("instance")["bound_kl"]
    return _time_to(
        lambda cells: cells["bound_kl"] <= cells["instance"].map(bounds), targets, ladder, True
    )


def time_to_converge(vb: pd.DataFrame, ladder: pd.DataFrame) -> TimeRatio:
    """Its log Z must be within `TOLERANCE` of the truth."""
    known = ladder.loc[ladder["true_log_z"].notna(), "instance"]
    if known.empty:
        return TimeRatio(why_none="no truth")
    if not ladder["log_z_error"].count():
        return TimeRatio(why_none="the sampler gives no log Z")
    vb = vb[vb["instance"].isin(known) & (vb["status"] == "ok")]
    return _time_to(lambda cells: cells["log_z_error"].abs() <= TOLERANCE, vb, ladder, False)


def _time_to(
    is_good: Callable[[pd.DataFrame], pd.Series],
    vb: pd.DataFrame,
    ladder: pd.DataFrame,
    is_about_bounds: bool,
) -> TimeRatio:
    def reaches(cells: pd.DataFrame) -> pd.Series:
        cells = once(cells)
        return is_good(cells) & ~_is_unmixed(cells)

    choosing, reported = _divided_seeds(vb, ladder)
    if not (choosing and reported):
        return TimeRatio(why_none="too few seeds")
    efforts = sorted(ladder["effort"].unique().tolist())
    for effort in efforts:
        rung = ladder[ladder["effort"] == effort]
        if reaches(rung[rung["seed"].isin(choosing)]).all():
            break
    else:
        return TimeRatio(why_none=f"not by effort {efforts[-1]:g}")
    sampler = rung[rung["seed"].isin(reported)]
    left, right = paired(vb, sampler)
    if _is_unmixed(right).any():
        return TimeRatio(why_none="chains not converged")
    if not (reached := int(reaches(sampler).sum())):
        return TimeRatio(why_none=f"effort {effort:g} held on no reported seed")
    statuses = {*left["bound_status"], *right["bound_status"]}
    return TimeRatio(
        # A chain's bound and log Z come from further work, after its fit.
        dict(_logs(vb, sampler, ["wall_time", "kl_time"])),
        effort=effort,
        seeds=len(reported),
        reached=reached,
        is_upper_limit=effort == efforts[0] and reached == len(reported),
        is_estimate=is_about_bounds and "estimated" in statuses,
        is_beaten=is_about_bounds and is_beaten(left),
        has_alarm=has_alarm(left) or has_alarm(right),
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
    """An alarm leaves SMC's certificate standing, but nothing that rests on a chain."""
    return cells["family"].isin(_CHAIN_FAMILIES) & cells["alarms"].map(bool).astype(bool)


def _logs(
    vb: pd.DataFrame, sampler: pd.DataFrame, times: list[str]
) -> Iterator[tuple[str, Interval]]:
    """Each fit is timed on its own, so the overlap of the splits needs no correction."""
    for machine, own in vb.groupby("machine"):
        pair = paired(own, sampler[sampler["machine"] == machine])
        fast, slow = (each[times].sum(axis=1) for each in pair)
        if (timed := (fast > 0) & (slow > 0)).any():
            yield machine, mean_interval(np.log(slow[timed] / fast[timed]).tolist(), 0.0)
