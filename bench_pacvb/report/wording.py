"""Verdicts as a table, and as a few sentences for each problem."""

import math
from collections import Counter
from collections.abc import Sequence

from .grid import Grid, Row
from .intervals import LEVEL, Interval
from .naming import row_labels
from .verdicts import Verdict

_CAPTION = (
    f"What VB costs against a sampler: paired means over seeds, with {LEVEL:.0%} intervals that "
    "allow for the overlap of the splits. A cost is VB's score less the sampler's. The speed-up is "
    "a geometric mean, without compilation."
)
_TUNING = " Both times include the tuning, for which a sampler may use VB."
_HEADINGS = ["VB / sampler", "seeds", "VB gap, nats", "cost in kl bound", "cost in test risk"]
_NOISE, _UNTESTED = "within the noise", "no interval"


def verdict_grid(verdicts: Sequence[Verdict]) -> Grid:
    labels, shared = row_labels([verdict.case for verdict in verdicts])
    rows = [
        Row(label, "", verdict.has_alarm, _entries(verdict, _is_mixed(verdicts)))
        for label, verdict in zip(labels, verdicts, strict=True)
    ]
    tuning = _TUNING * any(verdict.is_tuned for verdict in verdicts)
    return Grid(_CAPTION + tuning + shared, [*_HEADINGS, "speed-up"], rows, "case", "verdicts", 1)


def _is_mixed(verdicts: Sequence[Verdict]) -> bool:
    return len({machine for verdict in verdicts for machine in verdict.log_speed_ups}) > 1


def _entries(verdict: Verdict, is_mixed: bool) -> list[str]:
    seeds = str(verdict.pairs) + f" of {verdict.seeds}" * (verdict.pairs < verdict.seeds)
    risk = _cost(verdict.risk)
    if verdict.risk and verdict.risk_name != "test risk":
        risk += f", in {verdict.risk_name}"
    speed_ups = [
        _speed_up(each) + f", machine {machine}" * is_mixed
        for machine, each in verdict.log_speed_ups.items()
    ]
    return [
        f"{verdict.vb} / {verdict.sampler}",
        ", ".join([seeds, *verdict.mishaps]),
        _gap(verdict),
        _bound(verdict),
        risk,
        "; ".join(speed_ups) or "–",
    ]


def _gap(verdict: Verdict) -> str:
    return "–" if verdict.gap is None else f"{verdict.gap_mark}{verdict.gap:z.2f}"


def _bound(verdict: Verdict) -> str:
    if verdict.vacuous:
        return "vacuous for " + ("both" if len(verdict.vacuous) > 1 else verdict.vacuous[0])
    return "~" * verdict.bound_is_estimate + _cost(verdict.bound)


def _cost(cost: Interval | None) -> str:
    if cost is None:
        return "–"
    size = max(abs(cost.mean), cost.margin or 0)
    digits = min(6, max(4 if size < 1 else 2, 1 - math.floor(math.log10(size or 1))))
    if cost.margin is None:
        return f"{cost.mean:+z.{digits}f}, no interval"
    return f"{cost.mean:+z.{digits}f} ± {cost.margin:.{digits}f}" + ", noise" * cost.is_noise


def _factor(logarithm: float) -> str:
    factor = math.exp(min(logarithm, 50))
    return f"{float(f'{factor:.2g}'):,.0f}" if factor >= 10 else f"{factor:.2g}"


def _speed_up(log: Interval) -> str:
    if log.margin is None:
        return f"{_factor(log.mean)}×"
    ends = _factor(log.mean - log.margin), _factor(log.mean + log.margin)
    return f"{_factor(log.mean)}× ({ends[0]} to {ends[1]})" + ", noise" * log.is_noise


def summary_by_problem(
    verdicts: Sequence[Verdict], problems: Sequence[str]
) -> dict[str, list[tuple[str, str]]]:
    """For each problem, its findings by topic. A comparison that two suites share counts once."""
    by_seeds = sorted(verdicts, key=lambda each: each.pairs)  # the one with most seeds is kept
    distinct = {(each.case, each.vb, each.sampler): each for each in by_seeds if each.pairs}
    is_mixed = _is_mixed(verdicts)
    return {
        problem: _findings([v for v in distinct.values() if v.case.problem == problem], is_mixed)
        for problem in problems
    }


def _findings(verdicts: list[Verdict], is_mixed: bool) -> list[tuple[str, str]]:
    if not verdicts:
        return []
    alarms = sum(verdict.has_alarm for verdict in verdicts)
    findings = [
        ("Comparisons", f"{len(verdicts)}" + f", {alarms} with an alarm" * bool(alarms)),
        ("VB gap", _gaps(verdicts)),
        ("VB's certificate", _certificates(verdicts)),
    ]
    for name in dict.fromkeys(verdict.risk_name for verdict in verdicts):
        risks = [each.risk for each in verdicts if each.risk and each.risk_name == name]
        findings.append((f"VB's {name}", _tally(risks, "higher", "lower")))
    for is_tuned, topic in ((False, "Speed-up"), (True, "Speed-up, tuned")):
        logs: dict[str, list[Interval]] = {}
        for verdict in verdicts:
            for machine, log in verdict.log_speed_ups.items():
                if verdict.is_tuned == is_tuned:
                    logs.setdefault(machine, []).append(log)
        parts = (f"Machine {name}: " * is_mixed + _speed_ups(logs[name]) for name in sorted(logs))
        findings.append((topic, ". ".join(parts)))
    return [(topic, text) for topic, text in findings if text]


def _span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def _gaps(verdicts: list[Verdict]) -> str:
    known = sorted((each for each in verdicts if each.gap is not None), key=lambda v: v.gap or 0)
    return f"{_span(_gap(known[0]), _gap(known[-1]))} nats" if known else "not known"


def _certificates(verdicts: list[Verdict]) -> str:
    bounded = [each for each in verdicts if each.bound]
    vacuous = sum(bool(each.vacuous) for each in bounded)
    estimated = sum(each.bound_is_estimate and not each.vacuous for each in bounded)
    costs = [v.bound for v in bounded if v.bound and not (v.vacuous or v.bound_is_estimate)]
    parts = [
        _tally(costs, "looser", "tighter"),
        f"set against an estimate in {estimated}" * bool(estimated),
        f"a bound is vacuous in {vacuous}" * bool(vacuous),
    ]
    return "; ".join(filter(None, parts)) or "none to compare"


def _tally(costs: Sequence[Interval], above: str, below: str) -> str:
    groups: dict[str, list[float]] = {above: [], below: [], _NOISE: [], _UNTESTED: []}
    for cost in costs:
        groups[_outcome(cost, above, below)].append(abs(cost.mean))
    return "; ".join(
        f"{outcome} in {len(sizes)}"
        + f", by {'up to ' * (len(sizes) > 1)}{max(sizes):.2g}" * (outcome in (above, below))
        for outcome, sizes in groups.items()
        if sizes
    )


def _outcome(interval: Interval, above: str, below: str) -> str:
    if interval.margin is None:
        return _UNTESTED
    return _NOISE if interval.is_noise else above if interval.mean > 0 else below


def _speed_ups(logs: Sequence[Interval]) -> str:
    means = [log.mean for log in logs]
    outcomes = Counter(_outcome(log, "faster", "VB is slower") for log in logs)
    caveats = [f"{each} in {outcomes[each]}" for each in ("VB is slower", _NOISE) if outcomes[each]]
    return "; ".join([_span(f"{_factor(min(means))}×", f"{_factor(max(means))}×"), *caveats])
