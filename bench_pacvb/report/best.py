"""Which entries of a table are the best. Only what compares fairly takes part."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from .intervals import cost
from .over_seeds import estimate_mark, has_alarm, is_bound, is_vacuous, printed_value
from .score_names import heading_of

# These judge a predictor, in one loss and on the same rows, however it was fitted. So do bounds.
_OF_THE_PREDICTOR = (
    *("test_risk", "test_error_mean", "test_error_vote", "test_error_weighted", "test_auc"),
    *("test_rmse", "test_mse", "test_mse_draw", "excess_risk", "estimation_error"),
    *("in_sample_error", "cumulative_loss", "regret"),
)
# These judge how near a fit is to its posterior, or how fast, and some posteriors are easier.
_ERRORS = ("log_z_error", "risk_error", "predictive_error", "vb_gap")
_SPEEDS = ("wall_time", "cpu_time", "ms_per_step", "ess_per_second")
_HIGHER_IS_BETTER = ("test_auc", "ess_per_second")
# Any other option, such as class_weight, may change what a risk means.
_OPTIONS_THAT_KEEP_THE_RISK = {"loss", "model", "prior", "prior_variance"}
_APART = "Methods with other options or another tuning are compared apart."
LOWEST_COST = "Bold marks the lowest cost on a case, with no test of significance."


class Entry(NamedTuple):
    """One method's cells on one case and, for a time, on one machine."""

    cells: pd.DataFrame
    style: str
    #: How many seeds should have the score.
    seeds: int


class Best(NamedTuple):
    #: Among the entries that were compared.
    places: frozenset[int] = frozenset()
    #: The kinds of entry that were left out.
    barred: tuple[str, ...] = ()
    has_groups: bool = False


def best_of(score: str, entries: Sequence[Entry]) -> Best:
    """None is, if the score has no better direction or an unknown one, as a user's metric has."""
    is_of_predictor = score in _OF_THE_PREDICTOR or is_bound(score)
    # The holdout on the same rows is one value, which is repeated beside each method.
    if score == "same_rows_bound" or not (is_of_predictor or score in (*_ERRORS, *_SPEEDS)):
        return Best()
    groups: dict[str, dict[int, Entry]] = {}
    for place, entry in enumerate(entries):
        if entry.cells[score].count():
            aim = entry.cells["aim"].iloc[0]
            group = "" if is_of_predictor and _keeps_the_risk(aim) else aim
            groups.setdefault(group, {})[place] = entry

    places, barred = set[int](), list[str]()
    pick = max if score in _HIGHER_IS_BETTER else min
    for group in groups.values():
        faults = {place: _fault(score, entry) for place, entry in group.items()}
        values = {
            place: printed_value(entry.cells, score, entry.style)
            for place, entry in group.items()
            if not faults[place]
        }
        # A certificate beats whatever is none. Any other value must have a rival that competes.
        if values and len(group if is_bound(score) else values) > 1:
            best = pick(values.values())
            places |= {place for place, value in values.items() if value == best}
        barred += filter(None, faults.values())
    return Best(frozenset(places), tuple(barred), len(groups) > 1)


def _keeps_the_risk(aim: str) -> bool:
    """An aim lists a method's options as name=value, and then its tuning, which starts with by."""
    options = re.split(r"(?:^|, )by ", aim)[0]
    without_settings = re.sub(r"\([^()]*\)", "", options)
    return set(re.findall(r"(\w+)=", without_settings)) <= _OPTIONS_THAT_KEEP_THE_RISK


def _fault(score: str, entry: Entry) -> str:
    """The kind of entry that this is, if that kind does not compete."""
    known = entry.cells[entry.cells[score].notna()]
    family = known["family"].iloc[0]
    if score in _SPEEDS and family in ("Truth", "Baseline", "Probe"):
        return "the times of baselines and exact answers"
    if score in _ERRORS and family == "Truth":
        return "the errors of exact answers"
    if score in _ERRORS and known["is_tuned"].any():
        return "the errors of tuned fits"
    if estimate_mark(known, score):
        return "estimates"
    if is_vacuous(known, score):
        return "vacuous bounds"
    if len(known) < entry.seeds:
        return "values that only some seeds have"
    if has_alarm(entry.cells) and not is_bound(score):  # a certificate holds despite an alarm
        return "scores with an alarm (other than certificates)"
    return ""


def bold_means(judged: Sequence[tuple[str, Best]], line: str) -> str:
    """The legend for these scores and their best. `line` is "row" or "column"."""
    counted = [(score, best) for score, best in judged if best.places]
    scores = dict.fromkeys(score for score, _ in counted)
    higher = [heading_of(score) for score in scores if score in _HIGHER_IS_BETTER]
    end = "highest" if len(higher) == len(scores) else "lowest"
    exception = f" (for {' and '.join(higher)}, the highest)" if higher and end == "lowest" else ""
    where = f"a {line}" if len(counted) == len(judged) else f"each {line} that is compared"
    sentences = [f"Bold marks the {end} value in {where}{exception}, with no test of significance."]
    if barred := list(dict.fromkeys(kind for _, best in counted for kind in best.barred)):
        sentences.append(f"These do not compete: {'; '.join(barred)}.")
    if scores.keys() & {"wall_time", "cpu_time"}:
        sentences.append("Times are not at equal quality.")
    if any(best.has_groups for _, best in counted):
        sentences.append(_APART)
    return " ".join(sentences)


def cost_text(cells: pd.DataFrame) -> str:
    return f"{cost(cells):.1e}"


def is_cheapest(cells: pd.DataFrame, among: Sequence[pd.DataFrame]) -> bool:
    """By the printed cost of log Z. An alarm bars no method, since its error is known."""
    return len(among) > 1 and cost_text(cells) == cost_text(min(among, key=cost))
