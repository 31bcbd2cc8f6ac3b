"""What the commands share."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from .._support.atomic import descriptor
from .._support.extras import MissingExtra
from .._support.progress import display_paused, progress_display, stage, steps_shown
from ..core.plugins import import_plugin
from ..core.registry import BrokenPlugin

_PIPED_WIDTH = 100
_WORDS = {"true": True, "false": False, "none": None}
#: In seconds, for each suite file of a report.
REFERENCE_BUDGET = 300

Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", help="A file that registers your own parts."),
]
Force = Annotated[
    bool, typer.Option("--force", help="Also replace files that bench-pacvb did not write.")
]


class _BesideProgress(Console):
    def print(self, *objects: Any, **options: Any) -> None:
        with display_paused():
            super().print(*objects, **options)


def console_beside(output: Path | None) -> Console:
    """Standard output, unless the file that the command writes is going there."""
    return console(stderr=output is not None and descriptor(output) == 1)


def console(*, stderr: bool = False) -> Console:
    """Prints text as it is, also where the stream's encoding has no Greek letters."""
    stream = Console(stderr=stderr).file
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="replace")
    width = None if stream.isatty() else _PIPED_WIDTH
    return _BesideProgress(
        stderr=stderr, width=width, markup=False, highlight=False, emoji=False, soft_wrap=True
    )


def parsed_settings(settings: list[str] | None, example: str) -> dict[str, Any]:
    """From each --set NAME=VALUE. A value is written as in Python."""
    parsed: dict[str, Any] = {}
    for setting in settings or []:
        name, equals, text = map(str.strip, setting.partition("="))
        if not (name and equals and text):
            raise ValueError(f"--set takes NAME=VALUE, such as {example}, not {setting!r}.")
        if name in parsed:
            raise ValueError(f"--set gives {name} twice.")
        try:
            parsed[name] = ast.literal_eval(text)
        except (ValueError, SyntaxError):  # a word needs no quotes
            parsed[name] = _WORDS.get(text.lower(), text)
    return parsed


def _say_that_it_resumes() -> None:
    console(stderr=True).print(
        "Interrupted. Any finished cells are stored, and the same command resumes."
    )


@contextmanager
def command(
    plugins: list[Path] | None, on_interrupt: Callable[[], None] = _say_that_it_resumes
) -> Iterator[list[Path]]:
    """Yield the plug-ins that load, and show progress.

    A user's mistake becomes one line and an exit status of 2.
    """
    log, loaded = console(stderr=True), []
    try:
        with steps_shown():
            for path in plugins or []:
                try:
                    with stage(f"importing {path}"):
                        import_plugin(path)
                    loaded.append(path.resolve())
                except BrokenPlugin as error:
                    log.print(f"Warning: {error}")
            with progress_display():  # only now, as a plug-in may set JAX's variables
                yield loaded
    except (ValueError, OSError, BrokenPlugin, MissingExtra) as error:
        log.print(f"Error: {error}")
        raise typer.Exit(2) from None
    except KeyboardInterrupt:
        on_interrupt()
        raise typer.Exit(130) from None
