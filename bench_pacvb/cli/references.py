"""The command that computes references: for a user's suite, or the bundled ones."""

from pathlib import Path
from typing import Annotated

from typer import Option

from .common import Force, Plugins, command, console, console_beside
from .suites import DEFAULT_OUT, Cores, Jobs, MemoryLimit, Scheduler, TimeLimit


def references(
    suite: Annotated[
        str | None,
        Option(metavar="NAME|FILE.toml", help="Compute those of this suite's cases and seeds."),
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR|FILE",
            help=f"With --suite, the results' folder, {DEFAULT_OUT} by default. Without it, "
            "a file, by default the package's own.",
        ),
    ] = None,
    runs: Annotated[int, Option(min=2, help="Frozen runs for each case and seed.")] = 8,
    effort: Annotated[float, Option(help="The effort of each run.")] = 4.0,
    missing: Annotated[
        bool, Option("--missing", help="Keep the cases that are already there, as --suite does.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say which cases have none.")] = False,
    force: Force = False,
    jobs: Jobs = None,
    cores: Cores = None,
    scheduler: Scheduler = None,
    time_limit: TimeLimit = None,
    memory_limit: MemoryLimit = None,
    plugins: Plugins = None,
) -> None:
    """Compute the references that a suite's cells are scored against, or rebuild the bundled."""
    with command(plugins) as loaded:
        from .._support import checks
        from .._support.destinations import check_folder
        from ..references.truth import STORED
        from ..runner.long_runs import FEWEST_RUNS, long_run_store
        from ..runner.own_references import OwnReferences
        from ..runner.references import rebuild
        from ..runner.resources import Resources
        from ..runner.run import planned
        from .batch import chosen_suites

        checks.positive_number("--effort", effort)
        resources = Resources(jobs, cores, scheduler, time_limit, memory_limit, tuple(loaded))
        if suite is None:
            if dry_run or resources != Resources():
                raise ValueError("--dry-run, --plugin and the flags of workers need --suite.")
            file = out or Path(str(STORED))
            for line in rebuild(file, runs, effort, only_missing=missing, force=force):
                console_beside(file).print(line)
            return
        if runs < FEWEST_RUNS:
            raise ValueError(f"--runs must be at least {FEWEST_RUNS}, to tell whether they agree.")
        directory, log = out or DEFAULT_OUT, console(stderr=True)
        if not dry_run:
            check_folder(long_run_store(directory).directory)
        for chosen in chosen_suites([suite]):
            stored = planned(chosen.suite, directory, log, resources).stored
            own = OwnReferences(chosen.suite, [directory], log, stored.values())
            if not dry_run:
                own.complete(resources, runs, effort)
            lacking = [*own.missing(), *own.out_of_reach()]
            all_known = f"Each case and seed of {chosen.source} has a truth."
            for line in [*own.found(), *(lacking or [all_known])]:
                console().print(line)
