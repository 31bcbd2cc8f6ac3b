"""The command line. Each command imports what it needs, so that --help is instant."""

import importlib.util
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from .registry import BACKENDS, DATASETS, PROBLEMS, BrokenPlugin

app = typer.Typer(
    help="Compare sampling with variational Bayes for PAC-Bayes Gibbs posteriors.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

DEFAULT_OUT = Path("reports/latest")
_SUITE_HELP = "A bundled suite's name, or a .toml file."
_PIPED_WIDTH = 100

Out = Annotated[Path, typer.Option(metavar="DIR", help="Where the records and the report go.")]
Refresh = Annotated[
    bool, typer.Option("--refresh", help="Also run cells that failed or whose code has changed.")
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", help="A file that registers your own parts."),
]


def _console(*, stderr: bool = False) -> Console:
    """Prints text as it is, also where the stream's encoding has no Greek letters."""
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="replace")
    width = None if stream.isatty() else _PIPED_WIDTH
    return Console(
        stderr=stderr, width=width, markup=False, highlight=False, emoji=False, soft_wrap=True
    )


@contextmanager
def _command(plugins: list[Path] | None) -> Iterator[Console]:
    """Load the plug-ins, and turn a user's mistake into one line and a non-zero exit status."""
    from .runner.store import NewerFormat

    log = _console(stderr=True)
    try:
        for path in plugins or []:
            _import_file(path)
        yield log
    except (ValueError, OSError, BrokenPlugin, NewerFormat) as error:
        log.print(f"Error: {error}")
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        log.print("Interrupted. Finished cells are stored, and the same command resumes.")
        raise typer.Exit(130) from None


def _import_file(path: Path) -> None:
    name = f"bench_pacvb_plugin_{path.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, path.resolve())
    if not path.is_file() or spec is None or spec.loader is None:
        raise ValueError(f"The plug-in {path} is not a Python file.")
    sys.path.append(str(path.resolve().parent))  # for the helpers beside it
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise ValueError(f"The plug-in {path} failed: {type(error).__name__}: {error}") from error


@app.command()
def report(
    suite: Annotated[
        str | None, typer.Option(metavar="NAME|FILE.toml", help=f"{_SUITE_HELP} By default, quick.")
    ] = None,
    out: Out = DEFAULT_OUT,
    no_run: Annotated[
        bool, typer.Option("--no-run", help="Draw the stored records, and run nothing.")
    ] = False,
    refresh: Refresh = False,
    plugins: Plugins = None,
) -> None:
    """Run the cells that are missing, print the comparison and write the report."""
    with _command(plugins) as log:
        if no_run and refresh:
            raise ValueError("--no-run and --refresh contradict each other.")
        from .report.headline import headline_grids
        from .report.results import results_table
        from .report.terminal import print_comparison
        from .report.write import write_report
        from .runner.run import run_suite, stored_records
        from .runner.suite import DEFAULT_TITLE, load_suite

        chosen = None if no_run and suite is None else load_suite(suite or "quick")
        if chosen is None:
            records = list(stored_records(out, log).values())
        elif no_run:
            stored = stored_records(out, log)
            records = [stored[cell.key] for cell, _ in chosen.cells() if cell.key in stored]
        else:
            records = run_suite(chosen, out, log, refresh=refresh)
        if not records:
            raise ValueError(f"{out} holds no records to draw. Leave out --no-run to make them.")
        table = results_table(records, chosen.published if chosen else ())
        headline = list(headline_grids(table, chosen))
        print_comparison(table, headline, _console())
        write_report(chosen.title if chosen else DEFAULT_TITLE, table, headline, records, out)
        _console().print(f"Wrote {out / 'index.html'}, with results.csv and the figures beside it.")


@app.command()
def run(
    suite: Annotated[str, typer.Argument(help=_SUITE_HELP)],
    out: Out = DEFAULT_OUT,
    refresh: Refresh = False,
    plugins: Plugins = None,
) -> None:
    """Run the cells of a suite that are missing, without drawing."""
    with _command(plugins) as log:
        from .runner.run import run_suite
        from .runner.suite import load_suite

        records = run_suite(load_suite(suite), out, log, refresh=refresh)
        counts = Counter(record.status for record in records)
        _console().print(", ".join(f"{count} {status}" for status, count in counts.items()))


@app.command()
def check(
    backend: Annotated[str, typer.Argument(help="A registered backend's name.")],
    plugins: Plugins = None,
) -> None:
    """Test what a backend claims, on problems with exact answers. Exits with 1 if it fails."""
    with _command(plugins):
        from .conformance.check import findings
        from .progress import progress_display

        with progress_display():
            found = list(findings(backend, {}))
        passed, console = all(finding.passed for finding in found), _console()
        for finding in found:
            console.print(str(finding), style=None if finding.passed else "bold red")
        console.print(f"{backend} {'passes' if passed else 'fails'} its check.")
    raise typer.Exit(0 if passed else 1)


@app.command()
def references(
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default, the package's own file.")
    ] = None,
    runs: Annotated[int, typer.Option(min=2, help="Frozen runs for each case.")] = 6,
    effort: Annotated[float, typer.Option(help="The effort of each run.")] = 2.0,
    missing: Annotated[
        bool, typer.Option("--missing", help="Keep the cases that are already there.")
    ] = False,
) -> None:
    """Rebuild the stored references that cells are scored against."""
    with _command(None):
        from .references.rebuild import rebuild
        from .references.truth import STORED

        for line in rebuild(out or Path(str(STORED)), runs, effort, only_missing=missing):
            _console().print(line)


@app.command("list")
def list_names(plugins: Plugins = None) -> None:
    """List the backends, problems, data sets and suites."""
    with _command(plugins):
        from .runner.suite import load_suite, suite_names

        console = _console()
        for registry in (BACKENDS, PROBLEMS, DATASETS):
            console.print(f"{registry.kind.capitalize()}s", style="bold")
            for name in registry.names():
                try:
                    summary = (registry.get(name).__doc__ or "").strip().partition("\n")[0]
                except BrokenPlugin as error:
                    summary = str(error)
                console.print(f"  {name:<17} {summary}")
        console.print("Suites", style="bold")
        for name in suite_names():
            console.print(f"  {name:<17} {load_suite(name).title}")
