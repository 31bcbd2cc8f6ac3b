"""Verdicts as a table, and how their numbers are written."""

import math
from collections.abc import Sequence

from .grid import Grid, Row
from .intervals import LEVEL, Interval, plain
from .naming import row_labels
from .over_seeds import those_that_apply
from .time_ratios import TOLERANCE, TimeRatio
from .verdicts import AT_ONE_BUDGET, TIMES, TO_MATCH, Verdict, spans_machines

VERDICT_TABLE = "verdicts"
_CAPTION = (
    "What {first} costs against {second}: paired means over seeds, with {level:.0%} intervals that "
    "allow for the overlap of the splits. A cost is {first}'s score less {second}'s. A time is "
    "{second}'s over {first}'s: a geometric mean, without compilation."
)
_EQUAL_QUALITY = (
    " To match, {second}'s kl bound is as good as {first}'s on every seed; to converge, its log Z "
    "is within {tolerance} nat of the truth. The least effort that does so is chosen on other "
    "seeds. ≤ marks the least effort tried, where less may do."
)
_ONE_EFFORT = (
    " Where {second} ran at one effort only, the time is the ratio at that budget, and does not "
    "compare at equal quality."
)
_TUNING = " Both times include the tuning, for which a sampler may use VB."
_HEADINGS = ["seeds", "VB gap, nats", "cost in kl bound", "cost in test risk"]


def verdict_grid(verdicts: Sequence[Verdict]) -> Grid:
    labels, shared = row_labels([verdict.case for verdict in verdicts])
    times = [name for name in TIMES if any(name in verdict.times for verdict in verdicts)]
    is_mixed, rows = spans_machines(verdicts), []
    for label, verdict in zip(labels, verdicts, strict=True):
        ratios = [_time(verdict.times.get(name, TimeRatio()), is_mixed) for name in times]
        rows.append(Row(label, [*_costs(verdict), *ratios], has_alarm=verdict.has_alarm))
    is_tuned = any(verdict.is_tuned for verdict in verdicts)
    notes = {_EQUAL_QUALITY: TO_MATCH in times, _ONE_EFFORT: AT_ONE_BUDGET in times}
    is_usual = all(verdict.is_vb_against_sampler for verdict in verdicts)
    first, second = ("VB", "the sampler") if is_usual else ("the first", "the second")
    if len(pairs := {(verdict.first, verdict.second) for verdict in verdicts}) == 1:
        first, second = pairs.pop()
    caption = (_CAPTION + those_that_apply(notes | {_TUNING: is_tuned})).format(
        first=first, second=second, level=LEVEL, tolerance=TOLERANCE
    )
    headings = ["VB / sampler" if is_usual else "first / second", *_HEADINGS, *times]
    return Grid(caption + shared, headings, rows, "case", VERDICT_TABLE, text_columns=1)


def _costs(verdict: Verdict) -> list[str]:
    seeds = span(str(verdict.pairs), str(verdict.seeds), "of")
    bound = _cost(verdict.bound, "†" if verdict.beaten else "")
    if verdict.vacuous:
        bound = "vacuous for " + ("both" if len(verdict.vacuous) > 1 else verdict.vacuous[0])
    elif verdict.bound_is_estimate:
        bound = f"~{bound}"
    risk = _cost(verdict.risk)
    if verdict.risk and verdict.risk_name != "test risk":
        risk += f", in {verdict.risk_name}"
    pair = f"{verdict.first} / {verdict.second}"
    return [pair, ", ".join([seeds, *verdict.mishaps]), gap_text(verdict), bound, risk]


def _time(ratio: TimeRatio, is_mixed: bool) -> str:
    if not ratio.logs:
        return ratio.why_none or "–"
    factors = []
    for machine, log in ratio.logs.items():
        where = f", machine {machine}" if is_mixed else ""
        factors.append(marked_factor(ratio, machine) + limits_text(log) + where)
    text = f"{'; '.join(factors)}, effort {ratio.effort:g}"
    if ratio.reached < ratio.seeds:
        text += f", which was enough on {ratio.reached} of {ratio.seeds} seeds"
    return text


def limits_text(log: Interval) -> str:
    """What follows a ratio, from the interval of its logarithm."""
    if log.margin is None:
        return ", no interval"
    return f" ({factor_text(log.mean - log.margin)} to {factor_text(log.mean + log.margin)})"


def marked_factor(ratio: TimeRatio, machine: str) -> str:
    before = {"≤": ratio.is_upper_limit, "~": ratio.is_estimate}
    after = {"*": ratio.reached < ratio.seeds, "†": ratio.is_beaten, " !": ratio.has_alarm}
    factor = factor_text(ratio.logs[machine].mean)
    return f"{those_that_apply(before)}{factor}×{those_that_apply(after)}"


def factor_text(logarithm: float) -> str:
    return plain(math.exp(min(logarithm, 50)), digits=2)


def gap_text(verdict: Verdict) -> str:
    return "–" if math.isnan(verdict.gap) else f"{verdict.gap_mark}{verdict.gap:z.2f}"


def decimals_for(cost: Interval) -> int:
    size = max(abs(cost.mean), cost.margin or 0)
    for_two_figures = 1 - math.floor(math.log10(size or 1))
    return min(6, max(4 if size < 1 else 2, for_two_figures))


def _cost(cost: Interval | None, mark: str = "") -> str:
    if cost is None:
        return "–"
    decimals = decimals_for(cost)
    if cost.margin is None:
        return f"{cost.mean:+z.{decimals}f}{mark}, no interval"
    text = f"{cost.mean:+z.{decimals}f}{mark} ± {cost.margin:.{decimals}f}"
    return f"{text}, within the noise" if cost.sign == 0 else text


def span(low: str, high: str, link: str = "to") -> str:
    return low if low == high else f"{low} {link} {high}"
