"""The speed of a network's gradient, and of its certificate."""

from collections.abc import Iterator

import pandas as pd

from ...runner.network_probes import RACES
from ..intervals import paired_ratio
from .judging import Target, at_least, finished_methods

_DATA = {"fashion-mnist": "Fashion-MNIST", "digit-images": "digits"}


def _race_target(cells: pd.DataFrame | None, level: float, is_turned: bool) -> Target:
    """The peer's ladder is meant to fall short, so that the ratio is a lower limit."""
    axes = "principal axes" if is_turned else "pixels"
    what = f"A certificate of {level} on Fashion-MNIST, from one VB fit on the {axes}"
    what += ": blackjax's time over ours"
    if cells is None:
        return at_least(what, 3, None)
    ours, peers = cells["race_certificate"].mean(), cells["race_peer_certificate"].mean()
    what += f" (we reach {ours:.4f}, and it {peers:.4f})"
    target = at_least(what, 3, paired_ratio(cells["race_peer_seconds"], cells["race_seconds"]))
    if ours > level:
        return target._replace(is_met=False)
    # A peer that arrived might have done so on a shorter ladder.
    return target._replace(is_met=None) if target.is_met and peers <= level else target


def network_targets(table: pd.DataFrame) -> Iterator[Target]:
    for data, name in _DATA.items():
        rates = finished_methods(table[table["data"] == data], "gradient-rate")
        share = (
            paired_ratio(rates[0]["gradient_gflops"], rates[0]["product_gflops"]) if rates else None
        )
        yield at_least(
            f"A network's gradient on {name}: share of the float32 product rate", 0.5, share
        )
    for probe, race in RACES.items():
        cells = next(iter(finished_methods(table, probe)), None)
        yield _race_target(cells, race.certificate, race.is_turned)
