"""`bracket`: limits on log Z from both sides, which hold however badly the sampler mixes.

Grosse, Ghahramani and Adams (2015), Sandwiching the marginal likelihood using bidirectional Monte
Carlo. One run is unbiased for Z and the other for 1/Z, and Markov's inequality does the rest.
"""

import math
from contextlib import nullcontext
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from .._support import checks
from .._support.numerics import full_precision
from .._support.progress import progress_display
from ..core.errors import Diverged, Unsupported
from ..core.problem import Problem
from ..fitting import backend_for, in_form_for
from ..posteriors.divergence import ACCUMULATED_ROUNDING
from ..posteriors.guards import refuse_nan_under_prior, risks_of


class Bracket(NamedTuple):
    """Two estimates of log Z, and limits that hold together with probability 1 − eps."""

    forward: float
    backward: float
    low: float
    high: float
    eps: float


@runtime_checkable
class Reversible(Protocol):
    """A backend that can also anneal from a draw of the posterior back to its start."""

    def both_ways(
        self, problem: Problem, theta: np.ndarray, *, seed: int, effort: float
    ) -> tuple[float, float]:
        """Estimates a and b of log Z with E exp(a) ≤ Z and, for an exact θ, E exp(−b) ≤ 1/Z."""


def bracket(
    planted: Problem,
    theta: Any,
    *,
    seed: int = 0,
    eps: float = 0.05,
    effort: float = 1.0,
    backend: str = "smc",
    assume_exact: bool = False,
    progress: bool = False,
    **settings: Any,
) -> Bracket:
    """Put a lower and an upper limit on log Z. A run that mixes badly only moves them apart.

    Parameters
    ----------
    planted, theta
        What `bp.plant` returned.
    seed, effort, progress
        As for `bp.fit`. More effort brings the two estimates together. Each of the two runs does up
        to four times the work of `smc`, with at least 8 particles and up to 20,000 stages.
    eps
        The chance, over the planting and the runs, that either limit is false.
    backend, **settings
        The sampler that anneals both ways, and its settings. Your own needs the method
        `both_ways(problem, theta, *, seed, effort)`, which returns the two estimates.
    assume_exact
        Vouch for a θ that `bp.plant` did not give, such as a draw of the backend "exact". With a
        chain's draw, `high` is only an estimate. Without this, a problem is also refused if its λ,
        prior or rows changed after the planting.

    Returns
    -------
    named tuple
        `forward` and `backward` estimate log Z. `low` and `high` lie log(2/eps) beyond them, and
        hold together with probability 1 − `eps`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> planted, theta = bp.plant(bp.problem("classification", X, X[:, 0] > 0))
    >>> limits = bp.bracket(planted, theta, effort=0.01)
    >>> limits.low < -bp.fit(planted, "exact").free_energy < limits.high
    True
    """
    if not isinstance(planted, Problem):
        raise TypeError(f"bracket needs the problem from bp.plant, not {type(planted).__name__}.")
    theta = _checked_draw(planted, theta, checks.flag("assume_exact", assume_exact))
    seed, eps = checks.whole_number("seed", seed, least=0), checks.fraction("eps", eps)
    effort = checks.positive_number("effort", effort)
    planted = in_form_for(planted, backend, settings)
    method = backend_for(planted, backend, settings, effort)
    if not isinstance(method, Reversible):
        raise Unsupported("cannot run backward, as smc can", backend)
    with full_precision(), progress_display() if progress else nullcontext():
        refuse_nan_under_prior(planted)
        forward, backward = map(float, method.both_ways(planted, theta, seed=seed, effort=effort))
    if not math.isfinite(forward + backward):
        raise Diverged(f"The estimates of log Z are {forward} and {backward}.")
    risk = abs(float(risks_of(planted, theta[None])[0])) + planted.cancelled_in_risk
    margin = math.log(2 / eps) + ACCUMULATED_ROUNDING * (planted.lam * risk + abs(forward))
    return Bracket(forward, backward, forward - margin, backward + margin, eps)


def _checked_draw(problem: Problem, theta: Any, is_vouched_for: bool) -> np.ndarray:
    theta = checks.finite_array("theta", theta, ndim=1)
    if len(theta) != problem.dimension:
        raise ValueError(f"theta has {len(theta)} numbers, but the problem {problem.dimension}.")
    known = problem.exact_draw
    if is_vouched_for or (known is not None and np.array_equal(theta, known)):
        return theta
    fault = "This theta is not the one that was planted"
    if known is None:
        fault = "This problem was not planted, or its λ, prior or rows have changed since"
    raise Unsupported(
        f"{fault}, and the upper limit needs an exact draw of the posterior. Pass what bp.plant "
        "returned, or assume_exact=True for an exact draw of your own."
    )
