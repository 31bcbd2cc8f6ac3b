"""The methods that aim at one posterior of one case, and how each does by each criterion."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..intervals import plain
from ..machines import by_machine, once
from ..over_seeds import has_alarm, is_beaten, marked, summarised, those_that_apply, with_alarm
from ..pairs import usual
from ..time_ratios import TOLERANCE, with_precise_truth
from ..verdicts import TO_CONVERGE, TO_MATCH, overlaps
from .ranks import Entry, ranks

ERROR, GAP, CERTIFICATE, RISK = "error in log Z", "VB gap", "certificate", "test risk"
REGRET = "regret"
CRITERIA = (ERROR, GAP, CERTIFICATE, RISK, REGRET, TO_MATCH, TO_CONVERGE)
_STYLES = {
    "log_z_error": ".3f",
    "vb_gap": "z.2f",
    "bound_kl": ".4f",
    "test_risk": ".4f",
    "regret": "z.3f",
}
# In its standard errors: a lead must hold wherever in this range the reference really lies.
_REFERENCE_SHIFTS = np.array([[-2.0], [0.0], [2.0]])


class Column(NamedTuple):
    criterion: str
    #: The words that name it, for a time where there are several.
    machine: str
    #: By variant, of those that the criterion applies to.
    entries: dict[str, Entry]
    places: dict[str, int]


class Contest:
    """A method is a backend with its settings. Its scores are those at the effort nearest to 1.

    `cells` has every effort, and the budget seeds. `to_match` has the cells of the method whose
    certificate the others are timed to reach. `among` has the cells of every machine in the report.
    """

    def __init__(
        self, cells: pd.DataFrame, to_match: pd.DataFrame | None, among: pd.DataFrame
    ) -> None:
        self._cells = cells
        reported = cells[~cells["is_budget_seed"]]
        #: By variant, with those that were skipped.
        self.entrants = {
            variant: own
            for variant, efforts in reported.groupby("variant", sort=False)
            if (own := usual(efforts)) is not None
        }
        #: The entrants that were not skipped.
        self.starters = {name: own for name, own in self.entrants.items() if not _is_skipped(own)}
        asked = [set(own["instance"]) for own in self.starters.values()]
        common = set.intersection(*asked) if asked else set()
        #: Those that all were asked to run on; or, where that leaves no interval, all of them.
        self.splits = sorted(common if len(common) > 1 else set().union(*asked))
        self._shared = once(reported[reported["instance"].isin(self.splits)])
        self.to_match = "" if to_match is None else to_match["method"].iloc[0]
        found = [*self._scores(), *self._times(to_match, among)] if self.splits else []
        self.columns = [
            column
            for column in found
            if any(np.isfinite(entry.summary) for entry in column.entries.values())
        ]

    @property
    def has_one_test_set(self) -> bool:
        """Several seeds then tell nothing of how a risk or a certificate varies with the data."""
        return max(overlaps(self._shared.drop_duplicates("instance"))) >= 1

    def _scores(self) -> Iterator[Column]:
        # Given the data, splits are independent. Only a claim about risks goes beyond the data.
        if splits := _untuned_splits(self._shared.dropna(subset="true_log_z")):
            yield self._column(ERROR, "log_z_error", splits, overlap=0)
        elif not self._shared["is_tuned"].any():
            yield self._column(GAP, "vb_gap", self.splits, overlap=0)
        of_test, of_training = overlaps(self._shared.drop_duplicates("instance"))
        yield self._column(CERTIFICATE, "bound_kl", self.splits, of_training)
        yield self._column(RISK, "test_risk", self.splits, of_test)
        yield self._column(REGRET, "regret", self.splits, overlap=0)

    def _column(self, criterion: str, score: str, splits: list[str], overlap: float) -> Column:
        entries = {
            variant: _score_entry(cells, score, splits)
            for variant, cells in self.entrants.items()
            if criterion != GAP or cells["family"].iloc[0] == "VB" or cells[score].count()
        }
        return Column(criterion, "", entries, ranks(entries, overlap))

    def _times(self, to_match: pd.DataFrame | None, among: pd.DataFrame) -> Iterator[Column]:
        cells = self._cells
        if to_match is not None:
            own = cells[(cells["method"] == self.to_match) & (cells["bound_status"] == "certified")]
            targets = own[own["bound_kl"] < 1].groupby("instance")["bound_kl"].max()
            # The budget seeds add fits that must reach the quality, but they are never timed.
            if set(self.splits) <= set(targets.index):
                fits = cells[cells["instance"].isin(targets.index)]
                is_good = fits["bound_kl"] <= fits["instance"].map(targets)
                fits = fits.assign(is_good=is_good, is_judged=fits["bound_kl"].notna())
                yield from self._time_columns(TO_MATCH, fits, self.splits, among)
        if splits := _untuned_splits(with_precise_truth(self._shared)):
            fits = with_precise_truth(cells)
            errors = fits["log_z_error"].abs()
            fits = fits.assign(is_good=errors <= TOLERANCE, is_judged=errors.notna())
            yield from self._time_columns(TO_CONVERGE, fits, splits, among)

    def _time_columns(
        self, criterion: str, fits: pd.DataFrame, splits: list[str], among: pd.DataFrame
    ) -> Iterator[Column]:
        fits = fits[fits["is_budget_seed"] | fits["instance"].isin(splits)]
        for machine, own in by_machine(fits, among):
            ladders = dict(list(own.groupby("variant", sort=False)))
            ran = [set(each["instance"]) for each in ladders.values() if not _is_skipped(each)]
            if not (timed := sorted(set(splits).intersection(*ran))) or not own["wall_time"].any():
                continue
            entries = {
                variant: _time_entry(ladders[variant], criterion, timed, has_alarm(cells))
                for variant, cells in self.entrants.items()
                if variant in ladders
            }
            yield Column(criterion, machine, entries, ranks(entries, overlap=0))


def _untuned_splits(cells: pd.DataFrame) -> list[str]:
    """Tuned methods choose different posteriors, some of which are easier than others."""
    return sorted(set(cells.loc[~cells["is_tuned"], "instance"]))


def _is_skipped(cells: pd.DataFrame) -> bool:
    return bool((cells["status"] == "skipped").all())


def _absent(cells: pd.DataFrame) -> Entry:
    text = "–" if (cells["status"] == "ok").any() else cells["status"].iloc[0]
    return Entry(text, has_alarm=has_alarm(cells))


def _score_entry(cells: pd.DataFrame, score: str, splits: list[str]) -> Entry:
    """Any fit that did not finish counts against it, also on a split that is not compared."""
    distinct = once(cells)
    fits = distinct[distinct["instance"].isin(splits)]
    if not fits[score].count():
        return _absent(cells)
    is_whole = (
        (distinct["status"] == "ok").all()
        and fits[score].notna().all()
        and fits["instance"].nunique() == len(splits)
    )
    text = marked(fits, score, _STYLES[score], seeds=0) + those_that_apply({"*": not is_whole})
    entry = Entry(with_alarm(text, cells), summarised(fits, score), has_alarm=has_alarm(cells))
    is_no_certificate = score == "bound_kl" and (
        entry.summary >= 1 or (fits["bound_status"] != "certified").any()
    )
    if entry.has_alarm or is_no_certificate or not is_whole:
        return entry
    if score != "log_z_error":
        return entry._replace(by_split=_by_split(fits, fits[score].to_numpy()))
    shifts = _REFERENCE_SHIFTS * fits["true_log_z_se"].fillna(0).to_numpy()
    return entry._replace(by_split=np.sqrt(_by_split(fits, (fits[score].to_numpy() - shifts) ** 2)))


def _by_split(fits: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    """The repeats of a fit on one split make one observation. `values` has a column a fit."""
    by_fit = pd.DataFrame(np.atleast_2d(values).T)
    return by_fit.groupby(fits["instance"].to_numpy()).mean().to_numpy().T


def _time_entry(ladder: pd.DataFrame, criterion: str, splits: list[str], is_barred: bool) -> Entry:
    """At the least effort at which every fit has the quality, and if possible none an alarm."""
    if not ladder["is_judged"].any():
        return _absent(ladder)
    enough = [
        rung
        for _, rung in ladder.groupby("effort")
        if rung["is_good"].all() and set(splits) <= set(rung["instance"])
    ]
    if not enough:
        return Entry("not reached")
    rung = min(enough, key=has_alarm)
    fits, effort = rung[rung["instance"].isin(splits)], rung["effort"].iloc[0]
    # A chain's bound and log Z come from further work, after its fit.
    seconds = (fits["wall_time"] + fits["kl_time"].fillna(0)).to_numpy()
    if not (seconds > 0).all():
        return Entry("–")
    logs = _by_split(fits, np.log(seconds))
    by_bound, is_alarmed = criterion == TO_MATCH, is_barred or has_alarm(rung)
    is_estimate = by_bound and (fits["bound_status"] != "certified").any()
    before = those_that_apply({"≤": effort == ladder["effort"].min(), "~": is_estimate})
    after = those_that_apply({"†": by_bound and is_beaten(fits), " !": is_alarmed})
    text = f"{before}{plain(np.exp(logs.mean()), digits=2)} s{after}"
    if ladder["effort"].nunique() > 1:
        text += f", effort {effort:g}"
    return Entry(text, logs.mean(), None if is_alarmed or is_estimate else logs, is_alarmed)
