"""The scores of the project's reference run, which the package carries without their timings."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from ..runner.cell import Cell, digest
from ..runner.record import Record
from ..runner.store import Store

#: Its archives are named as the reference run's own. reports/rebuild.py writes both.
SCORES = Store(Path(__file__).parent, "scores")
_NOTE = "from the reference run, so without timings"


def is_reference_archive(file: Path) -> bool:
    """True also for a user's copy of the run's full records."""
    return file.name in _archive_names()


@cache
def _archive_names() -> set[str]:
    return {file.name for file in SCORES.directory.iterdir()}


def cells_beside(own: Sequence[Record], published: Iterable[Record]) -> list[Record]:
    """Those of other methods on the very same cases, data and seeds."""
    splits, keys = {_split(each.cell) for each in own}, {each.cell.key for each in own}
    return [
        record.model_copy(update={"notes": [*record.notes, _NOTE]})
        for record in published
        if _split(record.cell) in splits and record.cell.key not in keys
    ]


def _split(cell: Cell) -> str:
    return digest(cell.case.chosen(), cell.data_hash, cell.seed)
