"""Bring a directory of records up to date with a suite."""

from pathlib import Path

from rich.console import Console

from ..progress import progress_display
from ..registry import BACKENDS
from .execute import prepare_process, run_cell
from .fingerprint import fingerprint, is_stale
from .record import Record
from .store import Store
from .suite import Suite

_FINAL = ("ok", "skipped")


def stored_records(directory: Path, console: Console) -> dict[str, Record]:
    store = Store(directory)
    records = store.latest()
    for path in store.damaged:
        console.print(f"Ignoring the damaged record {path}")
    return records


def run_suite(
    suite: Suite, directory: Path, console: Console, *, refresh: bool = False
) -> list[Record]:
    """The suite's records, after running the missing cells.

    `refresh` also runs the cells that failed, and those whose code has changed.
    """
    cells = suite.cells()
    store = Store(directory)
    store.directory.mkdir(parents=True, exist_ok=True)  # fail now, not after the first fit
    records = stored_records(directory, console)

    def is_due(record: Record | None) -> bool:
        if record is None:
            return True
        return refresh and (record.status not in _FINAL or is_stale(record.fingerprint))

    due = [(cell, dataset) for cell, dataset in cells if is_due(records.get(cell.key))]
    console.print(f"{len(cells)} cells: {len(cells) - len(due)} stored, {len(due)} to run.")
    if due:
        prepare_process()
        for cell, _ in due:  # pin the hashes to the code that was just loaded
            fingerprint(cell.case, BACKENDS.names())
        with progress_display() as display:
            task = display.add_task("", total=len(due))
            for number, (cell, dataset) in enumerate(due, start=1):
                display.update(task, description=cell.title)
                records[cell.key] = record = run_cell(cell, dataset)
                store.add(record)
                display.advance(task)
                # A log file shows no bar, so it gets up to about a hundred lines.
                if not display.console.is_terminal and number % max(1, len(due) // 100) == 0:
                    console.print(f"[{number}/{len(due)}] {cell.title}: {record.status}")
    return [records[cell.key] for cell, _ in cells]
