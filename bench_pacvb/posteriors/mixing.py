"""Whether chains have mixed: split R̂ and the effective sample size."""

from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats

LARGEST_RHAT = 1.1
_SHORTEST_CHAIN = 8
_COORDINATES_CHECKED = 16


class Mixing(NamedTuple):
    diagnostics: dict[str, float]
    fault: str | None


def mixing_of(risks: np.ndarray, draws: np.ndarray | None) -> Mixing:
    """Judge by the risk (chains, draws) and by a typical coordinate of draws (chains, draws, d).

    The worst of many coordinates would trip on correct chains, so the median stands for them.
    """
    if risks.shape[1] < _SHORTEST_CHAIN:
        return Mixing({}, "the chains are too short to judge")
    groups = [[risks]] if np.ptp(risks) > 0 else []
    if draws is not None:
        if not np.ptp(draws, axis=1).any(axis=1).all():
            return Mixing({}, "a chain never moved")
        stride = -(-draws.shape[2] // _COORDINATES_CHECKED)
        groups.append([trace for trace in np.moveaxis(draws, 2, 0)[::stride] if np.ptp(trace) > 0])
    if not groups:
        return Mixing({}, "the risk never changed")
    rhat = max(float(np.median([_split_rhat(trace) for trace in group])) for group in groups)
    ess = min(float(np.median([effective_size(trace) for trace in group])) for group in groups)
    if not np.isfinite(rhat):
        return Mixing({}, "a chain never moved")
    fault = f"the chains have not mixed (R̂ = {rhat:.2f})" if rhat > LARGEST_RHAT else None
    return Mixing({"rhat": rhat, "ess": ess}, fault)


def _split_rhat(trace: np.ndarray) -> float:
    if len(trace) == 1:  # arviz wants two chains
        trace = trace[0, trace.shape[1] % 2 :].reshape(2, -1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(array_stats.rhat(trace, chain_axis=0, draw_axis=1, method="z_scale"))


def effective_size(trace: np.ndarray, method: str = "bulk") -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(array_stats.ess(trace, chain_axis=0, draw_axis=1, method=method))
