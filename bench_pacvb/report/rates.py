"""How fast the excess risk falls with the number of examples."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import linregress

_FEWEST_SIZES = 3


class Rate(NamedTuple):
    case: str
    method: str
    family: str
    #: Means over seeds, indexed by the number of examples.
    excess: pd.Series
    oracle: pd.Series
    #: Of log excess on log n, by least squares over all cells, with its standard error.
    slope: float
    slope_error: float


def rates(table: pd.DataFrame) -> Iterator[Rate]:
    known = table[table["excess_risk"] > 0]
    for (case, method), cells in known.groupby(["case_at_any_size", "method"], sort=False):
        if cells["examples"].nunique() >= _FEWEST_SIZES:
            line = linregress(np.log(cells["examples"]), np.log(cells["excess_risk"]))
            means = cells.groupby("examples")[["excess_risk", "oracle_excess_risk"]].mean()
            curves = means["excess_risk"], means["oracle_excess_risk"]
            yield Rate(case, method, cells["family"].iloc[0], *curves, line.slope, line.stderr)
