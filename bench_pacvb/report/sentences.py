"""One verdict in words, with its numbers after them. No sentence says more than its interval."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..runner.cell import with_details
from .intervals import LEVEL, Interval
from .over_seeds import mean_bound_text, those_that_apply
from .time_ratios import TOLERANCE, TimeRatio
from .verdicts import AT_ONE_BUDGET, TO_CONVERGE, TO_MATCH, Verdict
from .wording import decimals_for, factor_text, limits_text

#: The terms that the sentences use.
GLOSSARY = (
    "A certificate is an upper bound on the true risk of a predictor drawn from the posterior. "
    "The VB gap is the KL divergence from the fit of variational Bayes (VB) to the Gibbs "
    f"posterior. A sampler has converged when its log Z is within {TOLERANCE} nat of the truth. "
    f"Numbers are means over seeds, with {LEVEL:.0%} intervals. Times leave out compilation."
)
_GAP_WORDS = {
    "": "{}",
    "~": "about {}",
    "≥": "at least about {}, since the sampler gives only a lower estimate of log Z",
}


class Statement(NamedTuple):
    title: str
    sentences: str
    #: The numbers behind the sentences, by topic.
    figures: dict[str, str]


def statement(verdict: Verdict, *, names_machines: bool) -> Statement:
    words = _Words(verdict, names_machines)
    title = f"{verdict.case}: {verdict.first} against {verdict.second}"
    if not verdict.pairs:
        why = with_details("no seed has a finished pair", verdict.mishaps)
        return Statement(title, f"There is no verdict, as {why}.", {})
    sentences = [*words.on_certificate_and_time(), words.on_risk(), *words.caveats()]
    return Statement(
        title, " ".join(map(words.as_sentence, filter(None, sentences))), words.figures()
    )


class _Words:
    """Each `on_` method gives sentences without their capital and their full stop."""

    def __init__(self, verdict: Verdict, names_machines: bool) -> None:
        self._verdict, self._names_machines = verdict, names_machines
        self._has_roles = verdict.is_vb_against_sampler and not verdict.has_users_backend
        self._names: tuple[str, str] = (
            ("VB", "sampling") if self._has_roles else (verdict.first, verdict.second)
        )
        self._first, self._second = self._names
        self._bound = "bound" if verdict.bound_is_estimate else "certificate"
        self._seeds = "runs" if verdict.risk_name == "regret" else "splits"

    def as_sentence(self, text: str) -> str:
        """A backend's name keeps its spelling."""
        is_name = not self._has_roles and text.startswith(
            tuple(name + after for name in self._names for after in " '")
        )
        return f"{text if is_name else text[0].upper() + text[1:]}."

    def _named(self, methods: tuple[str, ...]) -> str:
        names = dict(zip((self._verdict.first, self._verdict.second), self._names, strict=True))
        return " and ".join(names[method] for method in methods)

    def on_certificate_and_time(self) -> list[str]:
        verdict = self._verdict
        if TO_MATCH not in verdict.times:
            return self._on_one_budget(verdict.times[AT_ONE_BUDGET])
        ratio, cost = verdict.times[TO_MATCH], verdict.bound
        if not ratio.logs or verdict.vacuous:
            missed = f"no effort was found at which {self._second} reliably matches {self._first}"
            return [self._on_certificate(), missed if ratio.is_missed else ""]
        matches = self._matches(ratio)
        if ratio.reached < ratio.seeds:
            return [
                f"{matches}, but only on {ratio.reached} of {ratio.seeds} splits",
                self._on_certificate(),
            ]
        if cost is not None and cost.sign == 1 and ratio.effort < verdict.effort:
            return [f"{matches}, and with more time tightens it by {_size(cost)}"]
        return [matches, self._on_certificate()]

    def _on_certificate(self) -> str:
        verdict, cost = self._verdict, self._verdict.bound
        if cost is None:
            if verdict.risk_name == "regret":
                return ""
            if len(verdict.unbounded) == 1:
                return f"{self._named(verdict.unbounded)} gives no certificate to compare"
            return "there are no certificates to compare"
        if verdict.vacuous:
            return (
                f"the bound is vacuous (1 or more) for {self._named(verdict.vacuous)}, on one "
                "split at least, so the certificates are not compared"
            )
        both = f"{self._bound} or in the {verdict.risk_name}"
        return self._on_difference(cost, both if self._are_both_unclear else self._bound, "tighter")

    def on_risk(self) -> str:
        cost = self._verdict.risk
        if cost is None or self._are_both_unclear:
            return ""
        return self._on_difference(cost, self._verdict.risk_name, "lower")

    @property
    def _are_both_unclear(self) -> bool:
        """One sentence then speaks for the certificate and for the risk."""
        costs = self._verdict.bound, self._verdict.risk
        return not self._verdict.vacuous and all(cost and _is_unclear(cost) for cost in costs)

    def _on_difference(self, cost: Interval, score: str, better: str) -> str:
        if _is_unclear(cost):
            return f"these {self._seeds} show no clear difference in the {score}"
        winner = self._second if cost.mean > 0 else self._first
        if cost.sign is None:
            return (
                f"{winner}'s {score} was {better} here by {_size(cost)}, but with no interval "
                "that may be chance"
            )
        return f"{winner}'s {score} is {better} by {_size(cost)}"

    def _on_one_budget(self, ratio: TimeRatio) -> list[str]:
        """No seed chose this effort. So if it was enough on all, it limits the time to match."""
        verdict, cost = self._verdict, self._verdict.bound
        is_enough = verdict.is_matched and not verdict.estimated
        if not (ratio.logs and is_enough and cost is not None and cost.sign == 1):
            return [self._on_certificate()]
        matches = self._matches(replace(ratio, is_upper_limit=True))
        return [f"{matches} (only one effort ran), and tightens it by {_size(cost)}"]

    def _matches(self, ratio: TimeRatio) -> str:
        return f"{self._second} matches {self._first}'s {self._bound} in {self._time(ratio)}"

    def _time(self, ratio: TimeRatio) -> str:
        phrases = []
        for machine, log in ratio.logs.items():
            phrase = f"about {factor_text(log.mean)} times the time"
            if log.sign == 0:
                phrase = f"a time not clearly different from {self._first}'s"
            elif log.sign is None:
                phrase += " (timed once)"
            elif ratio.is_upper_limit:
                phrase += " or less"
            phrases.append(f"{phrase} on machine {machine}" if self._names_machines else phrase)
        return " and in ".join(phrases)

    def caveats(self) -> list[str]:
        verdict, found = self._verdict, []
        if verdict.estimated and not verdict.vacuous:
            found.append(
                f"the bound is only an estimate for {self._named(verdict.estimated)}, so it "
                "certifies nothing"
            )
        if verdict.beaten:
            found.append(
                "a constant predictor does better than the bound promises for "
                + self._named(verdict.beaten)
            )
        found += [
            f"{self._named((method,))} raised an alarm: {alarm.rstrip('.')}"
            for method, alarm in verdict.alarms.items()
        ]
        if not verdict.alarms and any(ratio.has_alarm for ratio in verdict.times.values()):
            found.append("a timed run raised an alarm")
        if verdict.pairs < verdict.seeds:
            basis = f"this rests on {verdict.pairs} of {verdict.seeds} {self._seeds}"
            found.append(with_details(basis, verdict.mishaps))
        return found

    def figures(self) -> dict[str, str]:
        verdict, found = self._verdict, {}
        if verdict.bound is not None:
            levels = list(map(mean_bound_text, verdict.bound_levels))
            text = self._compared(levels, None if verdict.vacuous else verdict.bound)
            if not math.isnan(verdict.constant_risk):
                text += f"; constant predictor {verdict.constant_risk:.3f}"
            found[self._bound.capitalize()] = text
        if verdict.risk is not None:
            levels = [f"{level:z.{decimals_for(verdict.risk)}f}" for level in verdict.risk_levels]
            found[verdict.risk_name.capitalize()] = self._compared(levels, verdict.risk)
        for name, ratio in verdict.times.items():
            if ratio.logs or (ratio.why_none and name != TO_CONVERGE):
                found[name.capitalize()] = self._ratio_figures(name, ratio)
        if not math.isnan(verdict.gap):
            owner = "" if self._has_roles else f" for {verdict.gap_of}"
            size = f"{verdict.gap:z.{1 if verdict.gap < 100 else 0}f} nats{owner}"
            found["VB gap"] = _GAP_WORDS[verdict.gap_mark].format(size)
        return found

    def _compared(self, levels: list[str], cost: Interval | None) -> str:
        text = ", ".join(f"{name} {level}" for name, level in zip(self._names, levels, strict=True))
        if cost is None:
            return text
        decimals = decimals_for(cost)
        margin = ", no interval" if cost.margin is None else f" ± {cost.margin:.{decimals}f}"
        return f"{text}, difference {cost.mean:+z.{decimals}f}{margin}"

    def _ratio_figures(self, name: str, ratio: TimeRatio) -> str:
        if not ratio.logs:
            return f"none ({ratio.why_none})"
        factors = "; ".join(
            f"{factor_text(log.mean)} times {self._first}'s{limits_text(log)}"
            + (f" on machine {machine}" if self._names_machines else "")
            for machine, log in ratio.logs.items()
        )
        text = f"{factors}, at effort {ratio.effort:g}"
        remarks = {
            f", enough on {ratio.reached} of {ratio.seeds} splits": ratio.reached < ratio.seeds,
            ", the least tried": ratio.is_upper_limit,
            ", with tuning": self._verdict.is_tuned,
            ", not at equal quality": name == AT_ONE_BUDGET,
        }
        return text + those_that_apply(remarks)


def _is_unclear(cost: Interval) -> bool:
    return cost.sign == 0 or cost.mean == 0


def _size(cost: Interval) -> str:
    return np.format_float_positional(abs(cost.mean), precision=2, fractional=False, trim="-")
