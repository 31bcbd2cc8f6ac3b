"""Draws from Markov chains."""

import zlib
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from .._support.evaluations import uncounted
from .._support.numerics import random_stream
from ..core.assessment import Assessment
from ..core.capabilities import Continuous
from ..core.problem import Problem
from .alarms import from_rounding
from .bridge import bridge_log_z
from .divergence import Divergence, unknown
from .guards import checked_scores, fitted_array
from .mixing import Groups, Mixing, effective_size, mixing_of, of_independent_chains
from .points import Points

# Beyond this standard error, in nats, the error's own estimate is not to be trusted.
LARGEST_BRIDGE_ERROR = 0.3
_DRAWS_PER_DIMENSION = 20
_TRACES = 12
_MOST_COORDINATE_TRACES = 256


class Chains(Points):
    """Draws from Markov chains, with diagnostics of their mixing.

    The KL is estimated by bridge sampling, and is unknown where that would be unreliable.

    Parameters
    ----------
    problem, alarms, diagnostics
        As for `bp.extend.Posterior`.
    draws
        After warm-up, of shape (chains, draws, d), or (draws, d) for one chain.

    Examples
    --------
    >>> problem = bp.problem("regression", np.eye(2), [1.0, 2.0])
    >>> chains = bp.Chains(problem, bp.fit(problem, "exact").sample(1000).reshape(4, 250, 2))
    >>> chains.kl_status, chains.diagnostics["rhat"] < 1.1
    ('estimated', True)
    """

    def __init__(
        self,
        problem: Problem,
        draws: Any,
        *,
        alarms: Iterable[str] = (),
        diagnostics: Mapping[str, float] | None = None,
    ) -> None:
        draws = fitted_array("draws", draws)
        if draws.ndim not in (2, 3) or draws.size == 0:
            raise ValueError(f"draws must have shape (chains, draws, d), not {draws.shape}.")
        self._chains = draws if draws.ndim == 3 else draws[None]
        theta = self._chains.reshape(-1, draws.shape[-1])
        super().__init__(problem, theta, np.full(len(theta), 1 / len(theta)), alarms, diagnostics)

    def to_arviz(self, draws: int = 4000, seed: int = 0) -> Any:
        return self._coefficients.for_arviz(self._chains)

    def traces(self, function: Callable[[np.ndarray], Any]) -> np.ndarray:
        """A batched function of θ along the chains, of shape (chains, draws, values)."""
        return np.asarray(function(self._theta)).reshape(*self._chains.shape[:2], -1)

    @property
    def _risk_traces(self) -> np.ndarray:
        return self._risks.reshape(self._chains.shape[:2])

    @cached_property
    def _mixing(self) -> Mixing:
        self.refuse_changed_problem()
        return mixing_of(self._chains, self._risk_traces, self._prediction_traces(), self.judge)

    def judge(self, groups: Groups) -> tuple[dict[str, float], str | None]:
        """Diagnostics of mixing, and any fault in words. Override it if the chains interact.

        `groups` has a list of traces (chains, draws) for the risk, and one for some predictions.
        """
        return of_independent_chains(groups, self.effective_size)

    def effective_size(self, trace: np.ndarray, method: str = "bulk") -> float:
        """How many independent draws a trace of shape (chains, draws) is worth."""
        return effective_size(trace, method)

    def effective_sizes(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        traces = np.moveaxis(self.traces(function), 2, 0)
        sizes = [self.effective_size(trace, "mean") if np.ptp(trace) else 1.0 for trace in traces]
        return np.array(sizes)

    @property
    def _faults(self) -> list[str]:
        fault = self._mixing.fault
        return from_rounding(self.problem.lam * self.risk) + ([] if fault is None else [fault])

    def _prediction_traces(self) -> np.ndarray:
        """Of shape (chains, draws, count). Where modes have copies, coordinates say nothing."""
        problem = self.problem
        with uncounted():  # a look at a few examples hides no work on the data
            probes = problem.probe_inputs(_TRACES)
        if probes is not None:
            inputs = problem.checked_inputs(probes)
            return self.traces(lambda theta: checked_scores(problem, theta, inputs))
        if problem.has_symmetries:
            return self._chains[..., :0]
        return self._chains[..., :: -(-problem.dimension // _TRACES)]

    @property
    def alarms(self) -> tuple[str, ...]:
        return (*super().alarms, *self._faults)

    @property
    def diagnostics(self) -> dict[str, float]:
        return super().diagnostics | self._mixing.diagnostics

    def smallest_ess(self) -> float | None:
        """Over the risk and every coordinate, where those are few and mean something."""
        problem, typical = self.problem, self._mixing.diagnostics.get("ess")
        if typical is None or problem.has_symmetries or problem.dimension > _MOST_COORDINATE_TRACES:
            return None
        traces = [self._risk_traces, *np.moveaxis(self._chains, 2, 0)]
        sizes = [self.effective_size(trace) for trace in traces if np.ptp(trace) > 0]
        return min([typical, *sizes])

    def assessment(self) -> Assessment:
        size = self.smallest_ess()
        return Assessment({} if size is None else {"smallest_ess": size})

    def kl_from_prior(self) -> Divergence:
        if (obstacle := self._obstacle_to_bridging()) is not None:
            return unknown(obstacle)
        rng = random_stream(zlib.crc32(self._theta[-1].tobytes()), "bridge")
        log_z, error = bridge_log_z(
            self.problem, self._chains, self._risk_traces, rng, self.effective_size
        )
        if not error <= LARGEST_BRIDGE_ERROR:
            return unknown("the draws overlap too little with a Gaussian for bridge sampling")
        return self._divergence_from(log_z, "estimated")

    def _obstacle_to_bridging(self) -> str | None:
        if not self.problem.offers(Continuous):
            return "the prior has no density"
        if self.problem.has_symmetries:
            return "a chain sees only some copies of this posterior's modes"
        if len(self._theta) < _DRAWS_PER_DIMENSION * self.problem.dimension:
            return "there are too few draws for bridge sampling"
        return next(iter(self._faults), None)
