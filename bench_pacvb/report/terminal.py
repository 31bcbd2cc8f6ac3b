"""The comparison as text."""

import textwrap
from collections.abc import Sequence

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .summary import LEGEND, Grid, summaries


def print_comparison(table: pd.DataFrame, headline: Sequence[Grid], console: Console) -> None:
    for case in summaries(table, brief=True):
        console.print()
        console.print(Text(case.title, style="bold"))
        console.print(case.size)
        for grid in case.grids:
            if grid.caption:
                console.print(Text(f"\n{grid.caption}", style="italic"))
            console.print(_table(grid))
        for note in case.notes:
            console.print(Text(f"  {note}", style="dim"))
    for grid in headline:
        console.print(Text(f"\n{grid.caption}", style="bold"), soft_wrap=False)
        console.print(_table(grid))
    console.print()
    console.print(LEGEND, soft_wrap=False)


def _table(grid: Grid) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    table.add_column("backend", overflow="fold")
    for heading in grid.headings:
        two_lines = textwrap.fill(heading, max(len(heading) * 2 // 3, 4), break_long_words=False)
        table.add_column(two_lines, justify="right", overflow="fold")
    for row in grid.rows:
        table.add_row(Text(row.method + " !" * row.has_alarm), *map(Text, row.values))
    return table
