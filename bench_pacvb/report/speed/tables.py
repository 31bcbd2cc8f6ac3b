"""The tables that the speed suite's report opens with."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from ...runner.probes import COVARIANCES, FINISH
from ..grid import Grid, Row
from .ratios import cost, mean_square_error, plain
from .targets import UNMEASURED, log_z_contests, races, targets

_VERDICTS = {True: "met", False: "missed", None: "not measured"}
_ALARM = "! marks an alarm on some seed."
_grid = partial(Grid, follows_legend=False)


def speed_grids(table: pd.DataFrame, machine: str = "") -> Iterator[Grid]:
    """`table` holds the cells of one machine, and `machine` is what captions say of it."""
    rows = [
        Row(each.what, "", each.has_alarm, [each.goal, each.measured, _VERDICTS[each.is_met]])
        for each in targets(table)
        if not (machine and each.measured == UNMEASURED)  # another machine's table may have it
    ]
    caption = f"Speed targets{machine}. In brackets: 95% intervals over seeds. {_ALARM}"
    yield _grid(caption, ["target", "measured", "verdict"], rows, "what", f"targets{machine}")

    rows = [
        Row(
            f"{design}: {own['method'].iloc[0]}",
            "SMC",
            any(own["alarms"]),
            [
                str(len(own)),
                plain(mean_square_error(own) ** 0.5),
                plain(own["cpu_time"].mean()),
                plain(own["compile_time"].max()),
                f"{cost(own):.1e}",
                gain,
            ],
        )
        for design, own, gain in log_z_contests(table)
    ]
    caption = (
        f"The cost of log Z{machine}: mean square error × mean CPU seconds. The gain is over the "
        f"cheapest smc-blackjax from the VB fit, where smc starts too. {_ALARM}"
    )
    headings = ["seeds", "RMS error", "CPU s", "compile s", "cost", "gain"]
    yield _grid(caption, headings, rows, name=f"cost{machine}")

    by_case: dict[str, list[str]] = {}
    for race in races(table):
        entry = f"{plain(1000 * race.seconds)} ms, {race.speed_up}"
        by_case.setdefault(race.case, []).append(
            entry + " (stopped short)" * (not race.has_finished)
        )
    caption = f"Gaussian VB to {FINISH} nat{machine}: our time, and L-BFGS's over ours."
    rows = [Row(case, "", False, entries) for case, entries in by_case.items()]
    yield _grid(caption, list(COVARIANCES), rows, "case", f"races{machine}")
