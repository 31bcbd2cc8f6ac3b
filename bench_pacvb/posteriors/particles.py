"""Weighted particles, from SMC or importance sampling."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from scipy.special import softmax

from .._support import checks
from ..core.errors import Diverged
from ..core.problem import Problem
from .alarms import below_variational_bound
from .base import Posterior
from .divergence import Divergence, KLStatus, unknown
from .guards import fitted_array
from .points import Points


class Particles(Points):
    """Weighted draws, from SMC or importance sampling.

    Parameters
    ----------
    problem, alarms, diagnostics
        As for `bp.extend.Posterior`. The diagnostic `log_z_is_lower_estimate`, set to 1, says that
        `log_z` is too low by design. Its imprecision then raises no alarm, and a report marks a VB
        gap that rests on it with ≥.
    theta, log_weights
        The particles, of shape (count, d), and their log weights up to a constant.
    log_z
        The run's estimate of log Z, from which the KL follows.
    kl_status
        "certified" claims that Ẑ·Σ W h(θ) is unbiased for every h, as it is when nothing was
        adapted on the run's own particles. Without that claim, a `log_z` gives an estimated KL.
    path
        The posteriors at lower λ that the run passed through.
    free_energy_ceiling
        An upper bound on −log Z, such as a VB fit's free energy. A `log_z` that contradicts it
        raises an alarm.

    Examples
    --------
    >>> problem = bp.problem("classification", [[-1.0], [1.0]], ["no", "yes"])
    >>> theta = problem.prior.sample(1000, 0)
    >>> log_w = -problem.lam * problem.risk(theta)
    >>> log_z = np.log(np.exp(log_w).mean())
    >>> particles = bp.Particles(problem, theta, log_w, log_z=log_z, kl_status="certified")
    >>> bp.certify(particles).status
    'certified'
    """

    is_good_start = False  # SMC makes a better start of its own

    def __init__(
        self,
        problem: Problem,
        theta: Any,
        log_weights: Any,
        *,
        log_z: float | None = None,
        kl_status: KLStatus | None = None,
        alarms: Iterable[str] = (),
        diagnostics: Mapping[str, float] | None = None,
        path: Iterable[Posterior] = (),
        free_energy_ceiling: float | None = None,
    ) -> None:
        log_weights = np.asarray(log_weights, dtype=np.float64)
        theta = fitted_array("particles", theta)
        if log_weights.shape != theta.shape[:1]:
            raise ValueError(
                f"Mismatched lengths: particles of shape {theta.shape} "
                f"have log weights of shape {log_weights.shape}."
            )
        if log_weights.size and not np.isfinite(log_weights.max()):
            raise Diverged("The log weights have NaN or +inf values, or all are −inf.")
        weights = softmax(log_weights) if log_weights.size else log_weights
        kept = weights > 0
        super().__init__(problem, theta[kept], weights[kept], alarms, diagnostics)
        self._diagnostics["weight_ess"] = float(1 / (weights @ weights))
        self.path = tuple(path)
        self._log_z = None if log_z is None else float(fitted_array("log Z", log_z))
        self._status: KLStatus = kl_status or ("unknown" if log_z is None else "estimated")
        checks.known_name("kl_status", self._status, ["certified", "estimated", "unknown"])
        if log_z is None and self._status != "unknown":
            raise ValueError(f"kl_status={kl_status!r} needs log_z.")
        if self._log_z is not None:
            self._alarms += tuple(below_variational_bound(self._log_z, free_energy_ceiling))

    def kl_from_prior(self) -> Divergence:
        if self._log_z is None or self._status == "unknown":
            return unknown("the backend vouches for no log Z")
        return self._divergence_from(self._log_z, self._status)
