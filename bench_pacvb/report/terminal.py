"""The comparison as text."""

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .summary import LEGEND, summaries


def print_comparison(table: pd.DataFrame, console: Console) -> None:
    for case in summaries(table, brief=True):
        console.print()
        console.print(Text(case.title, style="bold"))
        console.print(case.size)
        if case.rows:
            grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
            grid.add_column("backend", overflow="fold")
            for heading in case.headings:
                first, _, rest = heading.partition(" ")
                grid.add_column(f"{first}\n{rest}".strip(), justify="right", overflow="fold")
            for row in case.rows:
                grid.add_row(Text(row.method + " !" * row.has_alarm), *map(Text, row.values))
            console.print(grid)
        for note in case.notes:
            console.print(Text(f"  {note}", style="dim"))
    console.print()
    console.print(LEGEND, soft_wrap=False)
