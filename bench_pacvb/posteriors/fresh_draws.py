"""Fresh draws from a law with a density. They are certified as the points of a sampler are."""

import zlib
from collections.abc import Iterable, Mapping

import numpy as np

from .._support import checks
from ..core.capabilities import Average
from ..core.problem import Problem
from .base import Posterior
from .divergence import (
    ACCUMULATED_ROUNDING,
    MOST_ALLOWANCE,
    NUDGED_POINTS,
    Divergence,
    blurred_by_rounding,
    fault_in_log_ratios,
    sensitivity_to_rounding,
)
from .guards import fitted_array, risks_of


class FreshDraws(Posterior):
    """A uniform choice among fresh draws from a law q, which needs no closed form to be certified.

    The mean of log q/π over the draws stands for the KL, and their mean risk is exact. So the
    certificate is about these very points, which `sample`, `draw`, `predict` and `bp.save` all use.
    Finish the fit first: to keep the luckiest of several sets of draws voids the certificate.

    Parameters
    ----------
    law
        A `Posterior` with `random_draws` and a normalised `log_density`. It stays as `law`.
    count
        How many draws.
    seed
        The backend's own. The draws get a stream that no fit uses.
    alarms, diagnostics
        As for `bp.extend.Posterior`.

    Examples
    --------
    >>> problem = bp.problem("classification", [[-1.0], [1.0]], ["no", "yes"])
    >>> draws = bp.extend.FreshDraws(bp.Gaussian(problem, [2.0], 1.0), 10_000, seed=0)
    >>> round(draws.kl), draws.points.shape, bp.certify(draws).status
    (2, (10000, 1), 'certified')
    """

    def __init__(
        self,
        law: Posterior,
        count: int,
        seed: int,
        *,
        alarms: Iterable[str] = (),
        diagnostics: Mapping[str, float] | None = None,
    ) -> None:
        if not isinstance(law, Posterior):
            raise TypeError(f"FreshDraws needs a Posterior first, not {type(law).__name__}.")
        if (reason := law._why_no_ratio("log_density(theta)")) is not None:
            raise ValueError(f"FreshDraws needs two densities to compare, but {reason}.")
        super().__init__(law.problem, alarms, diagnostics)
        count = checks.whole_number("count", count)
        seed = checks.whole_number("seed", seed, least=0)
        # This law may have been fitted to the draws of another with this seed, as by `init`.
        salt = zlib.crc32(law._draws(1, seed, "fingerprint").tobytes())
        self.law, self.units = law, law.units
        self.points = fitted_array("draws", law._draws(count, seed, f"final draws of {salt}"))

    def _support(self) -> tuple[np.ndarray, np.ndarray]:
        return self.points, np.full(len(self.points), 1 / len(self.points))

    def random_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        points, weights = self._support()
        return rng.choice(points, size=count, p=weights)

    def mean_risk(self, problem: Problem, *, certified: bool) -> Average:
        return Average(float(risks_of(problem, self.points, certified=certified).mean()))

    def kl_from_prior(self) -> Divergence:
        return self._mean_log_ratio(self.points)

    def divergence_at(self, theta: np.ndarray) -> Divergence:
        """One of the points, picked blindly, is itself a draw from the law."""
        return self.divergence if self.kl is None else self._mean_log_ratio(theta[None])

    def _mean_log_ratio(self, theta: np.ndarray) -> Divergence:
        """Plus an allowance for rounding."""
        own, prior = self.law._log_densities(theta)
        if (fault := fault_in_log_ratios(own, prior)) is not None:
            return fault
        allowance = ACCUMULATED_ROUNDING * float(np.mean(np.abs(own) + np.abs(prior)))
        allowance += sensitivity_to_rounding(self.law._log_densities, theta[:NUDGED_POINTS])
        if not allowance <= MOST_ALLOWANCE:
            return blurred_by_rounding(allowance)
        return Divergence(max(0.0, float(np.mean(own - prior)) + allowance), "certified")
