"""Write a report's files: index.html, results.csv, and the folders of tables and figures."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from .._support.escaping import file_stem
from .exports import exported
from .folder import PAGE, RESULTS, ReportFolder
from .grid import Grid
from .over_seeds import LEGEND
from .page import page
from .pictures import pictures
from .reproduce import commands
from .results import as_csv
from .sections import Section, joined


def write_report(sections: Sequence[Section], folder: ReportFolder, merged: Sequence[Path]) -> None:
    """The sections came from the folder and from the `merged` directories."""
    files = {RESULTS: as_csv(joined(sections)).encode()}
    drawn = [pictures(each.table, each.suite.figures) for each in sections]
    for section, own in zip(sections, drawn, strict=True):
        for name, grids in _tables(section):
            texts = {suffix: text.encode() for suffix, text in exported(grids, LEGEND).items()}
            _add(files, f"tables/{file_stem(section.name)}-{file_stem(name)}", texts)
        for picture in own:
            formats = {"pdf": picture.pdf, "png": picture.png}
            _add(files, f"figures/{file_stem(section.name)}-{picture.name}", formats)
    html = page(sections, drawn, commands(sections, [folder.directory, *merged]))
    folder.replace(files | {PAGE: html.encode()})


def _tables(section: Section) -> Iterator[tuple[str, list[Grid]]]:
    for grid in section.opening:
        if grid.rows:
            yield grid.name, [grid]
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
