"""Verdicts as a table, and as a few sentences for each problem."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence

from .grid import Grid, Row
from .intervals import LEVEL, Interval, plain
from .naming import row_labels
from .over_seeds import those_that_apply
from .time_ratios import TOLERANCE, TimeRatio
from .verdicts import AT_ONE_BUDGET, TO_CONVERGE, TO_MATCH, Verdict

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
_NOISE = "the difference was within the noise"
_TIMES = (TO_MATCH, TO_CONVERGE, AT_ONE_BUDGET)


def verdict_grid(verdicts: Sequence[Verdict]) -> Grid:
    labels, shared = row_labels([verdict.case for verdict in verdicts])
    times = [name for name in _TIMES if any(name in verdict.times for verdict in verdicts)]
    is_mixed, rows = _spans_machines(verdicts), []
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
    return Grid(caption + shared, headings, rows, "case", "verdicts", text_columns=1)


def _spans_machines(verdicts: Sequence[Verdict]) -> bool:
    ratios = (ratio for verdict in verdicts for ratio in verdict.times.values())
    return len({machine for ratio in ratios for machine in ratio.logs}) > 1


def _costs(verdict: Verdict) -> list[str]:
    seeds = _span(str(verdict.pairs), str(verdict.seeds), "of")
    bound = _cost(verdict.bound, "†" if verdict.bound_is_beaten else "")
    if verdict.vacuous:
        bound = "vacuous for " + ("both" if len(verdict.vacuous) > 1 else verdict.vacuous[0])
    elif verdict.bound_is_estimate:
        bound = f"~{bound}"
    risk = _cost(verdict.risk)
    if verdict.risk and verdict.risk_name != "test risk":
        risk += f", in {verdict.risk_name}"
    pair = f"{verdict.first} / {verdict.second}"
    return [pair, ", ".join([seeds, *verdict.mishaps]), _gap(verdict), bound, risk]


def _time(ratio: TimeRatio, is_mixed: bool) -> str:
    if not ratio.logs:
        return ratio.why_none or "–"
    factors = []
    for machine, log in ratio.logs.items():
        ends = ", no interval"
        if log.margin is not None:
            ends = f" ({_factor(log.mean - log.margin)} to {_factor(log.mean + log.margin)})"
        where = f", machine {machine}" if is_mixed else ""
        factors.append(_marked_factor(ratio, machine) + ends + where)
    text = f"{'; '.join(factors)}, effort {ratio.effort:g}"
    if ratio.reached < ratio.seeds:
        text += f", which was enough on {ratio.reached} of {ratio.seeds} seeds"
    return text


def _marked_factor(ratio: TimeRatio, machine: str) -> str:
    before = {"≤": ratio.is_upper_limit, "~": ratio.is_estimate}
    after = {"*": ratio.reached < ratio.seeds, "†": ratio.is_beaten, " !": ratio.has_alarm}
    factor = _factor(ratio.logs[machine].mean)
    return f"{those_that_apply(before)}{factor}×{those_that_apply(after)}"


def _factor(logarithm: float) -> str:
    return plain(math.exp(min(logarithm, 50)), digits=2)


def _gap(verdict: Verdict) -> str:
    return "–" if math.isnan(verdict.gap) else f"{verdict.gap_mark}{verdict.gap:z.2f}"


def _cost(cost: Interval | None, mark: str = "") -> str:
    if cost is None:
        return "–"
    size = max(abs(cost.mean), cost.margin or 0)
    for_two_figures = 1 - math.floor(math.log10(size or 1))
    decimals = min(6, max(4 if size < 1 else 2, for_two_figures))
    if cost.margin is None:
        return f"{cost.mean:+z.{decimals}f}{mark}, no interval"
    text = f"{cost.mean:+z.{decimals}f}{mark} ± {cost.margin:.{decimals}f}"
    return f"{text}, within the noise" if cost.sign == 0 else text


def findings(verdicts: Sequence[Verdict], problem: str) -> dict[str, dict[str, str]]:
    """Sentences on one problem, by pair and topic. A comparison in two suites counts once."""
    # The last is kept: one at equal quality, and then the one with most seeds.
    ranked = sorted(verdicts, key=lambda each: (TO_MATCH in each.times, each.pairs))
    by_pair: dict[tuple[str, str], dict[object, Verdict]] = {}
    for each in ranked:
        if each.pairs and each.case.problem == problem:
            case = each.case._replace(display_name=""), each.aim
            by_pair.setdefault(each.variants, {})[case] = each
    is_mixed = _spans_machines(verdicts)
    return {
        f"{first} against {second}": _on_pair(list(own.values()), first, is_mixed)
        for (first, second), own in sorted(by_pair.items(), key=lambda item: -len(item[1]))
    }


def _on_pair(own: list[Verdict], first: str, is_mixed: bool) -> dict[str, str]:
    alarms = {"an alarm was raised": sum(each.has_alarm for each in own)}
    gaps = sorted((each for each in own if not math.isnan(each.gap)), key=lambda each: each.gap)
    found = {
        "Comparisons": "; ".join([str(len(own)), *_counted(alarms, len(own))]),
        "VB gap": _gaps(gaps) if gaps else "not known",
        "Certificate": _certificates([each for each in own if each.bound], first),
    }
    for name in dict.fromkeys(each.risk_name for each in own):
        risks = [each.risk for each in own if each.risk and each.risk_name == name]
        subject = f"{first}'s {name}"
        clauses = _tally(risks, f"{subject} was higher", f"{subject} was lower", len(risks))
        found[name.capitalize()] = "; ".join(clauses)
    for name, is_tuned in itertools.product(_TIMES, (False, True)):
        alike = [each for each in own if each.is_tuned == is_tuned]
        ratios = [each.times[name] for each in alike if name in each.times]
        topic = f"{name}, tuned" if is_tuned else name
        found[topic.capitalize()] = _times(ratios, first, is_mixed)
    return {topic: text for topic, text in found.items() if text}


def _gaps(ordered: list[Verdict]) -> str:
    owners = " or ".join(dict.fromkeys(each.gap_of for each in ordered))
    return f"{_span(_gap(ordered[0]), _gap(ordered[-1]))} nats for {owners}"


def _span(low: str, high: str, link: str = "to") -> str:
    return low if low == high else f"{low} {link} {high}"


def _counted(counts: dict[str, int], total: int) -> list[str]:
    """Such as "vb-full was slower in 2 of 4 cases", for each clause that has a case."""
    if total == 1:
        return [f"{clause} in the one case" for clause, count in counts.items() if count]
    return [f"{clause} in {count} of {total} cases" for clause, count in counts.items() if count]


def _certificates(verdicts: list[Verdict], first: str) -> str:
    useful = [each for each in verdicts if not each.vacuous]
    costs = [each.bound for each in useful if each.bound and not each.bound_is_estimate]
    subject = f"{first}'s bound"
    clauses = _tally(costs, f"{subject} was looser", f"{subject} was tighter", len(verdicts))
    caveats = {
        "a bound was only an estimate": sum(each.bound_is_estimate for each in useful),
        "a constant predictor beat a bound": sum(each.bound_is_beaten for each in useful),
        "a bound was vacuous": len(verdicts) - len(useful),
    }
    return "; ".join(clauses + _counted(caveats, len(verdicts))) or "none to compare"


def _tally(costs: Sequence[Interval], above: str, below: str, total: int) -> list[str]:
    clauses = []
    for clause, sign in ((above, 1), (below, -1)):
        if sizes := [abs(cost.mean) for cost in costs if cost.sign == sign]:
            by = "by up to" if len(sizes) > 1 else "by"
            clauses.append(f"{_counted({clause: len(sizes)}, total)[0]}, {by} {max(sizes):.2g}")
    signs = Counter(cost.sign for cost in costs)
    return clauses + _counted({_NOISE: signs[0], "there was no interval": signs[None]}, total)


def _times(ratios: Sequence[TimeRatio], first: str, is_mixed: bool) -> str:
    spans = []
    for machine in sorted({machine for ratio in ratios for machine in ratio.logs}):
        own = [ratio for ratio in ratios if machine in ratio.logs]
        own.sort(key=lambda ratio: ratio.logs[machine].mean)
        span = _span(_marked_factor(own[0], machine), _marked_factor(own[-1], machine))
        signs = Counter(ratio.logs[machine].sign for ratio in own)
        caveats = _counted({f"{first} was slower": signs[-1], _NOISE: signs[0]}, len(ratios))
        spans.append("; ".join([f"Machine {machine}: {span}" if is_mixed else span, *caveats]))
    absent = Counter(f"there was no ratio ({each.why_none})" for each in ratios if each.why_none)
    return "; ".join(filter(None, [". ".join(spans), *_counted(absent, len(ratios))]))
