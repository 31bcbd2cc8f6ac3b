"""Write a report's files: index.html, results.csv, and the folders of tables and figures."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..atomic import write_atomically
from ..escaping import file_stem
from .exports import exported
from .grid import Grid
from .over_seeds import LEGEND
from .page import page
from .pictures import pictures
from .reproduce import commands
from .results import as_csv
from .sections import Section, joined

# Lists the tables and figures, so that the next report removes its own leftovers and no others.
_INVENTORY = ".drawn"
_OWN_FILE = re.compile(r"(tables|figures)/[a-z0-9_-]+\.[a-z]+")


def write_report(sections: Sequence[Section], directories: Sequence[Path]) -> None:
    """Into the first of the directories that the sections came from."""
    directory = directories[0]
    directory.mkdir(parents=True, exist_ok=True)
    write_atomically(directory / "results.csv", as_csv(joined(sections)).encode())
    files: dict[str, bytes] = {}
    drawn = [pictures(each.table, each.suite.figures if each.suite else None) for each in sections]
    for section, own in zip(sections, drawn, strict=True):
        for name, grids in _tables(section):
            texts = {suffix: text.encode() for suffix, text in exported(grids, LEGEND).items()}
            _add(files, f"tables/{file_stem(section.name)}-{file_stem(name)}", texts)
        for picture in own:
            formats = {"pdf": picture.pdf, "png": picture.png}
            _add(files, f"figures/{file_stem(section.name)}-{picture.name}", formats)
    _replace_files(directory, files)
    html = page(sections, drawn, commands(sections, directories))
    write_atomically(directory / "index.html", html.encode())


def _tables(section: Section) -> Iterator[tuple[str, list[Grid]]]:
    for grid in section.opening:
        if grid.rows:
            yield grid.name or grid.caption.partition(":")[0], [grid]
    by_case = [
        replace(grid, caption=f"{case.title}: {grid.caption or case.size}")
        for case in section.brief_cases
        for grid in case.grids
    ]
    if by_case:
        yield "cases", by_case
    if section.mishaps.rows:
        yield "unfinished", [section.mishaps]


def _add(files: dict[str, bytes], stem: str, formats: dict[str, bytes]) -> None:
    """A name that is taken gets a number."""
    free, number = stem, 1
    while any(f"{free}.{suffix}" in files for suffix in formats):
        number += 1
        free = f"{stem}-{number}"
    files |= {f"{free}.{suffix}": content for suffix, content in formats.items()}


def _replace_files(directory: Path, files: dict[str, bytes]) -> None:
    inventory = directory / _INVENTORY
    earlier = inventory.read_text("ascii", "replace").split() if inventory.is_file() else []
    for name in earlier:
        if name not in files and _OWN_FILE.fullmatch(name):
            (directory / name).unlink(missing_ok=True)
    write_atomically(inventory, "".join(f"{name}\n" for name in files).encode())
    for name, content in files.items():
        (directory / name).parent.mkdir(exist_ok=True)
        write_atomically(directory / name, content)
