"""The commands about registered parts: check and list."""

from typing import Annotated

import typer
from typer import Argument

from ..core.registry import BrokenPlugin
from .common import Plugins, command, console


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
