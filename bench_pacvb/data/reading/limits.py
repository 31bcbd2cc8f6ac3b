"""How large a file may be. Each reader checks before it expands anything."""

MOST_BYTES = 10**9
MOST_ROWS = 10_000_000
MOST_COLUMNS = 100_000
#: Rows times columns. A zero that the file leaves out counts, and so does a category's indicator.
MOST_CELLS = 100_000_000
#: In one column. A matrix's ids are no categories.
MOST_CATEGORIES = 2_000


class TooLarge(ValueError):
    """A file is past a limit."""


def check_bytes(source: str, count: int) -> None:
    if count > MOST_BYTES:
        raise TooLarge(
            f"{source} holds more than the limit of {MOST_BYTES / 1e9:g} GB, once it is expanded. "
            "Keep fewer rows or columns."
        )


def check_lines(source: str, count: int) -> None:
    _check(source, count, MOST_ROWS, "lines")


def check_cells(source: str, count: int) -> None:
    _check(source, count, MOST_CELLS, "cells")


def check_shape(source: str, rows: int, columns: int) -> None:
    _check(source, rows, MOST_ROWS, "rows")
    _check(source, columns, MOST_COLUMNS, "columns")
    check_cells(source, rows * columns)


def _check(source: str, count: int, most: int, unit: str) -> None:
    if count > most:
        raise TooLarge(
            f"{source} reaches {count:,} {unit}, past the limit of {most:,}. "
            "Keep fewer rows or columns."
        )


def check_categories(source: str, name: str, count: int) -> None:
    if count > MOST_CATEGORIES:
        raise TooLarge(
            f"The column {name!r} of {source} has {count:,} categories, past the limit of "
            f"{MOST_CATEGORIES:,}. Merge the rare ones, drop the column, or use it as the groups."
        )
