"""The command that checks a backend or a bound."""

from typing import Annotated

import typer
from typer import Argument, Option

from ..conformance.finding import Finding, conclusion, stopped
from .common import Plugins, command, console, parsed_settings

_STYLES = {True: None, False: "bold red", None: "yellow"}


def check(
    backend: Annotated[str, Argument(help="A registered backend's or bound's name.")],
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A setting of the backend. May be repeated."),
    ] = None,
    cases: Annotated[
        list[str] | None,
        Option(
            "--case",
            metavar="NAME",
            help="A case, or a part of its name such as plane or ranking/hinge. May be repeated.",
        ),
    ] = None,
    quick: Annotated[
        bool, Option("--quick", help="A first answer: the cheap tests, on one case by default.")
    ] = False,
    plugins: Plugins = None,
) -> None:
    """Test a backend or a bound on problems with exact answers. Exits with 1 if it fails."""
    found: list[Finding] = []
    with command(plugins, on_interrupt=lambda: console().print(stopped(backend, found))):
        from ..conformance.check import findings

        for finding in findings(
            backend, parsed_settings(settings, "draws=1000"), cases or None, quick
        ):
            found.append(finding)
            console().print(str(finding), style=_STYLES[finding.passed])
    console().print(conclusion(backend, found))
    raise typer.Exit(1 if any(finding.failed for finding in found) else 0)
