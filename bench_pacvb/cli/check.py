"""The command that checks a backend or a bound."""

import ast
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ..conformance.finding import Finding, conclusion, stopped
from .common import Plugins, command, console

_WORDS = {"true": True, "false": False, "none": None}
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

        for finding in findings(backend, _parsed(settings or []), cases or None, quick):
            found.append(finding)
            console().print(str(finding), style=_STYLES[finding.passed])
    console().print(conclusion(backend, found))
    raise typer.Exit(1 if any(finding.failed for finding in found) else 0)


def _parsed(settings: list[str]) -> dict[str, Any]:
    parsed: dict[str, Any] = {}
    for setting in settings:
        name, equals, text = map(str.strip, setting.partition("="))
        if not (name and equals and text):
            raise ValueError(f"--set takes NAME=VALUE, such as draws=1000, not {setting!r}.")
        if name in parsed:
            raise ValueError(f"--set gives {name} twice.")
        try:
            parsed[name] = ast.literal_eval(text)
        except (ValueError, SyntaxError):  # a word needs no quotes
            parsed[name] = _WORDS.get(text.lower(), text)
    return parsed
