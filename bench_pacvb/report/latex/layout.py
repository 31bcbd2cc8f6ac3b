"""Wrap a table's text and split it into parts, each of which fits a column of a page."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..grid import Grid
from .wrapping import LINE_HEIGHT, width_of, wrapped

COLUMN_GAP, ROW_GAP = 8, 2.5
#: What a part's rules and the space after it add to its height, in lines.
_LINES_OF_RULES = 2.5
#: A split hinders the reader, so it must save this many lines more than it costs.
_LINES_FOR_A_SPLIT = 3
#: A label above its row is less usual than one beside it, so it must save a share of the lines.
_COST_OF_TITLES = 1.25
#: Of the column. A title is in italics, which are wider.
_TITLE_SHARE = 0.92
#: The widths at which labels and entries may wrap, in points. In a tie the widest is taken.
_LABEL_WIDTHS = (240, 170, 130, 100, 80, 60, 45)
_ENTRY_WIDTHS = (240, 200, 170, 140, 120, 105, 95, 85, 75, 65, 55, 48, 42, 36, 30, 24)
#: A row cannot break, so a longer text, such as an error's, would not fit on a page.
_MOST_LETTERS = 500


class Cell(NamedTuple):
    lines: tuple[str, ...]
    is_bold: bool = False


class Column(NamedTuple):
    #: Among the values of a row, or −1 for the rows' labels.
    place: int
    heading: Cell
    cells: tuple[Cell, ...]
    width: float


class Part(NamedTuple):
    """Some rows of some columns."""

    columns: Sequence[Column]
    rows: Sequence[int]
    #: The lines of each row's label, if labels stand above the rows as titles, and not beside them.
    labels: Sequence[tuple[str, ...]] = ()

    @property
    def titles(self) -> dict[int, tuple[str, ...]]:
        """By the row that each stands above. Rows with one label share a title."""
        groups = itertools.groupby(self.rows, self.labels.__getitem__) if self.labels else ()
        return {next(rows): label for label, rows in groups}

    @property
    def is_spaced(self) -> bool:
        """Rows of several lines need a gap between them, to be told apart."""
        return bool(self.labels) or self._lines_of_rows() > len(self.rows)

    @property
    def height(self) -> float:
        """In lines."""
        heading = max(len(column.heading.lines) for column in self.columns)
        titles = sum(map(len, self.titles.values()))
        gaps = len(self.rows) * ROW_GAP / LINE_HEIGHT if self.is_spaced else 0
        return _LINES_OF_RULES + heading + titles + self._lines_of_rows() + gaps

    def _lines_of_rows(self) -> int:
        return sum(max(len(each.cells[row].lines) for each in self.columns) for row in self.rows)


def parts_of(grid: Grid, width: float, most_lines: float) -> list[Part]:
    """Of all the ways to wrap the text and to split the columns, that with the fewest lines."""

    def cost(parts: list[Part]) -> float:
        lines = sum(part.height + _LINES_FOR_A_SPLIT for part in parts)
        return lines * (_COST_OF_TITLES if parts[0].labels else 1)

    tall = min(_splits(grid, width), key=cost)
    return [part for whole in tall for part in _split_by_rows(whole, most_lines)]


def _splits(grid: Grid, width: float) -> Iterator[list[Part]]:
    """Each part repeats what names the rows: a column of labels, titles, or both."""
    titles = [_cell(row.marked_label, _TITLE_SHARE * width).lines for row in grid.rows]
    # Where labels repeat, the first column of words tells the rows apart.
    is_grouped = grid.text_columns > 0 and len(set(titles)) < len(titles)
    key = 0 if is_grouped else -1
    keys = dict.fromkeys(_column(grid, key, limit) for limit in _LABEL_WIDTHS)
    namings = [([column], titles if is_grouped else []) for column in keys]
    namings += [] if is_grouped else [([], titles)]

    places = range(key + 1, len(grid.headings))
    filled = {
        place: {line for line, row in enumerate(grid.rows) if row.values[place] != "–"}
        for place in places
    }
    blank = set(range(len(grid.rows))).difference(*filled.values())

    def rows_of(run: list[Column]) -> Sequence[int]:
        """Without a row whose values are all in other parts."""
        rows = blank.union(*(filled[column.place] for column in run))
        return sorted(rows) or range(len(grid.rows))

    wrappings = (tuple(_column(grid, place, limit) for place in places) for limit in _ENTRY_WIDTHS)
    for columns, (first, labels) in itertools.product(dict.fromkeys(wrappings), namings):
        room = width - (first[0].width if first else -COLUMN_GAP)
        if (first or columns) and all(COLUMN_GAP + column.width <= room for column in columns):
            yield [Part([*first, *run], rows_of(run), labels) for run in _even_runs(columns, room)]


def _split_by_rows(whole: Part, most_lines: float) -> Iterator[Part]:
    """Parts of even height leave no stray row on a page of its own."""
    even = whole.height / math.ceil(whole.height / most_lines)
    part = whole._replace(rows=[])
    for row in whole.rows:
        longer = part._replace(rows=[*part.rows, row])
        if part.rows and (longer.height > most_lines or part.height > even + _LINES_OF_RULES):
            yield part
            longer = part._replace(rows=[row])
        part = longer
    yield part


def _cell(text: str, width: float, is_bold: bool = False) -> Cell:
    shown = text if len(text) <= _MOST_LETTERS else f"{text[:_MOST_LETTERS]}…"
    return Cell(wrapped(shown, width, is_bold), is_bold)


def _column(grid: Grid, place: int, limit: float) -> Column:
    def width(*cells: Cell) -> float:
        return max(width_of(line, each.is_bold) for each in cells for line in each.lines)

    if place < 0:
        title, cells = grid.corner, [_cell(row.marked_label, limit) for row in grid.rows]
    else:
        title = grid.headings[place]
        cells = [_cell(row.values[place], limit, place in row.best) for row in grid.rows]
    heading = _cell(title, max(limit, width(*cells)))
    return Column(place, heading, tuple(cells), width(heading, *cells))


def _even_runs(columns: Sequence[Column], room: float) -> list[list[Column]]:
    """As few runs as fit the room, with no more columns in any than that takes."""
    fewest = len(list(_runs(columns, room, len(columns))))
    tries = (list(_runs(columns, room, most)) for most in range(1, len(columns) + 2))
    return next(runs for runs in tries if len(runs) == fewest)


def _runs(columns: Sequence[Column], room: float, most: int) -> Iterator[list[Column]]:
    run: list[Column] = []
    for column in columns:
        is_too_wide = sum(COLUMN_GAP + each.width for each in [*run, column]) > room
        if run and (is_too_wide or len(run) == most):
            yield run
            run = []
        run.append(column)
    yield run
