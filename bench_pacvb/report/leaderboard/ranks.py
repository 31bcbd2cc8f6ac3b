"""Ranks with ties, from results that are paired by split."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..intervals import mean_interval

# Of the values' size. Two methods that agree but for rounding do so on every split.
_ROUNDING = 1e-9


class Entry(NamedTuple):
    """One method's result by one criterion, on one case. Less is better."""

    text: str
    summary: float = np.inf
    #: A column for each split, and a row for each value that the truth may have.
    #: None if the result may not be ranked.
    by_split: np.ndarray | None = None
    has_alarm: bool = False


def ranks(entries: Mapping[str, Entry], overlap: float) -> dict[str, int]:
    """From the best summary down, a method joins the tie above unless one in it beats it.

    So a method that is erratic, and thus hard to beat, never passes one with a better summary.
    There are no ranks where the splits give no interval. `overlap` is as in `mean_interval`.
    """
    results = {name: each.by_split for name, each in entries.items() if each.by_split is not None}
    if overlap >= 1 or any(result.shape[1] < 2 for result in results.values()):
        return {}
    places: dict[str, int] = {}
    tied: list[np.ndarray] = []
    for name in sorted(results, key=lambda name: entries[name].summary):
        if any(_beats(other, results[name], overlap) for other in tied):
            tied = []
        places[name] = len(places) - len(tied) + 1
        tied.append(results[name])
    return places


def _beats(better: np.ndarray, worse: np.ndarray, overlap: float) -> bool:
    leads = worse - better - _ROUNDING * abs(better).max()
    return all(mean_interval(lead.tolist(), overlap).sign == 1 for lead in leads)


def rank_text(name: str, places: Mapping[str, int]) -> str:
    """The sign of a tie follows the number, or a spreadsheet would take it for a formula."""
    is_tied = list(places.values()).count(places[name]) > 1
    return f"{places[name]}=" if is_tied else str(places[name])
