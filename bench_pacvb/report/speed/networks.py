"""The speed of a network's gradient, and of its certificate."""

from collections.abc import Iterator

import pandas as pd

from ...runner.probes.networks import RACES
from ..intervals import paired_ratio
from .judging import Target, at_least, finished_probe, share_of_product_rate

_DATA = {"fashion-mnist": "Fashion-MNIST", "digit-images": "digits"}


def _race_target(cells: pd.DataFrame, level: float, is_turned: bool) -> Target:
    """The peer's ladder is meant to fall short, so that the ratio is a lower limit."""
    axes = "principal axes" if is_turned else "pixels"
    what = f"A certificate of {level} on Fashion-MNIST, from one VB fit on the {axes}"
    what += ": blackjax's time over ours"
    if cells.empty:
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
        what = f"A network's gradient on {name}: share of the float32 product rate"
        cells = table[table["data"] == data]
        yield at_least(what, 0.5, share_of_product_rate(cells, "gradient-rate", "gradient_gflops"))
    for probe, race in RACES.items():
        yield _race_target(finished_probe(table, probe), race.certificate, race.is_turned)
