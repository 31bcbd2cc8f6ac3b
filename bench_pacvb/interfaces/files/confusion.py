"""Which classes the model takes for which, on the test rows."""

from collections.abc import Iterator, Sequence

import numpy as np
from rich.cells import cell_len, set_cell_size

from ...core.capabilities import Testable
from ...core.problem import Problem
from ...posteriors.base import Posterior

_WIDEST_TABLE, _WIDEST_NAME, _GAP = 100, 28, "  "
_SHOWN_MISTAKES = 3


def confusion_counts(model: Posterior, test: Problem) -> list[list[int]] | None:
    """A row for each true class, and a column for each predicted one."""
    if test.classes is None:
        return None
    inputs, targets = test.capability(Testable).examples()
    counts = np.zeros((len(test.classes),) * 2, dtype=int)
    true, predicted = (np.searchsorted(test.classes, y) for y in (targets, model.predict(inputs)))
    np.add.at(counts, (true, predicted), 1)
    return counts.tolist()


def confusion_table(classes: Sequence[str], counts: Sequence[Sequence[int]]) -> Iterator[str]:
    """The columns are named if there is room, or else numbered. Past that, a line a class."""
    names = [_shortened(repr(name)) for name in classes]
    numbers = [f"[{place}]" for place in range(1, len(names) + 1)]
    numbered = [f"{number} {name}" for number, name in zip(numbers, names, strict=True)]
    layouts = [(names, names)] if len(set(names)) == len(names) else []
    for sides, heads in [*layouts, (numbered, numbers)]:
        body = ([side, *map(str, row)] for side, row in zip(sides, counts, strict=True))
        lines = _aligned([["", *heads], *body])
        if cell_len(lines[0]) <= _WIDEST_TABLE:
            yield "The test rows, by their true class (down) and the predicted class (across):"
            yield from lines
            return
    yield "The test rows, by their true class (--json has the whole confusion table):"
    yield from _by_class(names, np.array(counts))


def _by_class(names: list[str], counts: np.ndarray) -> Iterator[str]:
    mistakes = counts - np.diag(np.diag(counts))
    totals = zip(names, counts.sum(axis=1), mistakes.sum(axis=1), strict=True)
    heading, *lines = _aligned([["", "rows", "wrong"], *([*map(str, each)] for each in totals)])
    yield f"{heading}{_GAP}most often taken for"
    for line, row in zip(lines, mistakes, strict=True):
        commonest = np.argsort(-row, kind="stable")[:_SHOWN_MISTAKES]
        taken_for = ", ".join(f"{names[other]} {row[other]}" for other in commonest if row[other])
        yield f"{line}{_GAP}{taken_for}".rstrip()


def _shortened(name: str) -> str:
    return name if cell_len(name) <= _WIDEST_NAME else f"{set_cell_size(name, _WIDEST_NAME - 1)}…"


def _aligned(rows: list[list[str]]) -> list[str]:
    """The first column to the left and the others to the right, by their width on a screen."""
    first, *widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    lines = []
    for name, *cells in rows:
        pairs = zip(cells, widths, strict=True)
        padded = (" " * (width - cell_len(cell)) + cell for cell, width in pairs)
        lines.append(_GAP.join([set_cell_size(name, first), *padded]))
    return lines
