"""The comparison as text."""

import textwrap
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from .cards import cards, glossary
from .grid import Grid
from .machines import once
from .naming import displayed
from .over_seeds import LEGEND, alarmed
from .sections import Section
from .summary import mishap_grid
from .verdicts import Verdict
from .wording import VERDICT_TABLE

# The widths at which labels and entries wrap: the first that lets a table fit, or else the last.
_WIDTHS = ((44, 30), (24, 18), (20, 11))
_WIDEST_PROSE = 110


def print_report(sections: Sequence[Section], console: Console, *, verbose: bool) -> None:
    """The verdicts, as on the page, and whatever else a user must not miss.

    `verbose` adds every verdict's row, the leaderboard and, for one suite, each case's tables.
    """
    verdicts = [verdict for section in sections for verdict in section.verdicts]
    if verdicts:
        _print_cards(verdicts, console)
    has_tables = False
    for section in sections:
        grids, notices = _grids(section, verbose), list(_notices(section))
        # A suite with nothing to open with would otherwise print no result at all.
        shows_cases = len(sections) == 1 and (verbose or not section.opening)
        if len(sections) > 1 and (grids or notices):
            console.print(Text(f"\n{section.name}: {section.suite.title}", style="bold underline"))
        if shows_cases:
            _print_cases(section, console)
        for grid in grids:
            console.print(Text(f"\n{grid.caption}", style="bold"), soft_wrap=False)
            _print_grid(grid, console)
        if notices and not shows_cases:
            console.print("\n" + "\n".join(notices))
        has_tables = has_tables or shows_cases or bool(grids)
    if has_tables:
        console.print(f"\n{LEGEND}", soft_wrap=False)


def _print_cards(verdicts: Sequence[Verdict], console: Console) -> None:
    width = min(console.width, _WIDEST_PROSE)

    def paragraph(text: str, indent: str, style: str = "") -> None:
        lines = textwrap.indent(_wrapped(text, width - len(indent)), indent)
        console.print(Text(lines, style=style))

    for card in cards(verdicts, problems=()):
        console.print(Text(f"\n{card.title}", style="bold"))
        paragraph(card.sentences, "  ")
        for topic, text in card.figures.items():
            paragraph(f"{topic}: {text}", "    ", "dim")
    console.print()
    paragraph(glossary(verdicts), "", "dim")


def _grids(section: Section, verbose: bool) -> list[Grid]:
    grids = section.opening
    if not verbose:
        grids = [grid for grid in grids if grid.name != VERDICT_TABLE]
        if section.suite.speed_targets:
            grids = [grid for grid in grids if grid.name.startswith("targets")]
    if verbose or section.every_cell["is_users_backend"].any():
        return list(filter(None, [*grids, section.leaderboard.brief()]))
    return grids


def _notices(section: Section) -> Iterator[str]:
    """What went wrong. A bundled backend that does not apply to a case is no news."""
    cells = once(displayed(section.every_cell))
    is_lost = (cells["status"] != "ok") & (
        (cells["status"] != "skipped") | cells["is_users_backend"]
    )
    for row in mishap_grid(cells[is_lost]).rows:
        methods, status, reason, count = row.values
        yield f"{methods} on {row.label}: {status} ({count} of the cells), {reason}"
    if skipped := ((cells["status"] == "skipped") & ~is_lost).sum():
        yield f"Skipped: {skipped} of the cells. The page says why."
    if methods_with_alarms := ", ".join(cells.loc[alarmed(cells), "method"].unique()):
        yield f"Alarms were raised by {methods_with_alarms}. The page says where, and why."
    if stale := cells["stale"].sum():
        yield f"The code has changed since {stale} of the cells ran. --refresh runs them again."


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
