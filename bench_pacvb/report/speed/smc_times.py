"""The time of `smc` at both ends: to match VB's certificate, and on a million rows."""

import math
from collections.abc import Iterator

import pandas as pd

from ..intervals import Ratio, ratio_of
from ..time_ratios import time_to_match
from .judging import Target, at_most, finished_methods

_LINEAR_CASES = ("classification on breast", "classification on credit", "ranking on glass")
_MANY_ROWS = 1_000_000
_FEATURES = 10


def match_targets(table: pd.DataFrame) -> Iterator[Target]:
    """As the verdicts measure it: some seeds choose the effort, and the others are timed."""
    for case in _LINEAR_CASES:
        cells, what = table[table["case"] == case], f"smc's time to match vb-full, {case}"
        vb, ladder = cells[cells["method"] == "vb-full"], cells[cells["variant"] == "smc"]
        if vb.empty or ladder.empty or not (found := time_to_match(vb, ladder)).logs:
            yield at_most(what, 2, None)
            continue
        mean, margin = next(iter(found.logs.values()))
        ends = [] if margin is None else [math.exp(mean - margin), math.exp(mean + margin)]
        what += f" (matched on {found.reached} of {found.seeds} splits)"
        yield at_most(what, 2, Ratio(math.exp(mean), *ends))._replace(has_alarm=found.has_alarm)


def many_rows_target(table: pd.DataFrame) -> Target:
    is_linear = (table["problem"] == "classification") & (table["data"] == "synthetic-linear")
    cells = table[is_linear & (table["method"] == "smc")]
    # A cell that passed the time limit has no sizes, so whole cases are chosen first.
    sizes = [
        own
        for rows in (_MANY_ROWS, _MANY_ROWS // 10)
        for own in finished_methods(cells, "smc")
        if (own["examples"].iloc[0], own["dimension"].iloc[0]) == (rows, _FEATURES)
    ]
    ratio = ratio_of(*(own["wall_time"] for own in sizes)) if len(sizes) == 2 else None
    what = f"smc, n = {_MANY_ROWS:,}, d = {_FEATURES}: time over that for a tenth of the rows"
    return at_most(what, 12, ratio, *sizes)
