"""The text of a LaTeX file of tables, for \\input."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ..._support.escaping import file_stem, latex, with_known_letters
from ..grid import Grid
from .layout import COLUMN_GAP, ROW_GAP, Cell, Part, parts_of
from .wrapping import FONT_SIZE, LINE_HEIGHT, width_of

#: In points, a little under the column of an article with two of them (on A4) and with one.
_NARROW, _WIDE = 220, 342
#: An article's text is 548 points high at the least.
_FLOAT_HEIGHT = 500
#: A caption is in the document's own type, which may be of 12 points on lines of 14.5.
_CAPTION_SCALE, _CAPTION_LINE_HEIGHT = 1.4, 14.5
#: Of a caption with more letters, all but the first sentence goes under the table.
_LONGEST_CAPTION = 160
#: In letters. A longer word may break after its parts, and one of twice that anywhere.
_LONGEST_WORD = 13
_FEWEST_LINES = 12
#: LaTeX can keep only some fifty floats waiting, so a file with more than this places its own.
_MANY_FLOATS = 10
#: In print, the mark of an estimate. A plain tilde sits too high to be noticed.
_ABOUT = "\N{TILDE OPERATOR}"

_TOP = rf"""% Needs \usepackage{{booktabs,graphicx}} and \usepackage[T1]{{fontenc}}.
% Define any of these commands before the \input to change it.
\providecommand{{\benchfont}}{{\fontsize{{{FONT_SIZE}}}{{{LINE_HEIGHT}}}\selectfont}}
\providecommand{{\benchbest}}[1]{{{{\bfseries\boldmath#1}}}}
\providecommand{{\benchlines}}[3]{{\begin{{tabular}}[#1]{{@{{}}#2@{{}}}}#3\end{{tabular}}}}
\providecommand{{\benchlegend}}[1]{{{{\raggedright#1\par}}}}
\providecommand{{\benchbody}}[1]{{\benchfont\frenchspacing\centering
  \setlength{{\tabcolsep}}{{{COLUMN_GAP // 2}pt}}#1\par}}
"""
_TOP += r"""% A wider font or a narrower column than an article's makes a table shrink to fit.
\providecommand{\benchfit}[1]{\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{#1}}
% Its arguments are the caption as a command, the caption as text, and the table.
% Inside a float or a box of yours, the table stays there and takes no number.
\providecommand{\benchtable}[3]{\par
  \ifinner\noindent\begin{minipage}{\linewidth}#2\par\smallskip\benchbody{#3}\end{minipage}\par\medskip
  \else\begin{table}[htbp]#1\par\smallskip\benchbody{#3}\end{table}
    % LaTeX stops if too many floats wait, or follow one another with no text between them.
    \expandafter\ifx\csname @freelist\endcsname\empty\clearpage\fi
    \ifnum\deadcycles>60 \clearpage\fi
  \fi}
"""


def latex_file(grids: Sequence[Grid], stem: str) -> str:
    """`stem` is the file's name, SUITE-NAME, which no other file of the report has."""
    tables, floats = [], 0
    for grid, label in zip(grids, _labels(grids, stem), strict=True):
        narrow, wide = (list(_floats(grid, label, width)) for width in (_NARROW, _WIDE))
        floats += len(narrow)
        if narrow != wide:
            narrow = [rf"\ifdim\linewidth<{_WIDE}pt % for a narrow column", *narrow]
            narrow += [r"\else % for a wide column", *wide, r"\fi"]
        tables.append("\n".join(["", *narrow, ""]))
    ending = "\\ifinner\\else\\clearpage\\fi\n" if floats > _MANY_FLOATS else ""
    return _TOP + "".join(tables) + ending


def _labels(grids: Sequence[Grid], stem: str) -> Iterator[str]:
    """A table that shares its file goes by its name, so that adding a case changes no label."""
    seen = Counter[str]()
    for grid in grids:
        name = file_stem(grid.name)
        seen[name] += 1
        own = "" if name == stem.split("-")[1] else f":{name}"
        number = f"::{seen[name]}" if seen[name] > 1 else ""
        yield f"tab:{stem}{own}{number}"


def _floats(grid: Grid, label: str, width: float) -> Iterator[str]:
    """The first has the caption, and any others continue it under the same number."""
    caption, rest = grid.caption, list[str]()
    if len(caption) > _LONGEST_CAPTION:
        caption, *rest = re.split(r"(?<=\.) (?=[A-Z])", caption, maxsplit=1)
    notes = [*rest, grid.note]
    most_lines = _lines_for_parts(caption, " ".join([*notes, *grid.whole_legend]), width)
    for number, parts in enumerate(_pages(parts_of(grid, width, most_lines), most_lines)):
        shown = [
            (grid.rows[row], column.place)
            for part in parts
            for row in part.rows
            for column in part.columns
            if column.place >= 0
        ]
        said = [] if number else map(_prose, filter(None, notes))
        legend = " ".join([*said, *map(_on_a_mark, grid.legend(shown))])
        body = [_tabular(grid, part) for part in parts]
        body += [rf"\benchlegend{{{legend}}}"] if legend else []
        head = rf"{{\caption{{{_prose(caption)}}}\label{{{label}}}}}" + f"\n  {{{_prose(caption)}}}"
        if number:
            head = r"{\centering\tablename~\thetable, continued}{}"
        yield "\n".join([rf"\benchtable{head}{{%", *body, "}"])


def _lines_for_parts(caption: str, legend: str, width: float) -> float:
    """What the caption and the legend leave of a page. Their lines are never quite full."""
    caption_lines = math.ceil(_CAPTION_SCALE * width_of(f"Table 100: {caption}") / (0.9 * width))
    legend_lines = math.ceil(width_of(legend) / (0.9 * width))
    left = (_FLOAT_HEIGHT - _CAPTION_LINE_HEIGHT * caption_lines) / LINE_HEIGHT - legend_lines
    return max(left, _FEWEST_LINES)


def _pages(parts: Sequence[Part], most_lines: float) -> Iterator[list[Part]]:
    page: list[Part] = []
    for part in parts:
        if page and sum(each.height for each in [*page, part]) > most_lines:
            yield page
            page = []
        page.append(part)
    yield page


def _tabular(grid: Grid, part: Part) -> str:
    sides = ["l" if column.place < grid.text_columns else "r" for column in part.columns]
    headings = (
        _stacked(list(map(latex, column.heading.lines)), "b", side)
        for column, side in zip(part.columns, sides, strict=True)
    )
    is_spaced, titles = part.is_spaced, part.titles
    lines = [rf"\benchfit{{\begin{{tabular}}{{@{{}}{''.join(sides)}@{{}}}}", r"\toprule"]
    lines += [" & ".join(headings) + r" \\", r"\midrule"]
    for row in part.rows:
        if is_spaced and row != part.rows[0]:
            lines.append(rf"\addlinespace[{ROW_GAP}pt]")
        if title := titles.get(row):
            text = _stacked(list(map(latex, title)), "t", "l")
            lines.append(rf"\multicolumn{{{len(sides)}}}{{@{{}}l@{{}}}}{{\itshape {text}}} \\")
        cells = (column.cells[row] for column in part.columns)
        lines.append(" & ".join(map(_cell, cells, sides)) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}\par\smallskip"])


def _cell(cell: Cell, side: str) -> str:
    text = _stacked(list(map(latex if side == "l" else _number, cell.lines)), "t", side)
    return rf"\benchbest{{{text}}}" if cell.is_bold else text


def _stacked(lines: Sequence[str], base: str, side: str) -> str:
    stack = r" \\ ".join(lines)
    return rf"\benchlines{{{base}}}{{{side}}}{{{stack}}}" if len(lines) > 1 else stack


def _number(text: str) -> str:
    """With minus signs for hyphens, and powers of ten for exponents."""
    signed = re.sub(r"(?<![\w.])-(?=\d)", "−", text).replace("~", _ABOUT)
    return re.sub(
        r"(?<=\d)e([+-]\d+)\b", lambda power: rf"$\cdot10^{{{int(power[1])}}}$", latex(signed)
    )


def _on_a_mark(sentence: str) -> str:
    """The mark that starts it is as in the entries, and never ends a line."""
    return _prose(sentence.replace("~", _ABOUT)).replace(" ", "~", 1)


def _prose(text: str) -> str:
    """TeX breaks these lines, so a long word, such as a path, is told where it may break."""

    def breakable(word: str) -> str:
        parts = re.split(r"(?<=[=_/])(?=.)", word) if len(word) > _LONGEST_WORD else [word]
        pieces = [
            piece
            for part in parts
            for piece in (re.findall(".{1,6}", part) if len(part) > 2 * _LONGEST_WORD else [part])
        ]
        return r"\allowbreak{}".join(map(latex, pieces))

    return " ".join(map(breakable, with_known_letters(text).split())).replace(" = ", "~=~")
