"""Scores and alarms that need more than one cell, and so are not in any record."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..posteriors.alarms import TOO_LOW, apart_from, below_variational_bound
from ..runner.cell import HOLDOUT
from .brackets import is_lower_estimate
from .score_names import bounds_on_a_draw

#: Like false_NAME for a bound on a draw, each says whether a value fell below a true risk.
COVERAGE = {
    "false_without_kl": ("control_without_kl", "true_risk"),
    "false_counting_rows": ("control_counting_rows", "true_risk"),
    "false_centres_from_labels": ("control_centres_from_labels", "true_risk"),
    "false_on_seen_rows": ("control_on_seen_rows", "true_risk"),
    "false_class": ("bound_class", "true_class_risk"),
    "false_counting_both_classes": ("control_counting_both_classes", "true_class_risk"),
    "false_draw": ("bound_draw", "true_draw_risk"),
    "false_kl_for_draw": ("bound_kl", "true_draw_risk"),
}


def with_comparisons(table: pd.DataFrame) -> pd.DataFrame:
    # Tuned cells aim at one posterior only if they made the same choice.
    target = table.groupby(["instance", "lam", "prior_variance"], dropna=False).ngroup()

    def on_instance(values: pd.Series, how: str) -> pd.Series:
        return values.groupby(target).transform(how)

    # An unbiased Ẑ is rarely much too high but may be far too low, so the largest one counts.
    certified = table["log_z"].where(table["kl_status"] == "certified")
    is_doubtful = table["alarms"].map(bool) | is_lower_estimate(table)
    sound = on_instance(certified.mask(is_doubtful), "max")
    truth = on_instance(table["true_log_z"], "max")
    exact_energy = table["free_energy"].where(table["kl_status"] == "exact")
    # The fresh draws of a fitted law have no Ẑ. Their free energy is the law's, but for noise.
    is_fresh = (table["kl_status"] == "certified") & table["log_z"].isna()
    energy = exact_energy.fillna(table["free_energy"].where(is_fresh))
    gap = energy + truth.fillna(sound).fillna(on_instance(certified, "max"))
    source = np.select([truth.notna(), sound.notna()], ["truth", "estimate"], "lower estimate")
    added = {
        "vb_gap": gap,
        "vb_gap_source": pd.Series(source, index=table.index).where(gap.notna(), ""),
        "constant_beats_bound": table["bound_kl"] >= table["constant_risk"],
        "ess_rank": _ess_ranks(table.assign(target=target)),
        "alarms": _alarms(table, on_instance(exact_energy, "min"), sound.where(truth.isna())),
    } | _same_rows_holdout(table)
    plain = {f"false_{name}": (f"bound_{name}", "true_risk") for name in bounds_on_a_draw(table)}
    for name, (bound, risk) in (plain | COVERAGE).items():
        known = table[bound].notna() & table[risk].notna()
        added[name] = (table[bound] < table[risk]).astype(float).where(known)
    return table.assign(**added)


def _same_rows_holdout(table: pd.DataFrame) -> dict[str, pd.Series]:
    """The scores of the `holdout` baseline, for each cell that has a bound on the same split."""
    split = [table[key] for key in ("case", "data_hash", "seed")]
    is_rival, has_bound = table["method"] == HOLDOUT, table["bound_status"] != ""
    sources = {"same_rows_bound": "holdout_bound", "same_rows_test_risk": "test_error_mean"}
    return {
        name: table[score].where(is_rival).groupby(split).transform("first").where(has_bound)
        for name, score in sources.items()
    }


def _ess_ranks(table: pd.DataFrame) -> pd.Series:
    """Among the methods on one posterior and machine, by the median of a method's repeats.

    The ESS of a chain that raised an alarm means little, so such chains come after all others.
    """
    keys = ["target", "machine", "method"]
    methods = table.assign(has_alarm=table["alarms"].map(bool)).groupby(keys)
    places = methods["ess_per_second"].median().rank()
    speeds = places - len(places) * methods["has_alarm"].any()
    ranks = speeds.groupby(keys[:2]).rank(ascending=False, method="max").rename("rank")
    return table[keys].join(ranks, on=keys)["rank"].where(table["ess_per_second"].notna())


def gap_mark(sources: Iterable[str]) -> str:
    """What precedes a mean of gaps from these sources."""
    distinct = set(sources)
    return "≥" if "lower estimate" in distinct else "" if distinct == {"truth"} else "~"


def _alarms(table: pd.DataFrame, best_vb: pd.Series, frozen: pd.Series) -> list[tuple[str, ...]]:
    """A comparison with NaN raises no alarm."""
    merged = []
    for cell, energy, trusted in zip(table.itertuples(), best_vb, frozen, strict=True):
        alarms = list(cell.alarms)
        if not any(alarm.startswith(TOO_LOW) for alarm in alarms):
            alarms += below_variational_bound(cell.log_z, energy)
        if cell.kl_status == "estimated":
            alarms += apart_from(cell.log_z, trusted, "that of a frozen run")
        merged.append(tuple(alarms))
    return merged
