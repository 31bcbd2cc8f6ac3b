"""How fast the excess risk falls with the number of examples."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import linregress

from .machines import once
from .naming import CaseName, case_groups

_FEWEST_SIZES = 3


class Rate(NamedTuple):
    case: CaseName
    method: str
    family: str
    #: Geometric means over seeds, which are what the slope fits, by the number of examples.
    excess: pd.Series
    oracle: pd.Series
    has_alarm: pd.Series
    #: Of log excess on log n, by least squares over all cells, with its standard error.
    slope: float
    slope_error: float


def rates(table: pd.DataFrame) -> Iterator[Rate]:
    for case, group in case_groups(once(table[table["excess_risk"] > 0]), without=["rows"]):
        for method, cells in group.groupby("method", sort=False):
            if cells["examples"].nunique() >= _FEWEST_SIZES:
                risks = cells[["excess_risk", "oracle_excess_risk"]]
                logs = np.log(risks.where(risks > 0))
                line = linregress(np.log(cells["examples"]), logs["excess_risk"])
                means = np.exp(logs.groupby(cells["examples"].to_numpy()).mean())
                curves = means["excess_risk"], means["oracle_excess_risk"]
                alarms = cells["alarms"].map(bool).groupby(cells["examples"]).any()
                family = cells["family"].iloc[0]
                yield Rate(case, method, family, *curves, alarms, line.slope, line.stderr)
