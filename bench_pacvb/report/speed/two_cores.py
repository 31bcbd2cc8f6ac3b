"""What a second core gains, for each fit that the suite races on two cores against one."""

from collections.abc import Iterator

import pandas as pd

from ...runner.probes.two_cores import RACE, SIDES
from ..intervals import paired_ratio
from .judging import Target, at_least


def two_core_targets(table: pd.DataFrame) -> Iterator[Target]:
    races = table[table["backend"] == RACE].groupby(["case", "method"], sort=False)
    for (case, method), cells in races:
        speed_up = None
        if (cells["status"] == "ok").all():
            rounds = pd.concat(map(pd.DataFrame, cells["series"]), ignore_index=True)
            speed_up = paired_ratio(*(rounds[side] for side in SIDES))
        yield at_least(f"{method}, {case}: time on one core over that on two", 1.7, speed_up)
