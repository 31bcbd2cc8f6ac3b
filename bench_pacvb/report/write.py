"""Write a report's files: index.html, results.csv, and the folders of tables and figures."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import jinja2

from .._support.escaping import file_stem
from .._support.progress import tracked
from ..runner.suite import DEFAULT_TITLE
from .exports import exported
from .folder import PAGE, RESULTS, ReportFolder
from .grid import Grid
from .leaderboard.tables import RULES
from .machines import described
from .over_seeds import LEGEND
from .pictures import Picture, pictures
from .reproduce import commands
from .results import as_csv
from .sections import Section, joined
from .summary import summaries
from .wording import findings

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("bench_pacvb.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["base64"] = lambda content: base64.b64encode(content).decode()


def write_report(sections: Sequence[Section], folder: ReportFolder, merged: Sequence[Path]) -> None:
    """The sections came from the folder and from the `merged` directories."""
    files = {RESULTS: as_csv(joined(sections)).encode()}
    drawn = [pictures(each.every_cell, each.suite.figures) for each in tracked(sections, "drawing")]
    for section, own in zip(sections, drawn, strict=True):
        for name, grids, legend in _tables(section):
            texts = {suffix: text.encode() for suffix, text in exported(grids, legend).items()}
            _add(files, f"tables/{file_stem(section.name)}-{file_stem(name)}", texts)
        for picture in own:
            formats = {"pdf": picture.pdf, "png": picture.png}
            _add(files, f"figures/{file_stem(section.name)}-{picture.name}", formats)
    html = _page(sections, drawn, [folder.directory, *merged])
    folder.replace(files | {PAGE: html.encode()})


def _page(sections: Sequence[Section], drawn: list[list[Picture]], directories: list[Path]) -> str:
    """One file, which needs nothing beside it. `drawn` has the pictures of each section."""
    records = [record for section in sections for record in section.records]
    machines = [machine for section in sections for machine in section.machines]
    verdicts = [verdict for section in sections for verdict in section.verdicts]
    problems = dict.fromkeys(record.cell.case.problem for record in records)
    return _TEMPLATES.get_template("index.html").render(
        title=sections[0].suite.title if len(sections) == 1 else DEFAULT_TITLE,
        findings={problem: findings(verdicts, problem) for problem in problems},
        is_vb_against_sampler=all(each.is_vb_against_sampler for each in verdicts),
        legend=LEGEND,
        rules=RULES,
        sections=sections,
        pictures=drawn,
        summaries=summaries,
        commands=commands(sections, directories),
        machines={
            machine: described(record.hardware)
            for machine, record in zip(machines, records, strict=True)
            if record.hardware
        },
        versions=list(dict.fromkeys(described(record.versions) for record in records)),
        credits={record.cell.case.data: record.data_credit for record in records},
    )


def _tables(section: Section) -> Iterator[tuple[str, list[Grid], str]]:
    """Each file's name, its tables and their legend."""
    for grid in section.opening:
        if grid.rows:
            yield grid.name, [grid], LEGEND
    if boards := [*section.leaderboard.overall, *section.leaderboard.by_case]:
        yield "leaderboard", boards, RULES
    by_case = [
        replace(grid, caption=f"{case.title}: {grid.caption or case.size}")
        for case in section.brief_cases
        for grid in case.grids
    ]
    if by_case:
        yield "cases", by_case, LEGEND
    if section.mishaps.rows:
        yield "unfinished", [section.mishaps], LEGEND


def _add(files: dict[str, bytes], stem: str, formats: dict[str, bytes]) -> None:
    """A name that is taken gets a number."""
    free, number = stem, 1
    while any(f"{free}.{suffix}" in files for suffix in formats):
        number += 1
        free = f"{stem}-{number}"
    files |= {f"{free}.{suffix}": content for suffix, content in formats.items()}
