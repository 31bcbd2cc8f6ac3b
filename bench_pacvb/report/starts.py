"""What each start of `smc` makes log Z cost."""

import json
from collections.abc import Iterator

import pandas as pd

from .best import LOWEST_COST, cost_text, is_cheapest
from .grid import Grid, Row
from .intervals import cost_ratio, plain
from .machines import by_machine
from .naming import case_groups, row_labels
from .over_seeds import has_alarm, summarised
from .speed.judging import finished_methods

# These beside the default are a check on the default, and no comparison of fits.
_GENERAL_STARTS = {"auto", "prior", "vb"}
_HEADINGS = ["seeds", "RMS error", "CPU time (s)", "cost", "cost over the default's"]


def start_grids(table: pd.DataFrame) -> Iterator[Grid]:
    if "log_z_error" not in table:
        return
    runs = table[table["backend"] == "smc"]
    for machine, cells in by_machine(runs, table):
        cases = case_groups(cells)
        labels, shared = row_labels(list(cases))
        rows = [row for pair in zip(labels, cases.values(), strict=True) for row in _rows(*pair)]
        caption = (
            f"The cost of log Z by start{machine}: mean square error × mean CPU seconds, with the "
            f"start's own fit. In brackets: 95% intervals over seeds.{shared}"
        )
        if rows:
            yield Grid(caption, _HEADINGS, rows, name=f"starts{machine}", bold_means=LOWEST_COST)


def _rows(case: str, cells: pd.DataFrame) -> Iterator[Row]:
    methods = [own for own in finished_methods(cells, "smc") if own["log_z_error"].notna().all()]
    starts = [json.loads(own["settings"].iloc[0]).get("start", "auto") for own in methods]
    if "auto" not in starts or set(starts) <= _GENERAL_STARTS:
        return
    default = methods[starts.index("auto")]
    for own in methods:
        figures = summarised(own, "log_z_error"), own["cpu_time"].mean()
        ratio = "1" if own is default else str(cost_ratio(own, default))
        values = [str(len(own)), *map(plain, figures), cost_text(own), ratio]
        best = frozenset([_HEADINGS.index("cost")] if is_cheapest(own, methods) else [])
        yield Row(f"{case}: {own['method'].iloc[0]}", values, "SMC", has_alarm(own), best)
