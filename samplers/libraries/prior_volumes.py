"""From a nested sampler's points to their weights, log Z and its standard error.

Points of equal likelihood leave one by one, and those that replace them count only above that
level. So a plateau takes the share of the prior's volume that it has of the live points.

Fowlie, Handley and Su (2021), Monthly Notices of the Royal Astronomical Society 503.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp


class Evidence(NamedTuple):
    #: Normalised, and in the order of the points given.
    log_weights: np.ndarray
    log_z: float
    log_z_se: float


def evidence(log_likelihoods: np.ndarray, thresholds: np.ndarray) -> Evidence:
    """`log_likelihoods` are those of all points of a run, the last live ones too.

    `thresholds` has, for each point but those first drawn from the prior, the level that it had to
    exceed. The error is that of the volumes, and takes each new point to be an independent draw.
    """
    order = np.argsort(log_likelihoods, kind="stable")
    levels = log_likelihoods[order]
    born = len(levels) - len(thresholds) + np.searchsorted(np.sort(thresholds), levels, side="left")
    live = born - np.arange(len(levels))
    # Each point takes 1/live of the volume that is left, so the last takes all of it.
    with np.errstate(divide="ignore"):
        log_left = np.cumsum(np.log1p(-1 / live))
    log_terms = levels + np.concatenate([[0.0], log_left[:-1]]) - np.log(live)
    log_z = float(logsumexp(log_terms))
    # The logarithm of each shrinkage has the deviation 1/live, and moves log Z by this factor.
    sensitivities = 1 - np.cumsum(np.exp(log_terms - log_z)) - np.exp(levels + log_left - log_z)
    log_weights = np.empty(len(levels))
    log_weights[order] = log_terms - log_z
    return Evidence(log_weights, log_z, float(np.linalg.norm(sensitivities / live)))
