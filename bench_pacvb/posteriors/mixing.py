"""Whether chains have mixed: rank-normalised R̂ and the effective sample size."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats

LARGEST_RHAT = 1.1
SMALLEST_ESS = 100
_SHORTEST_CHAIN = 8


class Mixing(NamedTuple):
    diagnostics: dict[str, float]
    fault: str | None


# arviz gives a constant trace the largest ESS there is, which would rank it first.
_STUCK = Mixing({"ess": 0.0}, "a chain never moved")


#: The traces (chains, draws) of the risk, and those of the predictions.
Groups = list[list[np.ndarray]]


def mixing_of(
    draws: np.ndarray,
    risks: np.ndarray,
    predictions: np.ndarray,
    judge: Callable[[Groups], tuple[dict[str, float], str | None]],
) -> Mixing:
    """Judge by the risk (chains, draws) and by a typical prediction (chains, draws, count)."""
    if risks.shape[1] < _SHORTEST_CHAIN:
        return Mixing({}, "the chains are too short to judge")
    if not np.ptp(draws, axis=1).any(axis=1).all():
        return _STUCK
    groups = [[risks], list(np.moveaxis(predictions, 2, 0))]
    groups = [kept for group in groups if (kept := [each for each in group if np.ptp(each) > 0])]
    if not groups:
        return Mixing({}, "neither the risk nor a prediction ever changed")
    return Mixing(*judge(groups))


def typical(measure: Callable[[np.ndarray], float], groups: Groups) -> list[float]:
    """The worst of many predictions would trip on correct chains, so the median stands for them."""
    return [float(np.median([measure(trace) for trace in group])) for group in groups]


def of_independent_chains(groups: Groups, size: Callable[[np.ndarray], float]) -> Mixing:
    rhat, ess = max(typical(rank_rhat, groups)), min(typical(size, groups))
    if not np.isfinite(rhat):
        return _STUCK
    has_mixed = rhat <= LARGEST_RHAT and ess >= SMALLEST_ESS
    fault = None if has_mixed else f"the chains have not mixed (R̂ = {rhat:.2f}, ESS {ess:.1f})"
    return Mixing({"rhat": rhat, "ess": ess}, fault)


def rank_rhat(trace: np.ndarray) -> float:
    """The larger of the bulk and the folded split R̂ (Vehtari et al. 2021): location and spread."""
    if len(trace) == 1:  # arviz wants two chains
        trace = trace[0, trace.shape[1] % 2 :].reshape(2, -1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(array_stats.rhat(trace, chain_axis=0, draw_axis=1, method="rank"))


def effective_size(trace: np.ndarray, method: str = "bulk") -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(array_stats.ess(trace, chain_axis=0, draw_axis=1, method=method))
