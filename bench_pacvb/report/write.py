"""Write a report's files: index.html, results.csv, and the folders of tables and figures."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from .._support.escaping import file_stem
from .._support.progress import tracked
from ..runner.suite import DEFAULT_TITLE
from .cards import cards, glossary
from .exports import table_files
from .folder import PAGE, RESULTS, ReportFolder
from .leaderboard.tables import RULES
from .machines import described
from .over_seeds import LEGEND
from .pictures import Picture, pictures
from .plots.looks import backend_looks
from .plots.tips import MARKS
from .reproduce import commands
from .results import as_csv
from .sections import Section, joined
from .summary import summaries

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("bench_pacvb.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)

#: Each figure of a section, with the names of its files.
Figures = list[tuple[Picture, list[str]]]


def write_report(sections: Sequence[Section], folder: ReportFolder, merged: Sequence[Path]) -> None:
    """The sections came from the folder and from the `merged` directories."""
    files = {RESULTS: as_csv(joined(sections)).encode()}
    looks, drawn = backend_looks(section.every_cell for section in sections), []
    for section in tracked(sections, "drawing"):
        files |= table_files(section, taken=files)
        figures: Figures = []
        for picture in pictures(section.every_cell, section.suite.figures, looks):
            stem = f"figures/{file_stem(section.name)}-{picture.name}"
            figures.append((picture, [_add(files, stem, formats) for formats in picture.files]))
        drawn.append(figures)
    html = _page(sections, drawn, [folder.directory, *merged])
    folder.replace(files | {PAGE: html.encode()})


def _page(sections: Sequence[Section], drawn: list[Figures], directories: list[Path]) -> str:
    """One file, which needs nothing beside it. `drawn` has the figures of each section."""
    records = [record for section in sections for record in section.records]
    machines = [machine for section in sections for machine in section.machines]
    verdicts = [verdict for section in sections for verdict in section.verdicts]
    problems = dict.fromkeys(record.cell.case.problem for record in records)
    return _TEMPLATES.get_template("index.html").render(
        title=sections[0].suite.title if len(sections) == 1 else DEFAULT_TITLE,
        cards=cards(verdicts, problems),
        glossary=glossary(verdicts),
        is_vb_against_sampler=all(each.is_vb_against_sampler for each in verdicts),
        legend=LEGEND,
        rules=RULES,
        sections=sections,
        figures=drawn,
        shapes={
            name: shape for own in drawn for each, _ in own for name, shape in each.shapes.items()
        },
        marks=MARKS,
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


def _add(files: dict[str, bytes], stem: str, formats: dict[str, bytes]) -> str:
    """A name that is taken gets a number. Returns the name that the files got."""
    free, number = stem, 1
    while any(f"{free}.{suffix}" in files for suffix in formats):
        number += 1
        free = f"{stem}-{number}"
    files |= {f"{free}.{suffix}": content for suffix, content in formats.items()}
    return free
