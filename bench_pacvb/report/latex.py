"""The report's tables for LaTeX, with booktabs."""

from collections.abc import Iterable

from ..escaping import latex
from .summary import Grid


def latex_tables(grids: Iterable[tuple[str, Grid]]) -> str:
    """Each grid under its caption, to copy or to \\input."""
    return "% Needs \\usepackage{booktabs} and \\usepackage[T1]{fontenc}.\n" + "".join(
        _table(caption, grid) for caption, grid in grids
    )


def _line(cells: Iterable[str]) -> str:
    return " & ".join(map(latex, cells)) + " \\\\"


def _table(caption: str, grid: Grid) -> str:
    lines = [
        "",
        f"\\noindent {latex(caption)}",
        "",
        f"\\noindent\\begin{{tabular}}{{l{'r' * len(grid.headings)}}}",
        "\\toprule",
        _line(["backend", *grid.headings]),
        "\\midrule",
        *(_line([row.method + " !" * row.has_alarm, *row.values]) for row in grid.rows),
        "\\bottomrule",
        "\\end{tabular}\\bigskip",
    ]
    return "\n".join(lines) + "\n"
