"""The commands that make a report again."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from ..runner.suite import suite_names
from .sections import Section

EVERY_SUITE = "all"


def public_path(path: Path) -> str:
    """Reports get published, and a path outside the working directory may name its user."""
    whole, here = path.resolve(), Path.cwd().resolve()
    return whole.relative_to(here).as_posix() if whole.is_relative_to(here) else whole.name


def commands(sections: Sequence[Section], directories: Sequence[Path]) -> dict[str, list[str]]:
    """By what they do. The first directory is the report's own."""
    out, *others = map(public_path, directories)
    sources: dict[tuple[str, ...], list[str]] = {}
    for section in sections:
        if section.run:
            sources.setdefault(tuple(section.run.arguments), []).append(section.run.source)
    beside = ["--with-reference-run"] if any(section.borrowed for section in sections) else []
    lines: dict[str, list[str]] = {}
    for arguments, names in sources.items():
        suites = _repeated("--suite", [EVERY_SUITE] if set(names) == set(suite_names()) else names)
        lines.setdefault("Run", []).append(_command(*suites, *arguments, *beside, "--out", out))
    redraw = _command("--no-run", *beside, "--out", out, *_repeated("--merge", others))
    return lines | {"Draw the stored records": [redraw]}


def _command(*arguments: str) -> str:
    return shlex.join(["python", "-m", "bench_pacvb.report", *arguments])


def _repeated(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
