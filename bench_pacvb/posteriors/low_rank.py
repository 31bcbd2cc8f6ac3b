"""A Gaussian posterior whose covariance is diagonal plus low rank."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from ..core.problem import Problem
from ..distributions.low_rank import LowRankNormal
from ..distributions.normal import KnowsKL, Normal
from .base import Posterior
from .divergence import ROUNDING_ADVICE, Divergence, withheld
from .gaussian import Gaussian, why_unresolved
from .guards import fitted_array

_LARGEST_DENSE_NORMAL = 300


class LowRankGaussian(Gaussian):
    """The posterior N(mean, diag(deviations²) + directions·directionsᵀ).

    Its KL, density, draws, risks and saved file take work and memory linear in d. Only `covariance`
    is a d × d matrix.

    Parameters
    ----------
    problem, alarms, diagnostics
        As for `bp.extend.Posterior`.
    mean, deviations
        Of shape (d,).
    directions
        Of shape (d, rank).

    Examples
    --------
    >>> problem = bp.problem("regression", np.eye(2), [1.0, 2.0])
    >>> posterior = bp.extend.LowRankGaussian(problem, [0, 0], [0.6, 1.0], [[0.8], [0.0]])
    >>> round(posterior.kl, 9), posterior.kl_status
    (0.0, 'exact')
    """

    _normal: LowRankNormal  # type: ignore[assignment]

    def __init__(
        self,
        problem: Problem,
        mean: Any,
        deviations: Any,
        directions: Any,
        *,
        alarms: Iterable[str] = (),
        diagnostics: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(problem, mean, 1.0, alarms=alarms, diagnostics=diagnostics)
        deviations = fitted_array("deviations", deviations)
        directions, dimension = fitted_array("directions", directions), problem.dimension
        if deviations.shape != (dimension,) or (deviations <= 0).any():
            raise ValueError(f"deviations must be {dimension} positive numbers.")
        if directions.ndim != 2 or len(directions) != dimension:
            raise ValueError(
                f"directions must have shape ({dimension}, rank), not {directions.shape}."
            )
        self._normal = LowRankNormal(self.mean, deviations, directions)

    @property
    def deviations(self) -> np.ndarray:
        return self._normal.deviations

    @property
    def directions(self) -> np.ndarray:
        return self._normal.directions

    def to_saved(self) -> dict[str, Any]:
        return {"mean": self.mean, "deviations": self.deviations, "directions": self.directions}

    @classmethod
    def from_saved(cls, problem: Problem, **saved: Any) -> Self:
        return cls(problem, **saved)

    def as_normal(self) -> Normal:
        """This very law up to d = 300. Beyond, its coordinates are made independent."""
        if self.problem.dimension > _LARGEST_DENSE_NORMAL:
            return self._normal.marginals
        return Normal.from_root(self.mean, np.hstack([np.diag(self.deviations), self.directions]))

    def kl_from_prior(self) -> Divergence:
        marginals = self._normal.marginals
        # Given u it is diagonal, about a mean that lies this far out.
        far_out = Normal(np.abs(self.mean) + marginals.covariance_factor, self.deviations)
        if (reason := why_unresolved(far_out)) is not None:
            return withheld(f"{reason} ({ROUNDING_ADVICE})")
        if not isinstance(self.problem.prior, KnowsKL):
            return Posterior.kl_from_prior(self)
        # The prior's coordinates are independent, so only the entropy sees the correlations.
        lost_entropy = marginals.log_det_factor - self._normal.log_det_factor
        return Divergence(self.problem.prior.kl_of(marginals) + lost_entropy, "exact")
