"""What every speed target is made of: the cells that it rests on, a ratio and a verdict."""

import json
from typing import NamedTuple

import pandas as pd

from ..intervals import Ratio, paired_ratio
from ..over_seeds import has_alarm

UNMEASURED = "–"


class Target(NamedTuple):
    what: str
    goal: str
    measured: str
    #: None if the cells that it needs did not finish, or did not converge.
    is_met: bool | None
    has_alarm: bool


def at_least(what: str, goal: float, ratio: Ratio | None, *evidence: pd.DataFrame) -> Target:
    """`evidence` is the cells that the ratio rests on."""
    is_met = None if ratio is None else bool(ratio.value >= goal)
    measured = UNMEASURED if ratio is None else str(ratio)
    return Target(what, f"≥ {goal:g}", measured, is_met, any(map(has_alarm, evidence)))


def at_most(what: str, goal: float, ratio: Ratio | None, *evidence: pd.DataFrame) -> Target:
    is_met = None if ratio is None else bool(ratio.value <= goal)
    return at_least(what, goal, ratio, *evidence)._replace(goal=f"≤ {goal:g}", is_met=is_met)


def largest(cells: pd.DataFrame, *scores: str) -> Ratio | None:
    value = cells.reindex(columns=list(scores)).max(axis=None)
    return None if pd.isna(value) else Ratio(value)


def with_settings(cells: pd.DataFrame, **settings: str) -> pd.DataFrame:
    return cells.loc[[settings.items() <= json.loads(text).items() for text in cells["settings"]]]


def finished_methods(cells: pd.DataFrame, *backends: str) -> list[pd.DataFrame]:
    """The cells of each method that finished on all its seeds. The rest would flatter it."""
    methods = cells[cells["backend"].isin(backends)].groupby(["case", "method"], sort=False)
    return [own for _, own in methods if (own["status"] == "ok").all()]


def finished_probe(table: pd.DataFrame, probe: str) -> pd.DataFrame:
    """Its cells on the first case where all of them finished, or none."""
    return next(iter(finished_methods(table, probe)), table.iloc[:0])


def share_of_product_rate(table: pd.DataFrame, probe: str, rate: str) -> Ratio | None:
    cells = finished_probe(table, probe)
    return None if cells.empty else paired_ratio(cells[rate], cells["product_gflops"])


def on_design(table: pd.DataFrame, design: str, *, hinge: bool = False) -> pd.DataFrame:
    """The cells that classify one of the reference designs."""
    cells = table[(table["data"] == "reference") & (table["problem"] == "classification")]
    is_named = cells["case"].str.contains(rf"name={design}\b")
    return cells[is_named & (cells["case"].str.contains("loss=hinge") == hinge)]
