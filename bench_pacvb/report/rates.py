"""How fast the excess risk falls with the number of examples."""

import numpy as np
import pandas as pd
from scipy.stats import linregress

from .grid import Grid, Row
from .machines import once
from .naming import case_groups, row_labels
from .over_seeds import with_alarm

_FEWEST_SIZES = 3


def with_a_rate(table: pd.DataFrame) -> pd.DataFrame:
    """The cells of the methods that have an excess risk at enough sizes of a case."""
    cases = case_groups(once(table[table["excess_risk"] > 0]), without=["rows"])
    kept = [
        cells[cells.groupby("method")["examples"].transform("nunique") >= _FEWEST_SIZES]
        for cells in cases.values()
    ]
    return pd.concat(kept) if kept else table[:0]


def _slope(cells: pd.DataFrame) -> str:
    """Of log excess risk on log n, by least squares over all the cells."""
    if cells.empty:
        return "–"
    line = linregress(np.log(cells["examples"]), np.log(cells["excess_risk"]))
    return with_alarm(f"{line.slope:.2f} ± {line.stderr:.2f}", cells)


def slope_grids(table: pd.DataFrame) -> list[Grid]:
    """One table, or none if no method has a rate."""
    table = with_a_rate(table)
    cases = case_groups(table, without=["rows"])
    labels, shared = row_labels(list(cases))
    rows = [
        Row(method, [_slope(cells[cells["method"] == method]) for cells in cases.values()], family)
        for method, family in table.groupby("method", sort=False)["family"].first().items()
    ]
    caption = f"Slope of log excess risk on log n, ± its standard error.{shared}"
    return [Grid(caption, labels, rows, name="slopes")] if rows else []
