"""Directories of records as the parts of a report: one for each suite."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from .._support import checks
from ..runner.contents import SuiteRun, remembered_runs
from ..runner.long_runs import LongRuns
from ..runner.record import Record
from ..runner.store import Store
from ..runner.suite import Suite, suite_names
from .grid import Grid
from .headline import opening_grids
from .leaderboard.tables import Leaderboard
from .machines import REFERENCE_RUN, machine_names
from .naming import displayed
from .reference_run import SCORES, cells_beside, is_reference_archive
from .results import first_fits, reported, results_table
from .summary import CaseSummary, mishap_grid, summaries
from .verdicts import Verdict, verdicts

#: The name under which cells go that no suite claims.
OTHERS = "other"


@dataclass(frozen=True)
class Section:
    name: str
    run: SuiteRun | None
    records: Sequence[Record]
    machines: Sequence[str]

    @property
    def borrowed(self) -> int:
        """How many of its cells are the reference run's scores."""
        return self.machines.count(REFERENCE_RUN)

    @cached_property
    def suite(self) -> Suite:
        """The cells that no suite claims get the defaults."""
        return self.run.suite if self.run else Suite.model_construct(cases=[])

    @cached_property
    def every_cell(self) -> pd.DataFrame:
        suite = self.suite
        table = results_table(
            self.records, suite.published, self.machines, suite.budget_seeds, suite.display_names()
        )
        table.insert(0, "suite", self.name)
        return table

    @cached_property
    def table(self) -> pd.DataFrame:
        """The cells that tables and figures show."""
        return reported(self.every_cell)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        cells = first_fits(self.every_cell)
        return list(verdicts(cells, self.suite.compare)) if self.suite.verdicts else []

    @cached_property
    def leaderboard(self) -> Leaderboard:
        return Leaderboard(self.every_cell, self.suite.compare)

    @cached_property
    def opening(self) -> list[Grid]:
        every_fit = reported(self.every_cell, with_repeats=True)
        return list(opening_grids(self.table, every_fit, self.suite, self.verdicts))

    @cached_property
    def mishaps(self) -> Grid:
        return mishap_grid(displayed(self.every_cell))

    @cached_property
    def brief_cases(self) -> list[CaseSummary]:
        return list(summaries(self.table, brief=True))


def load_sections(
    directories: Sequence[Path],
    on_damaged: Callable[[Path], None],
    runs: Sequence[SuiteRun] | None = None,
    *,
    with_reference_run: bool = False,
) -> list[Section]:
    """Those of `runs`; or else of every suite that was run there, then one for any other cells."""
    distinct = {directory.resolve(): directory for directory in directories}.values()
    stored = [records for directory in distinct for records in _by_origin(directory, on_damaged)]
    long_runs = LongRuns(distinct, on_damaged)
    held: dict[str, list[tuple[Record, str]]] = {}
    for records, machines in zip(stored, machine_names(stored), strict=True):
        for record, machine in zip(records, machines, strict=True):
            held.setdefault(record.cell.key, []).append((long_runs.scored(record), machine))

    chosen = runs or _merged([r for each in distinct for r in remembered_runs(each, on_damaged)])
    claimed = {key for run in chosen for key in run.cells}
    unclaimed = [] if runs else [key for key in held if key not in claimed]
    published = list(SCORES.latest(on_damaged).values()) if with_reference_run else []
    sections = []
    for run in [*chosen, None]:
        name, keys = (run.name, run.cells) if run else (OTHERS, unclaimed)
        if found := [each for key in keys for each in held.get(key, [])]:
            if published:
                beside = cells_beside([record for record, _ in found], published)
                found += [(long_runs.scored(record), REFERENCE_RUN) for record in beside]
            sections.append(Section(name, run, *zip(*found, strict=True)))
    if with_reference_run and sections and not any(each.borrowed for each in sections):
        raise ValueError(
            "The reference run has no other method on these cases, data and seeds. Copy a case "
            "from a bundled suite, or leave the reference run out."
        )
    return sections


def _by_origin(directory: Path, on_damaged: Callable[[Path], None]) -> list[list[Record]]:
    """A copy of the reference run's records is another machine's, however alike its description."""
    held = Store(directory).latest_with_files(on_damaged).values()
    return [
        [record for record, file in held if is_reference_archive(file) == is_copy]
        for is_copy in (False, True)
    ]


def _merged(runs: Sequence[SuiteRun]) -> list[SuiteRun]:
    """Suites of one name are one suite, described by the first."""
    by_name: dict[str, SuiteRun] = {}
    for run in runs:
        first = by_name.setdefault(run.name, run)
        first.cells = list(dict.fromkeys(first.cells + run.cells))
    order = {name: place for place, name in enumerate(suite_names())}
    return sorted(by_name.values(), key=lambda run: (order.get(run.name, len(order)), run.name))


def require_records(directory: Path) -> None:
    if not (directory / "records").is_dir():
        raise ValueError(f"{directory} holds no records.")


def joined(sections: Sequence[Section]) -> pd.DataFrame:
    table = pd.concat([section.every_cell for section in sections], ignore_index=True)
    table.attrs = {}
    return table


def load_results(
    *directories: str | os.PathLike[str], suite: str | None = None, with_reference_run: bool = False
) -> pd.DataFrame:
    """The stored results, as a table. Nothing is run.

    Parameters
    ----------
    *directories : str or path
        Where suites were run, as given to `--out`. Each counts as a machine of its own.
    suite : str, optional
        Keep only the suite of this name.
    with_reference_run : bool
        Add the reference run's cells on the same cases, data and seeds, with no timings.

    Returns
    -------
    DataFrame
        The rows of results.csv: one for each cell of each suite on each machine. Any function of
        `bp.figures` takes it, or some of its rows.

    Examples
    --------
    >>> from pathlib import Path
    >>> from bench_pacvb.cli import app
    >>> _ = Path("mine.toml").write_text('''
    ... backends = ["vb-diagonal", "vb-full"]
    ... baselines = false
    ... [[cases]]
    ... problem = "classification"
    ... data = "glass"
    ... ''')
    >>> app(["run", "mine.toml", "--out", "mine", "--jobs", "0"], standalone_mode=False)
    2 ok
    >>> results = bp.load_results("mine")
    >>> results[["suite", "backend", "bound_status"]]
      suite      backend bound_status
    0  mine  vb-diagonal    certified
    1  mine      vb-full    certified
    """
    if not directories or not all(isinstance(each, str | os.PathLike) for each in directories):
        raise ValueError("Give load_results one or more directories, as separate arguments.")
    paths = [Path(directory).expanduser() for directory in directories]
    for path in paths:
        require_records(path)
    damaged: list[Path] = []
    sections = load_sections(paths, damaged.append, with_reference_run=with_reference_run)
    for path in damaged:
        warnings.warn(f"Ignoring the damaged file {path}", stacklevel=2)
    if not sections:
        raise ValueError(f"There are no records to read in {', '.join(map(str, paths))}.")
    if suite is not None:
        checks.known_name("suite", suite, [section.name for section in sections])
    return joined([section for section in sections if suite in (None, section.name)])
