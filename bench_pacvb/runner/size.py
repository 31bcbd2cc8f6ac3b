"""The limit on a suite's cells, checked by counting before anything is expanded."""

import math
from collections.abc import Collection
from typing import Any

MOST_CELLS = 100_000


def check_cell_count(count: int) -> None:
    if count > MOST_CELLS:
        raise ValueError(
            f"at least {count:,} cells are asked for, and a suite may have {MOST_CELLS:,}. Use "
            "fewer seeds, cases or backends, or split it into suites that share a directory"
        )


def fewest_cells(suite: dict[str, Any], shared_keys: Collection[str]) -> int:
    """Of a suite as it was written. Any key of a case but `shared_keys` is an axis of its grid.

    It has not been validated, so what is malformed counts as one and is named later.
    """
    tables = suite.get("cases")
    total = 0
    for table in tables if isinstance(tables, list) else []:
        if isinstance(table, dict):
            own = suite | table
            grid = math.prod(_length(table[key], 1) for key in table if key not in shared_keys)
            seeds = own["seeds"] if type(own.get("seeds")) is int else _length(own.get("seeds"), 1)
            fits = _length(own.get("backends"), 1) * _length(table.get("efforts"), 1)
            fits *= own["repeats"] if type(own.get("repeats")) is int else 1
            others = _length(own.get("baselines"), 0) + _length(table.get("probes"), 0)
            others += _length(table.get("two_cores"), 0)
            total += grid * max(1, seeds) * max(1, fits + others)
    return total


def _length(value: object, otherwise: int) -> int:
    return len(value) if isinstance(value, list) else otherwise
