"""The verdicts that a report opens with: one by one or, if many, counted by problem."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence

from .intervals import Interval
from .sentences import GLOSSARY, Statement, statement
from .time_ratios import TimeRatio
from .verdicts import TIMES, TO_MATCH, Verdict, spans_machines
from .wording import gap_text, marked_factor, span

_MOST_CARDS = 12
_NOISE = "there was no clear difference"
_MARKS = (
    " A time is the second method's over the first's: to match the first's certificate, or to "
    "converge to the true log Z. A time at one budget does not compare at equal quality, and a "
    "tuned one counts the search for λ. ~ marks an estimate, ≥ a lower estimate, ≤ an upper limit, "
    "* a quality that only some seeds reached, † a bound that a constant predictor beats, and ! an "
    "alarm."
)


def glossary(verdicts: Sequence[Verdict]) -> str:
    """What a reader of their cards must know. Only counted cards have marks."""
    return GLOSSARY if len(verdicts) <= _MOST_CARDS else GLOSSARY + _MARKS


def cards(verdicts: Sequence[Verdict], problems: Iterable[str]) -> list[Statement]:
    """A problem that has no verdict gets a card that says so."""
    if len(verdicts) <= _MOST_CARDS:
        is_mixed = spans_machines(verdicts)
        found = [statement(each, names_machines=is_mixed) for each in verdicts]
        judged = {each.case.problem for each in verdicts}
    else:
        found = counted_cards(verdicts)
        judged = {each.case.problem for each in verdicts if each.pairs}
    none = "There is no verdict, since on no case did a pair of methods both finish."
    return found + [Statement(problem, none, {}) for problem in problems if problem not in judged]


def counted_cards(verdicts: Sequence[Verdict]) -> list[Statement]:
    """One for each problem and pair of methods. A comparison in two suites counts once."""
    # The last is kept: one at equal quality, and then the one with most seeds.
    ranked = sorted(verdicts, key=lambda each: (TO_MATCH in each.times, each.pairs))
    groups: dict[tuple[str, ...], dict[object, Verdict]] = {}
    for each in ranked:
        if each.pairs:
            case = each.case._replace(display_name=""), each.aim
            groups.setdefault((each.case.problem, *each.variants), {})[case] = each
    problems = [each.case.problem for each in verdicts]
    ordered = sorted(groups, key=lambda key: (problems.index(key[0]), -len(groups[key])))
    return [_card(list(groups[key].values()), spans_machines(verdicts)) for key in ordered]


def _card(own: list[Verdict], is_mixed: bool) -> Statement:
    if len(own) == 1:
        return statement(own[0], names_machines=is_mixed)
    (first, second), total = own[0].variants, len(own)
    sentences = _on_certificates([each for each in own if each.bound], first, second)
    for name in dict.fromkeys(each.risk_name for each in own):
        risks = [each.risk for each in own if each.risk and each.risk_name == name]
        clauses = _tally(risks, f"{second}'s was lower", f"{first}'s was lower", len(risks))
        sentences += _sentence(f"As for the {name}, ", clauses)
    sentences += _counted({"An alarm was raised": sum(each.has_alarm for each in own)}, total)

    gaps = sorted((each for each in own if not math.isnan(each.gap)), key=lambda each: each.gap)
    figures = {"Cases": str(total), "VB gap": _gaps(gaps) if gaps else ""}
    for name, is_tuned in itertools.product(TIMES, (False, True)):
        alike = [each for each in own if each.is_tuned == is_tuned]
        ratios = [each.times[name] for each in alike if name in each.times]
        topic = f"{name}, tuned" if is_tuned else name
        figures[topic.capitalize()] = _times(ratios, first, is_mixed)
    return Statement(
        f"{own[0].case.problem}: {first} against {second}",
        " ".join(f"{sentence}." for sentence in sentences),
        {topic: text for topic, text in figures.items() if text},
    )


def _sentence(opening: str, clauses: list[str]) -> list[str]:
    return [opening + "; ".join(clauses)] if clauses else []


def _counted(counts: dict[str, int], total: int) -> list[str]:
    """Such as "vb-full was slower in 2 of 4 cases", for each clause that has a case."""
    if total == 1:
        return [f"{clause} in the one case" for clause, count in counts.items() if count]
    return [f"{clause} in {count} of {total} cases" for clause, count in counts.items() if count]


def _on_certificates(verdicts: list[Verdict], first: str, second: str) -> list[str]:
    useful = [each for each in verdicts if not each.vacuous]
    costs = [each.bound for each in useful if each.bound and not each.bound_is_estimate]
    clauses = _tally(costs, f"{second}'s was tighter", f"{first}'s was tighter", len(verdicts))
    caveats = {
        "A bound was only an estimate": sum(each.bound_is_estimate for each in useful),
        "A constant predictor beat a bound": sum(bool(each.beaten) for each in useful),
        "A bound was vacuous": len(verdicts) - len(useful),
    }
    return _sentence("Of the two certificates, ", clauses) + _counted(caveats, len(verdicts))


def _tally(costs: Sequence[Interval], above: str, below: str, total: int) -> list[str]:
    clauses = []
    for clause, sign in ((above, 1), (below, -1)):
        if sizes := [abs(cost.mean) for cost in costs if cost.sign == sign]:
            by = "by up to" if len(sizes) > 1 else "by"
            clauses.append(f"{_counted({clause: len(sizes)}, total)[0]}, {by} {max(sizes):.2g}")
    signs = Counter(cost.sign for cost in costs)
    unknown = "there was no interval to judge by"
    return clauses + _counted({_NOISE: signs[0], unknown: signs[None]}, total)


def _gaps(ordered: list[Verdict]) -> str:
    owners = " or ".join(dict.fromkeys(each.gap_of for each in ordered))
    return f"{span(gap_text(ordered[0]), gap_text(ordered[-1]))} nats for {owners}"


def _times(ratios: Sequence[TimeRatio], first: str, is_mixed: bool) -> str:
    spans = []
    for machine in sorted({machine for ratio in ratios for machine in ratio.logs}):
        own = [ratio for ratio in ratios if machine in ratio.logs]
        own.sort(key=lambda ratio: ratio.logs[machine].mean)
        ends = span(marked_factor(own[0], machine), marked_factor(own[-1], machine))
        signs = Counter(ratio.logs[machine].sign for ratio in own)
        caveats = _counted({f"{first} was slower": signs[-1], _NOISE: signs[0]}, len(ratios))
        spans.append("; ".join([f"Machine {machine}: {ends}" if is_mixed else ends, *caveats]))
    absent = Counter(f"there was no ratio ({each.why_none})" for each in ratios if each.why_none)
    return "; ".join(filter(None, [". ".join(spans), *_counted(absent, len(ratios))]))
