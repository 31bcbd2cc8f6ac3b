"""The comparison as text."""

import textwrap
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from .grid import Grid
from .over_seeds import LEGEND
from .sections import Section

# The widths at which labels and entries wrap: the first that lets a table fit, or else the last.
_WIDTHS = ((44, 30), (24, 18), (20, 11))


def print_report(sections: Sequence[Section], console: Console) -> None:
    """Of several suites, only the opening tables."""
    for section in sections:
        if len(sections) == 1:
            _print_cases(section, console)
        elif section.opening:
            console.print(Text(f"\n{section.name}: {section.suite.title}", style="bold underline"))
        brief = section.leaderboard.brief() if len(sections) == 1 else None
        for grid in filter(None, [*section.opening, brief]):
            console.print(Text(f"\n{grid.caption}", style="bold"), soft_wrap=False)
            _print_grid(grid, console)
    console.print(f"\n{LEGEND}", soft_wrap=False)


def _print_cases(section: Section, console: Console) -> None:
    for case in section.brief_cases:
        console.print(Text(f"\n{case.title}", style="bold"))
        console.print(case.size)
        for grid in case.grids:
            if grid.caption:
                console.print(Text(f"\n{grid.caption}", style="italic"))
            _print_grid(grid, console)
        for note in case.notes:
            console.print(Text(f"  {note}", style="dim"))


def _print_grid(grid: Grid, console: Console) -> None:
    if not grid.rows:
        return
    for label_width, entry_width in _WIDTHS:
        labels = [_wrapped(row.marked_label, label_width) for row in grid.rows]
        columns = [
            [
                _wrapped(heading, min(entry_width, max(len(heading) * 2 // 3, 4))),
                *(_wrapped(row.values[place], entry_width) for row in grid.rows),
            ]
            for place, heading in enumerate(grid.headings)
        ]
        runs = list(_fitting(columns, console.width - _width([grid.corner, *labels])))
        if len(runs) == 1:
            break
    for places in runs:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        table.add_column(grid.corner, overflow="fold")
        for place in places:
            side: JustifyMethod = "left" if place < grid.text_columns else "right"
            table.add_column(Text(columns[place][0]), justify=side, overflow="fold")
        for line, label in enumerate(labels, start=1):
            table.add_row(Text(label), *(Text(columns[place][line]) for place in places))
        console.print(table)


def _wrapped(text: str, width: int) -> str:
    """A margin stays beside its ±."""
    glued = text.replace("± ", "±\N{NO-BREAK SPACE}")
    lines = textwrap.fill(glued, width, break_long_words=False, break_on_hyphens=False)
    return lines.replace("\N{NO-BREAK SPACE}", " ")


def _width(column: Sequence[str]) -> int:
    return max(len(line) for text in column for line in text.split("\n"))


def _fitting(columns: Sequence[Sequence[str]], room: int) -> Iterator[list[int]]:
    """The places of the columns, in runs that fit the terminal."""
    run: list[int] = []
    for place in range(len(columns)):
        if run and sum(_width(columns[each]) + 2 for each in [*run, place]) > room:
            yield run
            run = []
        run.append(place)
    yield run
