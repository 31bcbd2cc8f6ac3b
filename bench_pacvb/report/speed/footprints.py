"""What one call of the risk costs beside plain NumPy, and the memory of a whole process."""

from collections.abc import Iterator

import pandas as pd

from ...runner.probes.footprints import SHAPES, SPARSE_SHAPE
from ...runner.probes.plain_risks import OVER_NUMPY
from ..intervals import paired_ratio
from .judging import Target, at_most, finished_probe, largest

_SPARSE_SOURCES = {"sparse-array": "SciPy", "sparse-file": "LIBSVM"}


def _one_theta_target(table: pd.DataFrame) -> Target:
    what = "The risk of one θ: our time over plain NumPy's"
    cells = finished_probe(table, "one-theta").filter(like=OVER_NUMPY).dropna(axis="columns")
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
        yield at_most(what, 1, largest(finished_probe(table, probe), "sparse_peak_memory"))
    what = f"{SHAPES} shapes in one process: MB that each of the later half adds to the peak"
    yield at_most(what, 0.5, largest(finished_probe(table, "many-shapes"), "megabytes_per_shape"))
