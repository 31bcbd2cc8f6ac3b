"""Which methods of a case are compared. No score has a say in it."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import distribution

import numpy as np
import pandas as pd

from ..runner.cell import Method

# The richest approximations, and the samplers that certify or are tuned, come first. Any other
# backend of these families follows, by name.
_VB = ("vb-full", "vb-cavi", "vb-online", "vb-diagonal", "vb-isotropic"), ("VB",)
_SAMPLERS = ("smc", "gibbs", "nuts", "mala", "ewa"), ("SMC", "MCMC", "Langevin")

#: The cells of two methods. Costs are those of the first, and the second is timed to match it.
Pair = tuple[pd.DataFrame, pd.DataFrame]


@cache
def _bundled() -> set[str]:
    return distribution("bench-pacvb").entry_points.select(group="bench_pacvb.backends").names


def is_users_backend(method: Method) -> bool:
    return method.is_backend and method.name not in _bundled()


def pairs(cells: pd.DataFrame, compare: Sequence[str] = ()) -> Iterator[Pair]:
    """The pair that the suite names; or one for each of the user's backends; or VB and a sampler.

    The cells are of one case and one aim, without those that were skipped.
    """
    for first, second in [_named(cells, *compare)] if compare else _by_default(cells):
        if first is not None and second is not None:
            yield first, second


def yardstick(cells: pd.DataFrame, compare: Sequence[str] = ()) -> pd.DataFrame | None:
    """The method whose certificate the others are timed to match."""
    if compare:
        return usual(_called(cells, compare[0]))
    ours = _chosen(cells[~cells["is_users_backend"]], *_VB)
    return _chosen(cells, *_VB) if ours is None else ours


def _named(cells: pd.DataFrame, first: str, second: str) -> tuple[pd.DataFrame | None, ...]:
    if (chosen := usual(_called(cells, first))) is None:
        return None, None
    return chosen, usual(_called(cells.drop(chosen.index), second))


def _called(cells: pd.DataFrame, name: str) -> pd.DataFrame:
    return cells[(cells[["backend", "method", "method_name"]] == name).any(axis=1)]


def _by_default(cells: pd.DataFrame) -> Sequence[tuple[pd.DataFrame | None, ...]]:
    ours = cells[~cells["is_users_backend"]]
    vb, sampler = _chosen(ours, *_VB), _chosen(ours, *_SAMPLERS)
    theirs = cells[cells["is_users_backend"]].groupby("backend", sort=False)
    users = [own for _, variants in theirs if (own := usual(variants)) is not None]
    if not users:
        return [(vb, sampler)]
    if vb is None and sampler is None:
        others = usual(ours[~ours["family"].isin(["Baseline", "Probe"])])
        users.sort(key=lambda own: not _is_vb(own))
        first = users.pop(0) if others is None else others
        return [(first, own) for own in users]
    opponent = sampler if vb is None else vb
    return [
        (own, sampler) if _is_vb(own) and sampler is not None else (opponent, own) for own in users
    ]


def _is_vb(cells: pd.DataFrame) -> bool:
    return cells["family"].iloc[0] == "VB"


def is_vb_against_sampler(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    return _is_vb(first) and not _of_kind(second, *_SAMPLERS).empty


def _of_kind(cells: pd.DataFrame, names: Sequence[str], families: Sequence[str]) -> pd.DataFrame:
    return cells[cells["backend"].isin(names) | cells["family"].isin(families)]


def _chosen(
    cells: pd.DataFrame, names: Sequence[str], families: Sequence[str]
) -> pd.DataFrame | None:
    return usual(_of_kind(cells, names, families), names)


def usual(cells: pd.DataFrame, preferred: Sequence[str] = ()) -> pd.DataFrame | None:
    """Of a backend's variants, that with the fewest settings and then the effort nearest to 1."""

    def place(own: pd.DataFrame) -> tuple:
        first = own.iloc[0]
        backend = first["backend"]
        rank = preferred.index(backend) if backend in preferred else len(preferred)
        never_finished = not (own["status"] == "ok").any()
        variant = first["variant"].count("="), abs(np.log(first["effort"]))
        return never_finished, rank, backend, *variant, first["method"]

    return min((own for _, own in cells.groupby("method")), key=place, default=None)
