"""The commands that run suites: report and run."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .common import REFERENCE_BUDGET, Force, Plugins, command, console

DEFAULT_OUT = Path("reports/latest")
_SUITE_HELP = "A bundled suite's name, or a .toml file."

Out = Annotated[Path, Option(metavar="DIR", help="Where the records and the report go.")]
Refresh = Annotated[
    bool, Option("--refresh", help="Also run cells that failed or whose code has changed.")
]
DryRun = Annotated[
    bool,
    Option("--dry-run", help="Check the suite, count its cells, and name cases with no truth."),
]
Jobs = Annotated[
    int | None,
    Option(min=0, metavar="N", help="Workers, 1 by default. With 0, cells run unguarded here."),
]
Cores = Annotated[
    int | None,
    Option(min=1, metavar="N", help="For each worker: an equal share by default, 1 on Dask."),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run the cells through this Dask scheduler.")
]
TimeLimit = Annotated[
    float | None, Option(metavar="SECONDS", help="For each cell, in place of the suite's.")
]
MemoryLimit = Annotated[
    float | None, Option(metavar="GB", help="For each cell, in place of the suite's.")
]


def report(
    suites: Annotated[
        list[str] | None,
        Option(
            "--suite",
            metavar="NAME|FILE.toml",
            help=f"{_SUITE_HELP} May be repeated, and all is every bundled one. By default, quick.",
        ),
    ] = None,
    out: Out = DEFAULT_OUT,
    no_run: Annotated[
        bool, Option("--no-run", help="Draw the stored records, and run nothing.")
    ] = False,
    merge: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Also draw the records there, as another machine's."),
    ] = None,
    with_reference_run: Annotated[
        bool,
        Option("--with-reference-run", help="Add its scores on your cases, but not its timings."),
    ] = False,
    pack: Annotated[
        bool, Option("--pack", help="Move the records into one compressed file.")
    ] = False,
    reference_budget: Annotated[
        float | None,
        Option(
            min=0,
            metavar="SECONDS",
            help=f"For the references that a suite's figures lack: {REFERENCE_BUDGET} by default, "
            "and 0 for a bundled suite.",
        ),
    ] = None,
    verbose: Annotated[
        bool, Option("--verbose", help="Also print each case's tables, and in a log each cell.")
    ] = False,
    force: Force = False,
    refresh: Refresh = False,
    dry_run: DryRun = False,
    jobs: Jobs = None,
    cores: Cores = None,
    scheduler: Scheduler = None,
    time_limit: TimeLimit = None,
    memory_limit: MemoryLimit = None,
    plugins: Plugins = None,
) -> None:
    """Run the cells that are missing, print the verdicts and write the report."""
    with command(plugins) as loaded:
        if no_run and (refresh or dry_run):
            other = "--refresh" if refresh else "--dry-run"
            raise ValueError(f"--no-run and {other} contradict each other.")
        from .._support import checks
        from ..report.folder import ReportFolder
        from ..report.sections import load_sections, require_records
        from ..report.terminal import print_report
        from ..report.write import write_report
        from ..runner.long_runs import long_run_store
        from ..runner.resources import Resources
        from ..runner.store import Store
        from .batch import add_references, chosen_suites, plan_lines, run_and_remember, suite_run

        if reference_budget:
            checks.positive_number("--reference-budget", reference_budget)
        log, directories = console(stderr=True), [out, *(merge or [])]
        for directory in merge or []:
            require_records(directory)
        chosen = chosen_suites(suites or ([] if no_run else ["quick"]))
        inputs = [*(path for each in chosen for path in each.inputs), *(plugins or [])]
        folder = ReportFolder(out, force, inputs)
        folder.check(Path(each.source).stem for each in chosen)
        if no_run:
            runs = [suite_run(each, (cell for cell, _ in each.suite.cells())) for each in chosen]
        else:
            resources = Resources(jobs, cores, scheduler, time_limit, memory_limit, tuple(loaded))
            if dry_run:
                for line in plan_lines(chosen, directories, log, resources, refresh):
                    console().print(line)
                return
            finished = list(
                run_and_remember(chosen, out, log, resources, refresh, logs_cells=verbose)
            )
            runs = [run for run, _ in finished]
            for each, (_, records) in zip(chosen, finished, strict=True):
                add_references(
                    each,
                    records,
                    directories,
                    log,
                    resources,
                    budget=reference_budget,
                    refresh=refresh,
                )
        if pack:
            Store(out).pack()
            long_run_store(out).pack()
        sections = load_sections(
            directories,
            lambda path: log.print(f"Ignoring the damaged file {path}"),
            runs,
            with_reference_run=with_reference_run,
        )
        if not sections:
            raise ValueError(f"{out} holds no records to draw. Leave out --no-run to make them.")
        folder.check(section.name for section in sections)
        print_report(sections, console(), verbose=verbose)
        write_report(sections, folder, merge or [])
        console().print(f"\nWrote {out / 'index.html'}, with results.csv, tables/ and figures/.")


def run(
    suite: Annotated[str, Argument(help=_SUITE_HELP)],
    out: Out = DEFAULT_OUT,
    refresh: Refresh = False,
    dry_run: DryRun = False,
    jobs: Jobs = None,
    cores: Cores = None,
    scheduler: Scheduler = None,
    time_limit: TimeLimit = None,
    memory_limit: MemoryLimit = None,
    plugins: Plugins = None,
) -> None:
    """Run the cells of a suite that are missing, without drawing."""
    with command(plugins) as loaded:
        from ..runner.resources import Resources
        from .batch import chosen_suites, plan_lines, run_and_remember

        resources = Resources(jobs, cores, scheduler, time_limit, memory_limit, tuple(loaded))
        chosen, log = chosen_suites([suite]), console(stderr=True)
        if dry_run:
            for line in plan_lines(chosen, [out], log, resources, refresh):
                console().print(line)
            return
        finished = run_and_remember(chosen, out, log, resources, refresh, logs_cells=True)
        counts = Counter(record.status for _, records in finished for record in records)
        console().print(", ".join(f"{count} {status}" for status, count in counts.items()))
