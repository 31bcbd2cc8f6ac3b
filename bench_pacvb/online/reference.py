"""log Z of the Gibbs posterior at a checkpoint.

ΣΔ multiplies an error here by T/η. SMC's few hundredths of a nat would then swamp the gap of a
good fit, so where the posterior is nearly Gaussian a far more precise estimate takes over.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from .._support.numerics import full_precision
from ..core.problem import Problem
from ..fitting import fit
from ..posteriors.base import Posterior
from ..posteriors.exact import Solvable
from ..references.keys import reference_key

_SMC_EFFORT = 0.25
_DRAWS = 8000
_LEAST_ESS_SHARE = 0.5
# In nats. Beyond it SMC has found mass that the Gaussian misses.
_AGREEMENT = 0.15
_MOST_REMEMBERED = 10_000
# Every backend on a stream is measured against the same values.
_known: dict[str, float] = {}


def reference_log_z(past: Problem) -> float:
    if past.offers(Solvable):
        return -_free_energy(past.capability(Solvable).solve())
    if (key := reference_key(past)) not in _known:
        if len(_known) >= _MOST_REMEMBERED:
            _known.clear()
        # Seeds differ between checkpoints, so that their errors tend to cancel.
        _known[key] = _estimate(past, seed=int(key[:8], 16))
    return _known[key]


def _estimate(past: Problem, seed: int) -> float:
    gaussian = fit(past, "vb-full")
    coarse = -_free_energy(fit(past, "smc", seed=seed, effort=_SMC_EFFORT, init=gaussian))
    theta = gaussian.sample(_DRAWS, seed)
    with full_precision():
        log_weights = past.log_posterior(theta) - gaussian.as_normal().log_density(theta)
    # The log weights have the known mean −F. Centring them on their own removes most of the noise.
    gap = logsumexp(log_weights - log_weights.mean()) - np.log(_DRAWS)
    fine, weights = float(gap) - _free_energy(gaussian), softmax(log_weights)
    is_even = 1 / (weights @ weights) > _LEAST_ESS_SHARE * _DRAWS
    return fine if is_even and abs(fine - coarse) < _AGREEMENT else coarse


def _free_energy(posterior: Posterior) -> float:
    if posterior.free_energy is None:
        raise ValueError(f"Δ_t has no reference, as {posterior.divergence.why_unknown}.")
    return posterior.free_energy
