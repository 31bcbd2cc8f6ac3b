"""What a record keeps of a posterior in two dimensions, so that the report can draw it."""

import numpy as np

from ..core.capabilities import Continuous
from ..posteriors.base import Posterior
from ..posteriors.guards import risks_of

_DRAWS = 200
_DRAWS_FOR_WINDOW = 2000
_MARGIN = 0.35
_PIXELS = 80
_ROUNDING = 1e-9


def plane_series(posterior: Posterior, log_z_error: float | None) -> dict[str, list[float]]:
    """Draws; and from the Gibbs posterior itself its density too. Few digits keep records small."""
    problem = posterior.problem
    if problem.dimension != 2 or not problem.offers(Continuous):
        return {}
    first, second = posterior.sample(_DRAWS).T
    series = {"draws_x": rounded(first), "draws_y": rounded(second)}
    is_gibbs = log_z_error is not None and abs(log_z_error) < _ROUNDING
    return series | _density(posterior) if is_gibbs else series


def _density(posterior: Posterior) -> dict[str, list[float]]:
    """As a share of its peak, a row of pixels after another, from the lowest."""
    problem = posterior.problem
    low, high = np.quantile(posterior.sample(_DRAWS_FOR_WINDOW), [0.01, 0.99], axis=0)
    margin = _MARGIN * (high - low)
    x, y = np.linspace(low - margin, high + margin, _PIXELS).T
    theta = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
    log_prior = np.asarray(problem.capability(Continuous).log_prior(theta))
    log_density = log_prior - problem.lam * risks_of(problem, theta)
    density = np.exp(log_density - log_density.max()).round(3)
    return {"density_x": rounded(x), "density_y": rounded(y), "density": density.tolist()}


def rounded(values: np.ndarray, digits: int = 3) -> list[float]:
    """To so many digits of their range, or finer."""
    spread = np.ptp(values)
    return (values.round(digits - int(np.floor(np.log10(spread)))) if spread else values).tolist()
