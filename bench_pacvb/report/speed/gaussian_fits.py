"""The time of Gaussian VB, against L-BFGS and `advi`."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from ...runner.probes import COVARIANCES, FINISH
from ..intervals import Ratio, paired_ratio, ratio_of
from .judging import Target, at_least, finished_methods, on_design

_ADVI_FINISH = 0.1


class Race(NamedTuple):
    case: str
    covariance: str
    speed_up: Ratio
    seconds: float
    has_finished: bool


def races(table: pd.DataFrame) -> Iterator[Race]:
    for cells in finished_methods(table, "lbfgs-race"):
        for covariance in COVARIANCES:
            ours, peer = cells[f"{covariance}_seconds"], cells[f"{covariance}_peer_seconds"]
            has_finished = bool(cells[f"{covariance}_excess"].max() <= FINISH)
            speed_up = paired_ratio(peer, ours)
            yield Race(cells["case"].iloc[0], covariance, speed_up, ours.median(), has_finished)


def lbfgs_targets(table: pd.DataFrame) -> Iterator[Target]:
    every = list(races(table))
    on_dna = [race for race in every if "name=dna" in race.case and race.covariance == "full"]
    for what, chosen, goal in (("Gaussian VB", every, 1), ("vb-full on dna", on_dna, 2)):
        what += f" to {FINISH} nat (linear problems): L-BFGS's time over ours"
        what += f", the least of {len(chosen)}"
        target = at_least(what, goal, min((race.speed_up for race in chosen), default=None))
        yield target if all(race.has_finished for race in chosen) else target._replace(is_met=False)


def advi_targets(table: pd.DataFrame) -> Iterator[Target]:
    for design in ("credit", "dna"):
        cells = on_design(table, design, hinge=True)
        finish = cells["free_energy"].where(cells["family"] == "VB").min() + _ADVI_FINISH
        methods = finished_methods(cells, "vb-full", "advi")
        methods.sort(key=lambda own: own["wall_time"].mean())
        peers = [own for own in methods if own["backend"].iloc[0] == "advi"]
        arrived = [own for own in methods if own["free_energy"].median() <= finish]
        ours = [own for own in arrived if own["backend"].iloc[0] == "vb-full"]
        near = [own for own in arrived if own["backend"].iloc[0] == "advi"]
        what = f"Hinge vb-full to {_ADVI_FINISH} nat on {design} (two-class linear)"
        what += ": advi's time over ours"
        if peers and not near:
            what, near = f"{what}, though its longest run falls short", peers[-1:]
        ratio = ratio_of(near[0]["wall_time"], ours[0]["wall_time"]) if ours and near else None
        yield at_least(what, 20, ratio, *near[:1], *ours[:1])
