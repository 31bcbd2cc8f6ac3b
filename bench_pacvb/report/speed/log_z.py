"""The cost of log Z, against the best of the tuned peers."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from ...runner.probes.log_z_cases import KINDS, PEERS
from ..intervals import Ratio, cost, cost_ratio, ratio_of
from ..over_seeds import summarised
from .judging import Target, at_least, at_most, finished_methods

_GOALS = dict.fromkeys(KINDS, 10) | {"breast": 100, "credit": 100, "dna": 5}
# On dna a time is compared too. A tuned peer's time is whatever it is given, so this one is not.
_USUAL_PEER = "smc-blackjax (moves=30, precision=float32, start=vb)"


class Contest(NamedTuple):
    """The methods of one case that finished on all their seeds."""

    name: str
    smc: list[pd.DataFrame]
    peers: list[pd.DataFrame]

    @property
    def title(self) -> str:
        return f"{self.name} ({KINDS[self.name]})"

    @property
    def ours(self) -> pd.DataFrame | None:
        """`smc` at its defaults."""
        return _called("smc", self.smc)

    @property
    def best_peer(self) -> pd.DataFrame | None:
        """An alarm does not bar a peer, since its error is known."""
        return min(self.peers, key=cost, default=None)


def _called(method: str, methods: list[pd.DataFrame]) -> pd.DataFrame | None:
    return next((own for own in methods if own["method"].iloc[0] == method), None)


def contests(table: pd.DataFrame) -> Iterator[Contest]:
    raced = table["case"].isin(table.loc[table["backend"].isin(PEERS), "case"])
    cells = table[raced & (table["log_z_error"].notna() | (table["status"] != "ok"))]
    for name in KINDS:
        own = cells[(cells["data"] == name) | cells["case"].str.contains(rf"name={name}\b")]
        yield Contest(name, finished_methods(own, "smc"), finished_methods(own, *PEERS))


def log_z_targets(table: pd.DataFrame) -> Iterator[Target]:
    for contest in contests(table):
        what = f"smc on {contest.title}: the best peer's cost of log Z over ours"
        peer, ours = contest.best_peer, contest.ours
        pair = [] if peer is None or ours is None else [peer, ours]
        yield at_least(what, _GOALS[contest.name], cost_ratio(*pair) if pair else None, *pair)
        if contest.name == "dna":
            yield from _error_and_time(contest)


def _error_and_time(contest: Contest) -> Iterator[Target]:
    what, peer = f"smc on {contest.title}", _called(_USUAL_PEER, contest.peers)
    ours = [] if contest.ours is None else [contest.ours]
    error = Ratio(summarised(ours[0], "log_z_error")) if ours else None
    yield at_most(f"{what}: root mean square error", 0.3, error, *ours)
    pair = [peer, *ours] if ours and peer is not None else []
    ratio = ratio_of(*(own["wall_time"] for own in pair)) if pair else None
    yield at_least(f"{what}: untuned blackjax's time over ours", 5, ratio, *pair)
