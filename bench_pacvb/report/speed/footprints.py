"""What one call of the risk costs beside plain NumPy, and the memory of a whole process."""

from collections.abc import Iterator

import pandas as pd

from ...runner.footprints import SHAPES, SPARSE_SHAPE
from ...runner.plain_risks import OVER_NUMPY
from ..intervals import paired_ratio
from .judging import Target, at_most, finished_methods, largest

_SPARSE_SOURCES = {"sparse-array": "SciPy", "sparse-file": "LIBSVM"}


def _finished(table: pd.DataFrame, probe: str) -> pd.DataFrame:
    return next(iter(finished_methods(table, probe)), table.iloc[:0])


def _one_theta_target(table: pd.DataFrame) -> Target:
    what = "The risk of one θ: our time over plain NumPy's"
    cells = _finished(table, "one-theta").filter(like=OVER_NUMPY).dropna(axis="columns")
    if cells.empty:
        return at_most(what, 2, None)
    ones = pd.Series(1.0, cells.index)
    ratios = {str(name): paired_ratio(cells[name], ones) for name in cells}
    worst = max(ratios, key=lambda name: ratios[name].value)
    named = worst.removeprefix(OVER_NUMPY).replace("_", " ")
    return at_most(f"{what}, the most of {len(ratios)} ({named})", 2, ratios[worst])


def footprint_targets(table: pd.DataFrame) -> Iterator[Target]:
    yield _one_theta_target(table)
    for probe, source in _SPARSE_SOURCES.items():
        what = "vb-diagonal, sparse {:,} × {:,} from {}: peak GB".format(*SPARSE_SHAPE, source)
        yield at_most(what, 1, largest(_finished(table, probe), "sparse_peak_memory"))
    what = f"{SHAPES} shapes in one process: MB that each of the later half adds to the peak"
    yield at_most(what, 0.5, largest(_finished(table, "many-shapes"), "megabytes_per_shape"))
