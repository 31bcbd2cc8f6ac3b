"""The cost of log Z, against the best peer."""

from collections.abc import Iterator

import pandas as pd

from ..intervals import Ratio, cost, cost_ratio, ratio_of
from ..over_seeds import summarised
from .judging import (
    DESIGNS,
    Target,
    at_least,
    at_most,
    finished_methods,
    on_design,
    with_settings,
)


def cheapest_peer(cells: pd.DataFrame) -> pd.DataFrame | None:
    """Of those that start where `smc` does, from the VB fit."""
    return min(
        finished_methods(with_settings(cells, start="vb"), "smc-blackjax"), key=cost, default=None
    )


def log_z_targets(table: pd.DataFrame) -> Iterator[Target]:
    for design in DESIGNS:
        cells = on_design(table, design)
        peer, ours = cheapest_peer(cells), finished_methods(cells, "smc")[:1]
        pair = [peer, *ours] if ours and peer is not None else []
        measure = "time" if design == "dna" else "cost"
        what = f"smc on {design}: the peer's {measure} over ours, from the same start"
        if design != "dna":
            yield at_least(what, 100, cost_ratio(*pair) if pair else None, *pair)
        else:  # the peer is nats off there, so that a ratio of costs would say little
            error = Ratio(summarised(ours[0], "log_z_error")) if ours else None
            yield at_most("smc on dna: root mean square error", 0.3, error, *ours)
            ratio = ratio_of(*(own["wall_time"] for own in pair)) if pair else None
            yield at_least(what, 5, ratio, *pair)
