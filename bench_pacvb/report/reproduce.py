"""The commands that make a report again."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from ..runner.suite import suite_names
from .sections import Section

EVERY_SUITE = "all"
_PROGRAM = ("python", "-m", "bench_pacvb.report")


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
    runs = []
    for arguments, names in sources.items():
        suites = [EVERY_SUITE] if set(names) == set(suite_names()) else names
        runs.append([*_repeated("--suite", suites), *arguments, "--out", out])
    redraw = ["--no-run", "--out", out, *_repeated("--merge", others)]
    lines = {"Run": runs, "Draw the stored records": [redraw]}
    return {
        purpose: [shlex.join([*_PROGRAM, *words]) for words in own]
        for purpose, own in lines.items()
        if own
    }


def _repeated(flag: str, values: Sequence[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]
