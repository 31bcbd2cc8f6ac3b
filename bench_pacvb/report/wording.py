"""Verdicts as a table, and as a few sentences for each problem."""

import math
from collections import Counter
from collections.abc import Callable, Sequence

from .grid import Grid, Row
from .intervals import LEVEL, Interval
from .naming import row_labels
from .time_ratios import TOLERANCE, TimeRatio
from .verdicts import Verdict

_CAPTION = (
    f"What VB costs against a sampler: paired means over seeds, with {LEVEL:.0%} intervals that "
    "allow for the overlap of the splits. A cost is VB's score less the sampler's. A time is the "
    "sampler's over VB's: a geometric mean, without compilation."
)
_EQUAL_QUALITY = (
    " To match, the sampler's kl bound is as good as VB's on every seed; to converge, its log Z is "
    f"within {TOLERANCE} nat of the truth. The least effort that does so is chosen on other seeds. "
    "≤ marks the least effort tried, where less may do."
)
_ONE_EFFORT = (
    " Where the sampler ran at one effort only, the time is the ratio at that budget, and does not "
    "compare at equal quality."
)
_TUNING = " Both times include the tuning, for which a sampler may use VB."
_HEADINGS = ["VB / sampler", "seeds", "VB gap, nats", "cost in kl bound", "cost in test risk"]
_TIMES: dict[str, Callable[[Verdict], TimeRatio | None]] = {
    "time to match": lambda verdict: verdict.to_match,
    "time to converge": lambda verdict: verdict.to_converge,
    "time at one budget": lambda verdict: verdict.at_one_effort,
}
_NOISE, _UNTESTED = "within the noise", "no interval"


def verdict_grid(verdicts: Sequence[Verdict]) -> Grid:
    labels, shared = row_labels([verdict.case for verdict in verdicts])
    times = {heading: of for heading, of in _TIMES.items() if any(map(of, verdicts))}
    is_mixed = _is_mixed(verdicts)
    rows = []
    for label, verdict in zip(labels, verdicts, strict=True):
        ratios = [_time(of(verdict), is_mixed) for of in times.values()]
        rows.append(Row(label, "", verdict.has_alarm, [*_costs(verdict), *ratios]))
    caption = (
        _CAPTION
        + _EQUAL_QUALITY * any(verdict.to_match for verdict in verdicts)
        + _ONE_EFFORT * any(verdict.at_one_effort for verdict in verdicts)
        + _TUNING * any(verdict.is_tuned for verdict in verdicts)
    )
    return Grid(caption + shared, [*_HEADINGS, *times], rows, "case", "verdicts", 1)


def _is_mixed(verdicts: Sequence[Verdict]) -> bool:
    ratios = (of(verdict) for verdict in verdicts for of in _TIMES.values())
    return len({machine for ratio in ratios if ratio for machine in ratio.logs}) > 1


def _costs(verdict: Verdict) -> list[str]:
    seeds = str(verdict.pairs) + f" of {verdict.seeds}" * (verdict.pairs < verdict.seeds)
    risk = _cost(verdict.risk)
    if verdict.risk and verdict.risk_name != "test risk":
        risk += f", in {verdict.risk_name}"
    return [
        f"{verdict.vb} / {verdict.sampler}",
        ", ".join([seeds, *verdict.mishaps]),
        _gap(verdict),
        _bound(verdict),
        risk,
    ]


def _time(ratio: TimeRatio | None, is_mixed: bool) -> str:
    if ratio is None or not ratio.logs:
        return (ratio and ratio.why_none) or "–"
    factors = "; ".join(
        _marked_factor(ratio, log) + _ends(log) + f", machine {machine}" * is_mixed
        for machine, log in ratio.logs.items()
    )
    held = f", held on {ratio.reached} of {ratio.seeds}" * (ratio.reached < ratio.seeds)
    return f"{factors}, effort {ratio.effort:g}{held}"


def _marked_factor(ratio: TimeRatio, log: Interval) -> str:
    before = "≤" * ratio.is_upper_limit + "~" * ratio.is_estimate
    after = "*" * (ratio.reached < ratio.seeds) + "†" * ratio.is_beaten + " !" * ratio.has_alarm
    return f"{before}{_factor(log.mean)}×{after}"


def _ends(log: Interval) -> str:
    if log.margin is None:
        return ", no interval"
    return f" ({_factor(log.mean - log.margin)} to {_factor(log.mean + log.margin)})"


def _gap(verdict: Verdict) -> str:
    return "–" if verdict.gap is None else f"{verdict.gap_mark}{verdict.gap:z.2f}"


def _bound(verdict: Verdict) -> str:
    if verdict.vacuous:
        return "vacuous for " + ("both" if len(verdict.vacuous) > 1 else verdict.vacuous[0])
    return "~" * verdict.bound_is_estimate + _cost(verdict.bound, "†" * verdict.bound_is_beaten)


def _cost(cost: Interval | None, mark: str = "") -> str:
    if cost is None:
        return "–"
    size = max(abs(cost.mean), cost.margin or 0)
    digits = min(6, max(4 if size < 1 else 2, 1 - math.floor(math.log10(size or 1))))
    if cost.margin is None:
        return f"{cost.mean:+z.{digits}f}{mark}, no interval"
    return f"{cost.mean:+z.{digits}f}{mark} ± {cost.margin:.{digits}f}" + ", noise" * cost.is_noise


def _factor(logarithm: float) -> str:
    factor = math.exp(min(logarithm, 50))
    return f"{float(f'{factor:.2g}'):,.0f}" if factor >= 10 else f"{factor:.2g}"


def summary_by_problem(
    verdicts: Sequence[Verdict], problems: Sequence[str]
) -> dict[str, list[tuple[str, str]]]:
    """For each problem, its findings by topic. A comparison that two suites share counts once."""
    # The last is kept: one at equal quality, and then the one with most seeds.
    by_seeds = sorted(verdicts, key=lambda each: (each.to_match is not None, each.pairs))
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
    for heading, of in _TIMES.items():
        for is_tuned in (False, True):
            ratios = [of(each) for each in verdicts if each.is_tuned == is_tuned]
            topic = heading.capitalize() + ", tuned" * is_tuned
            findings.append((topic, _times([ratio for ratio in ratios if ratio], is_mixed)))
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
    beaten = sum(each.bound_is_beaten and not each.vacuous for each in bounded)
    costs = [v.bound for v in bounded if v.bound and not (v.vacuous or v.bound_is_estimate)]
    parts = [
        _tally(costs, "looser", "tighter"),
        f"set against an estimate in {estimated}" * bool(estimated),
        f"a constant predictor beats a bound in {beaten}" * bool(beaten),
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


def _times(ratios: Sequence[TimeRatio], is_mixed: bool) -> str:
    spans = []
    for machine in sorted({machine for ratio in ratios for machine in ratio.logs}):
        own = sorted(
            ((ratio, ratio.logs[machine]) for ratio in ratios if machine in ratio.logs),
            key=lambda pair: pair[1].mean,
        )
        span = _span(_marked_factor(*own[0]), _marked_factor(*own[-1]))
        outcomes = Counter(_outcome(log, "faster", "VB is slower") for _, log in own)
        caveats = [f"{n} in {outcomes[n]}" for n in ("VB is slower", _NOISE) if outcomes[n]]
        spans.append(f"Machine {machine}: " * is_mixed + "; ".join([span, *caveats]))
    absent = Counter(ratio.why_none for ratio in ratios if ratio.why_none)
    parts = [". ".join(spans), *(f"{why} in {count}" for why, count in absent.items())]
    return "; ".join(filter(None, parts))
