"""Find the table in rows of text: the separator, any title, the header and the row names."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from . import limits
from .table import Table, unique_names
from .values import is_missing, is_no_number, key_of, looks_like_a_number

#: The cells of each line, by its number.
Lines = dict[int, list[str]]

# Of two that fit equally the first wins, since a comma may also mark decimals.
_SEPARATORS = ("\t", ";", "::", "|", ",", " ")
_SNIFFED_LINES, _SNIFFED_COLUMNS, _SNIFFED_CHARACTERS = 200, 200, 1_000_000
_UNIT_SEPARATOR = "\x1f"
ROW_NAMES = "row names"
_MOST_TITLE_LINES = 30


class Hints(NamedTuple):
    header: bool | None = None
    #: Lines to pass over.
    skip: int = 0
    #: Those of an earlier file that this one should be like.
    columns: tuple[str, ...] = ()


def _records(text: str, separator: str, hints: Hints) -> Iterator[tuple[int, list[str]]]:
    if len(separator) > 1:
        text, separator = text.replace(separator, _UNIT_SEPARATOR), _UNIT_SEPARATOR
    lines = (line.strip(" ") for line in io.StringIO(text))
    if separator == " ":
        lines = (line.replace("\t", " ").rstrip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    # A spreadsheet that opened a file with the wrong separator saves each row as one quoted cell.
    may_be_wrapped = separator != " " and len(hints.columns) not in (1, 2)
    start = 1
    for cells in reader:
        if may_be_wrapped and len(cells) == 1 and separator in cells[0] and "\n" not in cells[0]:
            cells = next(csv.reader(cells, delimiter=separator, skipinitialspace=True))
        yield start, [cell.strip() for cell in cells]
        start = reader.line_num + 1


def _usual_width(start: str, separator: str, hints: Hints) -> tuple[int, int]:
    """The most usual number of cells in the first lines, if it is several, and how many have it."""
    try:
        records = list(itertools.islice(_records(start, separator, hints), _SNIFFED_LINES))
    except csv.Error:
        return 1, 0
    widths = Counter(len(cells) for _, cells in records if any(cells)).most_common(1)
    return widths[0] if widths and widths[0][0] > 1 else (1, 0)


def delimited_table(source: str, text: str, separator: str | None, hints: Hints) -> Table:
    start = "".join(text[:_SNIFFED_CHARACTERS].splitlines(keepends=True)[hints.skip :])
    if separator is None:
        fits = {each: _usual_width(start, each, hints)[1] for each in _SEPARATORS}
        # Spaces inside cells are common, so they separate only where nothing else can.
        if fits[" "] <= 2 * max(fits[each] for each in _SEPARATORS[:-1]):
            del fits[" "]
        separator = max(fits, key=fits.__getitem__)
    separator = separator.replace("\\t", "\t")
    limits.check(source, rows=text.count("\n"), columns=_usual_width(start, separator, hints)[0])
    if separator != " ":  # later lines may be far wider than the first
        limits.check(source, cells=text.count(separator))
    try:
        lines = dict(_records(text, separator, hints))
    except csv.Error as error:
        raise ValueError(f"{source} is not a delimited table: {error}. Is a quote open?") from None
    for number, cells in lines.items() if '"' in text else ():
        if any("\n" in cell and cell.count(separator) >= len(cells) - 1 for cell in cells):
            raise ValueError(
                f"In {source}, a quote opens on line {number} and swallows other rows."
            )
    table = table_of(source, lines, hints)
    table.separator = separator
    return table


def table_of(source: str, lines: Lines, hints: Hints) -> Table:
    lines = {number: cells for number, cells in lines.items() if any(cells) and number > hints.skip}
    if not lines:
        raise ValueError(f"{source} is empty.")
    width = max(Counter(map(len, lines.values())).items(), key=lambda item: item[::-1])[0]
    limits.check(source, rows=len(lines), columns=width)
    titles, header = _start(list(itertools.islice(lines.values(), _SNIFFED_LINES)), width, hints)
    notes = [f"Lines before {list(lines)[titles]} are a title."] if titles else []
    lines = dict(itertools.islice(lines.items(), titles, None))
    names = [""] * width
    if header:
        names = lines.pop(next(iter(lines)))
        if repeats := [number for number, cells in lines.items() if cells == names]:
            first = repeats[0]
            notes.append(f"The header is repeated {len(repeats)} times, first on line {first}.")
            lines = {number: cells for number, cells in lines.items() if cells != names}
        if len(names) == width - 1:  # R's row names, unless each row merely ends in a separator
            names = ["", *names] if any(cells[-1] for cells in lines.values()) else [*names, ""]
        names = _fitted(source, "the header", names, width)
    elif hints.header is None:
        notes.append("There is no header, so columns go by number (--header if there is one).")
    if not lines:
        raise ValueError(f"{source} has a header but no rows. If that is a row, pass --no-header.")
    rows = [_fitted(source, f"line {number}", cells, width) for number, cells in lines.items()]
    cells = np.array(rows, dtype=object)
    kept = [column for column in range(width) if names[column] or any(cells[:, column])]
    if not header:  # only its position names a column, so only padding may go
        is_expected = len(hints.columns) - width in (0, 1)
        kept = list(range(width) if is_expected else range(kept[0], kept[-1] + 1))
    names = [names[column] for column in kept]
    if header and not names[0]:
        names[0] = ROW_NAMES
    frame = pd.DataFrame(cells[:, kept], list(lines), unique_names(names), dtype=object, copy=False)
    return Table(source, frame, has_header=header, notes=notes)


def _fitted(source: str, place: str, cells: list[str], width: int) -> list[str]:
    if len(cells) < width or any(cells[width:]):
        raise ValueError(
            f"In {source}, {place} has {len(cells)} cells where most lines have {width}: it begins "
            f"{cells[0][:40]!r}. Mend or remove it, or see --separator and --skip."
        )
    return cells[:width]


def _start(rows: list[list[str]], width: int, hints: Hints) -> tuple[int, bool]:
    """How many rows are a title, and whether a header follows."""

    def is_remark(row: list[str]) -> bool:
        is_short = len(row) < width - 1 or (len(row) != width and row[0].startswith("#"))
        is_alone = width > 2 and bool(row[0]) and not any(row[1:]) and not hints.columns
        return (is_short or is_alone) and not looks_like_a_number(row[0])

    remarks = min(len(list(itertools.takewhile(is_remark, rows))), len(rows) - 1)
    if hints.header is False:
        return remarks, False
    known, filled = set(map(key_of, hints.columns)), [sum(map(bool, row)) for row in rows]
    found = None
    for index in range(min(len(rows), _MOST_TITLE_LINES)):
        row = rows[index]
        if known and 2 * len(known & set(map(key_of, row))) > filled[index] > 1:
            return index, True
        # A header fills more cells than any title above it.
        could_be = index == remarks or filled[index] > max(filled[:index], default=0)
        if could_be and index >= remarks and _is_header(row, rows[index + 1 :], bool(known)):
            found = index
    if found is not None:
        return found, True
    lacks_one_name = len(rows[remarks]) == width - 1 and not known
    return remarks, bool(hints.header) or lacks_one_name


def _is_header(first: list[str], rows: list[list[str]], needs_numbers: bool) -> bool:
    """With `needs_numbers`, only words above numbers count: few rows repeat no category."""
    if not rows:
        return not (needs_numbers or any(map(looks_like_a_number, first)))
    if _numbers_the_columns(first, rows):
        return True
    # Both ends, since names and labels stand there.
    if len(first) > _SNIFFED_COLUMNS:
        half = _SNIFFED_COLUMNS // 2
        first, *rows = (row[:half] + row[len(first) - half :] for row in [first, *rows])
    above_numbers, above_categories = [], []
    for name, column in zip(first, itertools.zip_longest(*rows, fillvalue=""), strict=False):
        cells = [cell for cell in column if not is_missing(cell)]
        if not cells or is_no_number(name):
            continue
        if 2 * sum(map(looks_like_a_number, cells)) > len(cells):
            above_numbers.append(not looks_like_a_number(name))
        elif len(keys := set(map(key_of, cells))) <= max(2, len(cells) // 2):
            above_categories.append(key_of(name) not in keys)
    if len(above_numbers) > 2 and all(above_numbers):  # a name may also be one of its categories
        return True
    if above_categories and not any(above_categories):
        return False
    # One word among numbers is a mistake in a row, and one new category is only a rare one.
    if above_numbers:
        return 2 * sum(above_numbers) >= len(above_numbers)
    is_plausible = all(first[1:]) and not any(map(looks_like_a_number, first))
    return is_plausible and not needs_numbers and 2 * sum(above_categories) >= len(above_categories)


def _numbers_the_columns(first: list[str], rows: list[list[str]]) -> bool:
    """Years, or a bare array's columns. A short 1, 2, 3 must be unlike the rows beneath it."""
    if not _counts_up(first) or any(map(_counts_up, rows if len(first) > 2 else [])):
        return False
    cells = [cell for cell in first if cell]
    start = int(cells[0])
    if len(cells) > 2 and (start == 0 or start > 1000 or (start == 1 and len(cells) > 5)):
        return True
    columns = [column for name, *column in zip(first, *rows, strict=False) if name]
    columns = [column for column in columns if not all(map(is_no_number, column))]
    words = sum(not any(map(looks_like_a_number, column)) for column in columns)
    fractions = sum(not any(cell.lstrip("-").isdecimal() for cell in column) for column in columns)
    return start <= 1 and len(rows) > 2 and (words > 0 or fractions > 1)


def _counts_up(row: list[str]) -> bool:
    cells = [cell for cell in row if cell]
    if len(cells) < 2 or not all(cell.isdecimal() for cell in cells):
        return False
    return cells == [str(int(cells[0]) + n) for n in range(len(cells))]
