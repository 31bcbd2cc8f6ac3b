"""Find the table in rows of text: the separator, any title, the header and the row names."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator

import pandas as pd

from .table import Table, key_of, unique_names
from .values import is_missing, is_no_number, looks_like_a_number

#: The cells of each line, by its number.
Lines = dict[int, list[str]]

# Of two that fit equally the first wins, since a comma may also mark decimals.
_SEPARATORS = ("\t", ";", "::", "|", ",", " ")
_SNIFFED_LINES = 200
_UNIT_SEPARATOR = "\x1f"
ROW_NAMES = "row names"


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    if len(separator) > 1:
        text, separator = text.replace(separator, _UNIT_SEPARATOR), _UNIT_SEPARATOR
    lines = (line.strip(" ") for line in io.StringIO(text, newline=None))
    if separator == " ":
        lines = (line.replace("\t", " ").rstrip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 1
    for cells in reader:
        yield start, [cell.strip() for cell in cells]
        start = reader.line_num + 1


def _regularity(text: str, separator: str) -> int:
    """How many of the first lines have the most usual number of cells, if that is several."""
    try:
        rows = [cells for _, cells in itertools.islice(_records(text, separator), _SNIFFED_LINES)]
    except csv.Error:
        return 0
    widths = Counter(len(cells) for cells in rows if any(cells)).most_common(1)
    return widths[0][1] if widths and widths[0][0] > 1 else 0


def delimited_table(source: str, text: str, separator: str | None, header: bool | None) -> Table:
    if separator is None:
        start = text[:1_000_000]
        fits = {each: _regularity(start, each) for each in _SEPARATORS}
        # Spaces inside cells are common, so they separate only where nothing else can.
        fits[" "] *= fits[" "] > 2 * max(fits[each] for each in _SEPARATORS[:-1])
        separator = max(fits, key=fits.__getitem__)
    try:
        lines = dict(_records(text, separator.replace("\\t", "\t")))
    except csv.Error as error:
        raise ValueError(f"{source} is not a delimited table: {error}. Is a quote open?") from None
    table = table_of(source, lines, header)
    table.separator = separator
    return table


def table_of(source: str, lines: Lines, header: bool | None) -> Table:
    lines = {number: cells for number, cells in lines.items() if any(cells)}
    if not lines:
        raise ValueError(f"{source} is empty.")
    width = max(Counter(map(len, lines.values())).items(), key=lambda item: item[::-1])[0]
    notes = []
    if titles := _title_lines(lines, width):
        notes.append(f"Lines up to {titles[-1]} are a title.")
        lines = {number: lines[number] for number in lines if number > titles[-1]}
    first, *others = lines.values()
    lacks_one_name = len(first) == width - 1 and not any(map(looks_like_a_number, first))
    if header is None:
        header = lacks_one_name or _is_header(first, others[:_SNIFFED_LINES])
        if not header:
            notes.append("There is no header, so columns go by number (--header if there is one).")
    names = [""] * width
    if header:
        names = lines.pop(next(iter(lines)))
        if repeats := [number for number, cells in lines.items() if cells == names]:
            notes.append(
                f"The header is repeated {len(repeats)} times, first on line {repeats[0]}."
            )
            lines = {number: cells for number, cells in lines.items() if cells != names}
        if lacks_one_name:  # unless each row merely ends in a separator
            names = [*names, ""] if not any(cells[-1] for cells in lines.values()) else ["", *names]
        names = _fitted(source, "the header", names, width)
    if not lines:
        raise ValueError(f"{source} has a header but no rows.")
    rows = [_fitted(source, f"line {number}", cells, width) for number, cells in lines.items()]
    cells = pd.DataFrame(rows, index=list(lines), dtype=object)
    kept = [column for column in cells if names[column] or cells[column].any()]
    names = [names[column] for column in kept]
    if header and not names[0]:
        names[0] = ROW_NAMES
    return Table(source, cells[kept].set_axis(unique_names(names), axis=1), header, notes)


def _fitted(source: str, place: str, cells: list[str], width: int) -> list[str]:
    if len(cells) < width or any(cells[width:]):
        raise ValueError(
            f"In {source}, {place} has {len(cells)} cells where most lines have {width}: it begins "
            f"{cells[0][:40]!r}. Mend or remove it, or name another --separator."
        )
    return cells[:width]


def _title_lines(lines: Lines, width: int) -> list[int]:
    """Leading lines of text that fill far fewer cells than a row does."""
    start = list(itertools.islice(lines.items(), _SNIFFED_LINES))
    fullest = max(sum(map(bool, cells)) for _, cells in start)

    def is_title(line: tuple[int, list[str]]) -> bool:
        filled = [cell for cell in line[1] if cell]
        is_short = len(line[1]) < width - 1 or (len(line[1]) != width and filled[0][0] == "#")
        is_sparse = len(filled) <= max(1, fullest // 3) < fullest
        return (is_short or is_sparse) and not looks_like_a_number(filled[0])

    titles = [number for number, _ in itertools.takewhile(is_title, start)]
    return titles if len(titles) < len(start) else []


def _is_header(first: list[str], rows: list[list[str]]) -> bool:
    if not rows:
        return not any(map(looks_like_a_number, first))
    # As pandas writes the columns of a bare array.
    if len(first) > 2 and [cell for cell in first if cell] in (
        [str(number) for number in range(len(first) - skipped)] for skipped in (0, 1)
    ):
        return True
    above_numbers, above_categories = [], []
    for name, column in zip(first, itertools.zip_longest(*rows, fillvalue=""), strict=False):
        cells = [cell for cell in column if not is_missing(cell)]
        if not cells or is_no_number(name):
            continue
        if 2 * sum(map(looks_like_a_number, cells)) > len(cells):
            above_numbers.append(not looks_like_a_number(name))
        elif len(keys := set(map(key_of, cells))) <= max(2, len(cells) // 2):
            above_categories.append(key_of(name) not in keys)
    # One word among numbers is a mistake in a row, and one new category is only a rare one.
    strangers = above_numbers or above_categories
    return 2 * sum(strangers) >= len(strangers) + bool(above_categories and not above_numbers)
