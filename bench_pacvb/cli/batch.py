"""Several suites in one command, and what a directory remembers of each."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.console import Console

from ..report.reproduce import EVERY_SUITE, public_path
from ..runner.cell import Cell
from ..runner.contents import SuiteRun, check_rememberable, remember_run
from ..runner.own_references import OwnReferences
from ..runner.record import Record
from ..runner.resources import Resources
from ..runner.run import planned, run_suite
from ..runner.suite import Suite, parsed_suite, suite_names, suite_text
from .common import REFERENCE_BUDGET


class Chosen(NamedTuple):
    source: str
    text: str
    suite: Suite
    #: The suite's own file, and any that its cases name.
    inputs: list[Path]


def chosen_suites(names: Sequence[str]) -> list[Chosen]:
    """All are read first, so that a slip in the last does not wait for the others to run."""
    listed = [each for name in names for each in (suite_names() if name == EVERY_SUITE else [name])]
    chosen: dict[str, Chosen] = {}
    for name in dict.fromkeys(listed):
        if (stem := Path(name).stem) in chosen:
            raise ValueError(f"Two of the suites are called {stem}. Rename one of the files.")
        text = suite_text(name)
        source = name if name in suite_names() else public_path(Path(name))
        suite = parsed_suite(text, name)
        chosen[stem] = Chosen(source, text, suite, _inputs(Path(name), suite))
    return list(chosen.values())


def _inputs(file: Path, suite: Suite) -> list[Path]:
    cases = [case for table in suite.cases for case in table.members]
    data = {file.parent / Path(case.data).expanduser() for case in cases}
    # A loader may take its file as an option, as `pima` does.
    named = (np.array(case.data_options.get("file", []), object) for case in cases)
    options = {Path(str(name)) for names in named for name in names.flat}
    return [file, *data, *(path.expanduser() for path in options)]


def suite_run(chosen: Chosen, cells: Iterable[Cell], arguments: Sequence[str] = ()) -> SuiteRun:
    keys = [cell.key for cell in cells]
    return SuiteRun(source=chosen.source, text=chosen.text, arguments=list(arguments), cells=keys)


def plan_lines(
    suites: Sequence[Chosen],
    directories: Sequence[Path],
    log: Console,
    resources: Resources,
    refresh: bool,
) -> Iterator[str]:
    """How many cells would run in the first directory, and which cases have no truth."""
    for chosen in suites:
        plan = planned(chosen.suite, directories[0], log, resources, refresh=refresh)
        yield f"{chosen.source}: {plan.summary}" if len(suites) > 1 else plan.summary
        own = OwnReferences(chosen.suite, directories, log, plan.stored.values())
        yield from [*own.missing(), *own.out_of_reach()]


def run_and_remember(
    suites: Sequence[Chosen],
    directory: Path,
    log: Console,
    resources: Resources,
    refresh: bool,
    *,
    logs_cells: bool,
) -> Iterator[tuple[SuiteRun, list[Record]]]:
    for chosen in suites:
        check_rememberable(directory, chosen.source)
    for chosen in suites:
        if len(suites) > 1:
            log.print(f"Suite {chosen.source}")
        records = run_suite(
            chosen.suite, directory, log, resources, refresh=refresh, logs_cells=logs_cells
        )
        run = suite_run(chosen, (record.cell for record in records), _arguments(resources))
        remember_run(directory, run)
        yield run, records


def add_references(
    chosen: Chosen,
    records: Sequence[Record],
    directories: Sequence[Path],
    log: Console,
    resources: Resources,
    *,
    budget: float | None,
    refresh: bool,
) -> None:
    """Those that the suite's figures need. A bundled suite comes with all that are within reach."""
    if budget is None:
        budget = 0 if chosen.source in suite_names() else REFERENCE_BUDGET
    figures = chosen.suite.figures
    draws_errors = figures is None or any(name.startswith("error_against") for name in figures)
    if not (budget and draws_errors):
        return
    own = OwnReferences(chosen.suite, directories, log, records)
    for line in own.out_of_reach() if figures else ():
        log.print(line)
    if own.score_every_fit():
        return
    own.complete_within(budget, resources, retry=refresh)
    if missing := own.missing():
        log.print("\n".join(missing))
        log.print("bench-pacvb references --suite has no budget, and takes a greater --effort.")


def _arguments(resources: Resources) -> list[str]:
    """Not the scheduler, whose address is no business of a report's readers."""
    pairs = [(flag, f"{number:g}") for flag, number in resources.options().items()]
    pairs += [("--plugin", public_path(path)) for path in resources.plugins]
    return [word for pair in pairs for word in pair]
