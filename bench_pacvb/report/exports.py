"""Tables as CSV, Markdown and LaTeX."""

import itertools
from collections.abc import Container, Iterable, Iterator, Sequence

import pandas as pd

from .._support.escaping import file_stem, inert_csv, markdown
from .grid import Grid, Row
from .latex.source import latex_file
from .sections import Section


def table_files(section: Section, taken: Container[str] = ()) -> dict[str, bytes]:
    """By their paths in a report. A name that is taken gets a number."""
    files: dict[str, bytes] = {}
    for name, grids in _tables(section):
        wanted = f"{file_stem(section.name)}-{file_stem(name)}"
        stems = itertools.chain([wanted], (f"{wanted}-{number}" for number in itertools.count(2)))
        stem = next(
            stem for stem in stems if all(f"tables/{stem}.csv" not in own for own in (taken, files))
        )
        texts = exported(grids, stem)
        files |= {f"tables/{stem}.{suffix}": text.encode() for suffix, text in texts.items()}
    return files


def _tables(section: Section) -> Iterator[tuple[str, list[Grid]]]:
    """Each file's name, and its tables."""
    wanted = [
        *((grid.name, [grid]) for grid in [*section.opening, section.mishaps]),
        ("leaderboard", [*section.leaderboard.overall, *section.leaderboard.by_case]),
        ("cases", [grid for case in section.brief_cases for grid in case.titled_grids]),
    ]
    for name, grids in wanted:
        if filled := [grid for grid in grids if grid.rows]:
            yield name, filled


def exported(grids: Sequence[Grid], stem: str) -> dict[str, str]:
    """The text of one file of each kind, by its suffix. `stem` is the name that they share."""
    return {
        "csv": _csv(grids),
        "md": "\n".join(map(_markdown_table, grids)),
        "tex": latex_file(grids, stem),
    }


def _csv(grids: Sequence[Grid]) -> str:
    frames = [
        pd.DataFrame(
            [[row.marked_label, *row.values] for row in grid.rows],
            columns=[grid.corner, *grid.headings],
        )
        for grid in grids
    ]
    frame = pd.concat(frames, keys=[grid.caption for grid in grids], names=["table"])
    return inert_csv(frame.reset_index("table", drop=len(grids) == 1))


def _markdown_table(grid: Grid) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |\n"

    def entries(row: Row) -> list[str]:
        values = enumerate(map(markdown, row.values))
        shown = [f"**{text}**" if place in row.best else text for place, text in values]
        return [markdown(row.marked_label), *shown]

    rule = "|---" * (1 + grid.text_columns) + "|--:" * (len(grid.headings) - grid.text_columns)
    head = f"{line(map(markdown, [grid.corner, *grid.headings]))}{rule}|\n"
    table = f"{markdown(grid.caption)}\n\n{head}" + "".join(line(entries(row)) for row in grid.rows)
    legend = markdown(" ".join([grid.note, *grid.whole_legend]))
    return f"{table}\n{legend}\n" if legend else table
