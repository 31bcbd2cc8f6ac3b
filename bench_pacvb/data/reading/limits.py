"""How large a file may be. Each reader checks before it expands anything."""

MOST_BYTES = 10**9
MOST_ROWS = 10_000_000
MOST_COLUMNS = 100_000
#: Rows times columns. A category's indicator counts. Of a table that stays sparse, its entries.
MOST_CELLS = 100_000_000
#: In one column. A matrix's ids are no categories.
MOST_CATEGORIES = 2_000


class TooLarge(ValueError):
    """A file is past a limit."""


def check(
    source: str, *, size: int = 0, lines: int = 0, rows: int = 0, columns: int = 0, cells: int = 0
) -> None:
    """Give what is known so far. The `size` is in bytes."""
    fix = "Keep fewer rows or columns."
    if size > MOST_BYTES:
        limit = f"the limit of {MOST_BYTES / 1e9:g} GB"
        raise TooLarge(f"{source} holds more than {limit}, once it is expanded. {fix}")
    for count, most, unit in [
        (lines, MOST_ROWS, "lines"),
        (rows, MOST_ROWS, "rows"),
        (columns, MOST_COLUMNS, "columns"),
        (cells or rows * columns, MOST_CELLS, "cells"),
    ]:
        if count > most:
            raise TooLarge(f"{source} reaches {count:,} {unit}, past the limit of {most:,}. {fix}")


def check_categories(source: str, name: str, count: int) -> None:
    if count > MOST_CATEGORIES:
        raise TooLarge(
            f"The column {name!r} of {source} has {count:,} categories, past the limit of "
            f"{MOST_CATEGORIES:,}. Merge the rare ones, drop the column, or use it as the groups."
        )
