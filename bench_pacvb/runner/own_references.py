"""Find the cases and seeds of a suite that have no truth, and compute references for them."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from time import monotonic

from rich.console import Console

from .._support.progress import progress_display, stage, tracked
from ..core.errors import Unsupported
from ..data.dataset import AbsentData, Dataset
from ..references.truth import Truth, is_solvable, stored_truth
from .cell import Cell, with_details
from .long_runs import FEWEST_RUNS, LongRuns, lacks_truth, long_run_store
from .pools import finished_records
from .record import Record
from .resources import Resources
from .splitting import split_cell
from .suite import Suite
from .targets import Target, aims_at_its_case, long_run, target_of

EFFORT = 4.0
# To drop a spoiled reference's other runs the workers must start again, which takes seconds too.
_SECONDS_WORTH_A_RESTART = 3.0
_TUNED = "No reference for the tuned fits: each aims at a posterior of its own."
#: By key.
Due = dict[str, tuple[Cell, Dataset]]


@dataclasses.dataclass
class Need:
    """A case and seed with no exact answer and no bundled reference."""

    cell: Cell
    dataset: Dataset
    #: Its stored fits.
    fits: list[Record]

    @cached_property
    def target(self) -> Target:
        return target_of(self.cell, self.dataset)[1]

    @property
    def case(self) -> str:
        aim = self.cell.method.aim
        return with_details(self.cell.case.title, [aim] if aim else [])

    @property
    def title(self) -> str:
        return f"{self.case}, seed {self.cell.seed}"


class OwnReferences:
    """Those of one suite, given its stored cells. New runs go to the first of the directories."""

    def __init__(
        self, suite: Suite, directories: Sequence[Path], log: Console, records: Iterable[Record]
    ) -> None:
        self._suite, self._directory, self._log = suite, directories[0], log
        self._runs = LongRuns(
            directories, lambda path: log.print(f"Ignoring the damaged record {path}")
        )
        self._fits: dict[str, list[Record]] = {}
        for record in records:
            if record.status == "ok" and aims_at_its_case(record.cell):
                self._fits.setdefault(record.cell.instance, []).append(record)

    @cached_property
    def _needs(self) -> list[Need]:
        """By seed, so that a budget gives each case a reference before any gets its second."""
        instances = {
            cell.instance: Need(cell, dataset, self._fits.get(cell.instance, []))
            for cell, dataset in self._suite.cells()
            if aims_at_its_case(cell) and not isinstance(dataset, AbsentData)
            if not cell.case.planted  # its bracket is a better truth
        }
        needs, is_known = [], dict[str, bool]()
        by_seed = sorted(instances.values(), key=lambda need: need.cell.seed)
        with progress_display():
            for need in tracked(by_seed, "looking for known truths"):
                if need.fits:
                    if all(map(lacks_truth, need.fits)):
                        needs.append(need)
                    continue
                # An unlucky seed may not split, and then has no posterior.
                with suppress(ValueError, Unsupported):
                    # Bundled references are for a case's first seeds, so later ones need no split.
                    if is_known.get(need.case, True):
                        problem = split_cell(need.cell, need.dataset).train
                        is_known[need.case] = is_solvable(problem) or bool(stored_truth(problem))
                    if not is_known[need.case]:
                        needs.append(need)
        return needs

    def _reference(self, need: Need) -> Truth | str:
        if not self._runs.has_any(need.cell.instance):
            return ""
        return self._runs.reference(need.cell.instance, need.target)

    def score_every_fit(self) -> bool:
        fits = (fit for fits in self._fits.values() for fit in fits)
        return not any(lacks_truth(self._runs.scored(fit)) for fit in fits)

    def found(self) -> Iterator[str]:
        """A line for each reference that long runs give."""
        for need in self._needs:
            if isinstance(truth := self._reference(need), Truth):
                value = f"{truth.log_z:.4f} ± {truth.log_z_error:.2g}"
                yield f"{need.title}: log Z = {value}"

    def missing(self) -> list[str]:
        """A line for each case that has seeds with no reference, with the first reason."""
        cases: dict[str, dict[int, str]] = {}
        for need in self._needs:
            if isinstance(reason := self._reference(need), str):
                cases.setdefault(need.case, {})[need.cell.seed] = reason
        return [
            f"No reference for {case}, {_seeds(list(reasons))}: "
            f"{next(filter(None, reasons.values()), 'not computed yet').rstrip('.')}."
            for case, reasons in cases.items()
        ]

    def out_of_reach(self) -> list[str]:
        """A line if the suite has fits that no long run could score."""
        lists = (table.backends or self._suite.backends or [] for table in self._suite.cases)
        return [_TUNED] if any(method.tune for methods in lists for method in methods) else []

    def complete(self, resources: Resources, runs: int, effort: float) -> None:
        """Make every long run that is not stored, and try again those that did not finish."""
        self._compute(self._buildable(self._needs), resources, runs, effort, math.inf)

    def complete_within(self, seconds: float, resources: Resources, *, retry: bool) -> None:
        """Only what stored fits can be scored against, and with the fewest runs that will do."""

        def is_open(need: Need) -> bool:
            answer = self._reference(need)
            return isinstance(answer, str) and (retry or not answer)

        needs = []
        for need in filter(is_open, self._buildable([each for each in self._needs if each.fits])):
            if any(need.target.is_met_by(Target.of_fit(fit)) for fit in need.fits):
                needs.append(need)
            else:
                self._log.print(f"{need.title} has changed since its fits ran. Try --refresh.")
        if needs:
            self._log.print(
                f"References that the figures of error lack: {len(needs)}. Computing for up to "
                f"{seconds:g} s, which --reference-budget sets."
            )
            self._compute(needs, resources, FEWEST_RUNS, EFFORT, seconds)

    def _buildable(self, needs: Sequence[Need]) -> list[Need]:
        built = []
        with progress_display():
            for need in tracked(needs, "building problems"):
                try:
                    _ = need.target
                    built.append(need)
                except Exception as error:  # a user's code may raise anything
                    self._log.print(f"{need.title} cannot be built: {error}")
        return built

    def _due(self, need: Need, runs: int, effort: float) -> list[Cell]:
        stored = self._runs.by_effort(need.cell.instance, need.target).get(effort, {})
        if any(run.alarms for run in stored.values()):
            return []
        finished = {number for number, run in stored.items() if run.status == "ok"}
        numbers = (number for number in range(runs) if number not in finished)
        return [long_run(need.cell, need.target, number, effort) for number in numbers]

    def _compute(
        self, needs: list[Need], resources: Resources, runs: int, effort: float, seconds: float
    ) -> None:
        due = {
            cell.key: (cell, need.dataset)
            for need in needs
            for cell in self._due(need, runs, effort)
        }
        if not due:
            return
        resources = resources.for_suite(self._suite, longest=seconds)
        store, deadline = long_run_store(self._directory), monotonic() + seconds
        total = len(due)
        with store.with_spare_room(), progress_display(), stage("long runs of smc") as step:
            step.done, step.total = 0, total
            while due and monotonic() < deadline:
                with closing(finished_records(list(due.values()), resources)) as finished:
                    for run in finished:
                        store.add(run)
                        self._runs.add(run)
                        due = _left_after(run, due)
                        title = f"long run on {run.cell.case.title}, seed {run.cell.seed}"
                        step.done = total - len(due)
                        if not self._log.is_terminal:
                            self._log.print(f"[{step.done}/{total}] {title}: {run.status}")
                        if _spoils_a_costly_reference(run) or monotonic() >= deadline:
                            break
        if due:
            self._log.print("The budget for references is spent. The same command goes on.")


def _left_after(run: Record, due: Due) -> Due:
    spoiled = run.cell.instance if _spoils_a_costly_reference(run) else None
    return {
        key: (cell, dataset)
        for key, (cell, dataset) in due.items()
        if key != run.cell.key and (spoiled is None or cell.instance != spoiled)
    }


def _spoils_a_costly_reference(run: Record) -> bool:
    is_slow = run.metrics.get("wall_time", 0) > _SECONDS_WORTH_A_RESTART
    return run.status == "timeout" or (is_slow and bool(run.alarms))


def _seeds(seeds: list[int]) -> str:
    if len(seeds) > 8:
        return f"{len(seeds)} seeds from {seeds[0]} to {seeds[-1]}"
    return f"{'seed' if len(seeds) == 1 else 'seeds'} {', '.join(map(str, seeds))}"
