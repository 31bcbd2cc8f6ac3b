"""The commands about registered parts: check, references and list."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..core.registry import BrokenPlugin
from .common import Force, Plugins, command, console, console_beside


def check(
    backend: Annotated[str, Argument(help="A registered backend's or bound's name.")],
    plugins: Plugins = None,
) -> None:
    """Test a backend or a bound on problems with exact answers. Exits with 1 if it fails."""
    with command(plugins):
        from .._support.progress import progress_display
        from ..conformance.check import findings

        with progress_display():
            found = list(findings(backend, {}))
        passed, out = all(finding.passed for finding in found), console()
        for finding in found:
            out.print(str(finding), style=None if finding.passed else "bold red")
        out.print(f"{backend} {'passes' if passed else 'fails'} its check.")
    raise typer.Exit(0 if passed else 1)


def references(
    out: Annotated[
        Path | None, Option(metavar="FILE", help="By default, the package's own file.")
    ] = None,
    runs: Annotated[int, Option(min=2, help="Frozen runs for each case.")] = 8,
    effort: Annotated[float, Option(help="The effort of each run.")] = 4.0,
    missing: Annotated[
        bool, Option("--missing", help="Keep the cases that are already there.")
    ] = False,
    force: Force = False,
) -> None:
    """Rebuild the stored references that cells are scored against."""
    with command(None):
        from ..references.truth import STORED
        from ..runner.references import rebuild

        file = out or Path(str(STORED))
        for line in rebuild(file, runs, effort, only_missing=missing, force=force):
            console_beside(file).print(line)


def list_names(plugins: Plugins = None) -> None:
    """List all that has a name: backends, problems and their parts, data, scores and suites."""
    with command(plugins):
        from ..bounds.bundled import BUNDLED
        from ..bounds.registry import BOUNDS
        from ..core.backend import BACKENDS
        from ..core.metrics import METRICS
        from ..core.problem import PROBLEMS
        from ..data.dataset import DATASETS
        from ..losses.base import LOSSES
        from ..models.base import MODELS
        from ..priors.base import PRIORS
        from ..runner.suite import load_suite, suite_names

        out = console()
        for registry in (BACKENDS, PROBLEMS, MODELS, LOSSES, PRIORS, DATASETS, BOUNDS, METRICS):
            heading = "Losses" if registry is LOSSES else f"{registry.kind.capitalize()}s"
            out.print(heading, style="bold")
            for name in registry.names():
                try:
                    summary = (registry.get(name).__doc__ or "").strip().partition("\n")[0]
                except BrokenPlugin as error:
                    summary = str(error)
                if registry is BOUNDS and name not in BUNDLED:
                    summary = f"A user's. {summary}"
                out.print(f"  {name:<17} {summary}")
        out.print("Suites", style="bold")
        for name in suite_names():
            out.print(f"  {name:<17} {load_suite(name).title}")
