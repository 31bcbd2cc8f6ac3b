"""Bring a directory of records up to date with a suite."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from rich.console import Console

from .._support.memory import GB
from .._support.progress import progress_display, stage, tracked
from ..bounds.registry import BOUNDS
from ..core.metrics import METRICS
from ..data.dataset import DATASETS, Dataset
from .cell import Cell
from .fingerprint import is_stale
from .pools import finished_records
from .record import Record
from .registered import scores_lacked_by, with_lacking_scores
from .resources import Resources
from .splitting import check_splits
from .store import Store
from .suite import Suite

_FINAL = ("ok", "skipped")
# A log file shows no bar, so it gets up to about this many lines.
_LOG_LINES = 100


class Plan(NamedTuple):
    cells: list[Cell]
    stored: dict[str, Record]
    due: list[tuple[Cell, Dataset]]
    #: The keys of the due cells that only lack a user's bound or metric.
    lacking: set[str]

    @property
    def summary(self) -> str:
        total, due = len(self.cells), len(self.due)
        why = f", {len(self.lacking)} of them for a new bound or metric" if self.lacking else ""
        return f"{total} cells: {total - due} stored, {due} to run{why}."


def planned(
    suite: Suite, directory: Path, console: Console, resources: Resources, *, refresh: bool = False
) -> Plan:
    """Due are the cells that are missing, lack a user's score, or would now have enough memory.

    `refresh` adds those that failed or were refused for memory, and those whose code has changed.
    """
    cells = suite.cells(on_broken=lambda error: console.print(f"Warning: {error} Its cells wait."))
    for registry in (BOUNDS, METRICS):
        registry.working(on_broken=lambda error: console.print(f"Warning: {error}"))
    files = {cell.case.data: data.credit for cell, data in cells}
    for name in files.keys() - set(DATASETS.names()):
        console.print(f"{name}: {files[name]}")
    records = Store(directory).latest(
        lambda path: console.print(f"Ignoring the damaged record {path}")
    )
    allowed = resources.bytes_for_a_cell(suite.memory_limit) / GB

    def is_due(record: Record | None) -> bool:
        if record is None:
            return True
        if record.status == "skipped" and "needed_memory" in record.metrics:
            return refresh or record.metrics["needed_memory"] <= allowed
        return refresh and (record.status not in _FINAL or is_stale(record.fingerprint))

    anew = {cell.key for cell, _ in cells if is_due(records.get(cell.key))}
    lacking = {
        key for cell, _ in cells if (key := cell.key) not in anew and scores_lacked_by(records[key])
    }
    due = [(cell, dataset) for cell, dataset in cells if cell.key in anew or cell.key in lacking]
    check_splits(due)
    return Plan([cell for cell, _ in cells], records, due, lacking)


def run_suite(
    suite: Suite,
    directory: Path,
    console: Console,
    resources: Resources,
    *,
    refresh: bool = False,
    logs_cells: bool = True,
) -> list[Record]:
    """The suite's records, after running the cells that are due.

    Without `logs_cells`, only a cell that went wrong gets a line of its own.
    """
    with stage("reading the data and the records"):
        plan = planned(suite, directory, console, resources, refresh=refresh)
    store = Store(directory)
    console.print(plan.summary)
    if plan.due:
        finished, total = finished_records(plan.due, resources.for_suite(suite)), len(plan.due)
        with store.with_spare_room(), progress_display(), closing(finished):
            for number, record in zip(tracked(range(1, total + 1), "cells"), finished, strict=True):
                key, kept = record.cell.key, record
                if key in plan.lacking:
                    kept = with_lacking_scores(plan.stored[key], record)
                store.add(kept)
                plan.stored[key] = kept
                is_logged = logs_cells and number % max(1, total // _LOG_LINES) == 0
                if record.status not in _FINAL or (is_logged and not console.is_terminal):
                    console.print(f"[{number}/{total}] {record.cell.title}: {record.status}")
    return [plan.stored[cell.key] for cell in plan.cells]
