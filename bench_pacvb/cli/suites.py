"""The commands that run suites: report and run."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from .common import Plugins, command, console

DEFAULT_OUT = Path("reports/latest")
_SUITE_HELP = "A bundled suite's name, or a .toml file."

Out = Annotated[Path, typer.Option(metavar="DIR", help="Where the records and the report go.")]
Refresh = Annotated[
    bool, typer.Option("--refresh", help="Also run cells that failed or whose code has changed.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check the suite and count its cells.")]
Jobs = Annotated[
    int | None,
    typer.Option(
        min=0, metavar="N", help="Workers, 1 by default. With 0, cells run unguarded here."
    ),
]
Cores = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="For each worker: an equal share by default, 1 on Dask."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run the cells through this Dask scheduler.")
]
TimeLimit = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="For each cell, in place of the suite's.")
]
MemoryLimit = Annotated[
    float | None, typer.Option(metavar="GB", help="For each cell, in place of the suite's.")
]


def report(
    suite: Annotated[
        str | None, typer.Option(metavar="NAME|FILE.toml", help=f"{_SUITE_HELP} By default, quick.")
    ] = None,
    out: Out = DEFAULT_OUT,
    no_run: Annotated[
        bool, typer.Option("--no-run", help="Draw the stored records, and run nothing.")
    ] = False,
    refresh: Refresh = False,
    jobs: Jobs = None,
    cores: Cores = None,
    scheduler: Scheduler = None,
    time_limit: TimeLimit = None,
    memory_limit: MemoryLimit = None,
    plugins: Plugins = None,
) -> None:
    """Run the cells that are missing, print the comparison and write the report."""
    with command(plugins) as loaded:
        if no_run and refresh:
            raise ValueError("--no-run and --refresh contradict each other.")
        from ..report.headline import headline_grids
        from ..report.results import results_table
        from ..report.terminal import print_comparison
        from ..report.write import write_report
        from ..runner.resources import Resources
        from ..runner.run import run_suite, stored_records
        from ..runner.suite import DEFAULT_TITLE, load_suite

        log = console(stderr=True)
        chosen = None if no_run and suite is None else load_suite(suite or "quick")
        if chosen is None:
            records = list(stored_records(out, log).values())
        elif no_run:
            stored = stored_records(out, log)
            records = [stored[cell.key] for cell, _ in chosen.cells() if cell.key in stored]
        else:
            resources = Resources(jobs, cores, scheduler, time_limit, memory_limit, tuple(loaded))
            records = run_suite(chosen, out, log, resources, refresh=refresh)
        if not records:
            raise ValueError(f"{out} holds no records to draw. Leave out --no-run to make them.")
        table = results_table(records, chosen.published if chosen else ())
        headline = list(headline_grids(table, chosen))
        print_comparison(table, headline, console())
        write_report(chosen.title if chosen else DEFAULT_TITLE, table, headline, records, out)
        console().print(f"Wrote {out / 'index.html'}, with results.csv and the figures beside it.")


def run(
    suite: Annotated[str, typer.Argument(help=_SUITE_HELP)],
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
        from ..runner.run import planned, run_suite
        from ..runner.suite import load_suite

        resources = Resources(jobs, cores, scheduler, time_limit, memory_limit, tuple(loaded))
        chosen, log = load_suite(suite), console(stderr=True)
        if dry_run:
            console().print(planned(chosen, out, log, resources, refresh=refresh).summary)
            return
        records = run_suite(chosen, out, log, resources, refresh=refresh)
        counts = Counter(record.status for record in records)
        console().print(", ".join(f"{count} {status}" for status, count in counts.items()))
