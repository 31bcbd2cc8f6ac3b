"""Tables as CSV, Markdown and LaTeX."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from .._support.escaping import inert_csv, latex, markdown
from .grid import Grid

_HEADING_WIDTH = 14
_TEXT_WIDTH = 34
_LINES_TO_A_PAGE = 36
# A table that is wider than the line shrinks to fit it.
_LATEX_TOP = r"""% Needs \usepackage{booktabs,graphicx} and \usepackage[T1]{fontenc}.
\providecommand{\benchfit}[1]{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}}
"""


def exported(grids: Sequence[Grid], legend: str) -> dict[str, str]:
    """The text of one file of each kind, by its suffix."""
    notes = [legend] if any(grid.follows_legend for grid in grids) else []
    comments = [f"% {latex(note)}\n" for note in notes]
    frames = [pd.DataFrame(_lines(grid), columns=[grid.corner, *grid.headings]) for grid in grids]
    frame = pd.concat(frames, keys=[grid.caption for grid in grids], names=["table"])
    return {
        "csv": inert_csv(frame.reset_index("table", drop=len(grids) == 1)),
        "md": "\n".join([*map(_markdown_table, grids), *(f"{markdown(note)}\n" for note in notes)]),
        "tex": "".join([_LATEX_TOP, *comments, *map(_latex_table, grids)]),
    }


def _lines(grid: Grid) -> list[list[str]]:
    return [[row.marked_label, *row.values] for row in grid.rows]


def _sides(grid: Grid) -> str:
    """For each column, l or r: words keep left, and numbers right."""
    return "l" * (1 + grid.text_columns) + "r" * (len(grid.headings) - grid.text_columns)


def _markdown_table(grid: Grid) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(markdown, cells))} |\n"

    rule = "".join("|---" if side == "l" else "|--:" for side in _sides(grid))
    head = f"{markdown(grid.caption)}\n\n{line([grid.corner, *grid.headings])}{rule}|\n"
    return head + "".join(map(line, _lines(grid)))


def _stacked(text: str, width: int, side: str, base: str) -> str:
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    if len(lines) < 2:
        return re.sub(r"^-(?=\d)", "$-$", latex(text))  # a minus sign, not a hyphen
    stack = r" \\ ".join(map(latex, lines))
    return rf"\begin{{tabular}}[{base}]{{@{{}}{side}@{{}}}}{stack}\end{{tabular}}"


def _pages(rows: Iterable[list[str]]) -> Iterator[list[list[str]]]:
    """A tabular cannot break, so a long table becomes several."""
    page, height = list[list[str]](), 0
    for row in rows:
        page.append(row)
        height += 1 + max(map(len, row)) // _TEXT_WIDTH
        if height >= _LINES_TO_A_PAGE:
            yield page
            page, height = [], 0
    if page:
        yield page


def _latex_table(grid: Grid) -> str:
    sides = _sides(grid)

    def line(cells: Iterable[str], width: int, base: str) -> str:
        stacks = (_stacked(cell, width, s, base) for cell, s in zip(cells, sides, strict=True))
        return " & ".join(stacks) + r" \\"

    lines = ["", rf"\par\noindent {latex(grid.caption)}\par\nobreak\smallskip"]
    for rows in _pages(_lines(grid)):
        lines += [
            rf"\noindent\benchfit{{\begin{{tabular}}{{{sides}}}",
            r"\toprule",
            line([grid.corner, *grid.headings], _HEADING_WIDTH, "b"),
            r"\midrule",
            *(line(row, _TEXT_WIDTH, "t") for row in rows),
            r"\bottomrule",
            r"\end{tabular}}\par\bigskip",
        ]
    return "\n".join(lines) + "\n"
