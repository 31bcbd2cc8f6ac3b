"""The draws of an ensemble. Its walkers move by each other, so they are not independent chains."""

from collections.abc import Mapping

import numpy as np
from emcee.autocorr import integrated_time

import bench_pacvb as bp

# emcee's own rule: a shorter run underestimates its autocorrelation time.
_FEWEST_TIMES = 50


class Walkers(bp.Chains):
    """Draws of shape (walkers, draws, d), kept every `thinning` steps."""

    def __init__(
        self,
        problem: bp.Problem,
        draws: np.ndarray,
        thinning: int,
        diagnostics: Mapping[str, float],
    ) -> None:
        super().__init__(problem, draws, diagnostics=diagnostics)
        self._thinning = thinning

    def effective_size(self, trace: np.ndarray, method: str = "bulk") -> float:
        """By emcee's autocorrelation time; or by ArviZ if less, as it sees walkers stay apart."""
        return min(trace.size / _time(trace), super().effective_size(trace, method))

    def judge(self, groups: list[list[np.ndarray]]) -> tuple[dict[str, float], str | None]:
        # Walkers agree more readily than chains, so R̂ can show a fault but is not reported.
        as_chains, fault = super().judge(groups)
        time = max(float(np.median([_time(trace) for trace in group])) for group in groups)
        if (times := groups[0][0].shape[1] / time) < _FEWEST_TIMES:
            fault = (
                f"the ensemble has not mixed: it ran for {int(times)} autocorrelation times, "
                f"and needs {_FEWEST_TIMES}"
            )
        return {"autocorrelation_time": time * self._thinning, "ess": as_chains["ess"]}, fault


def _time(trace: np.ndarray) -> float:
    """The integrated autocorrelation time of a trace (walkers, draws), in draws and at least 1."""
    moving = trace[np.ptp(trace, axis=1) > 0]  # a walker may stay on one level of a zero-one risk
    if len(moving) == 0:
        return float(trace.shape[1])
    return max(1.0, float(integrated_time(moving.T, tol=0)[0]))
