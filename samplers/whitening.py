"""Learn a whitening, or preconditioner, from draws."""

import numpy as np

from bench_pacvb.extend import Normal

LARGEST_FULL_WHITENING = 256


def first_whitening(draws: np.ndarray) -> Normal:
    """Diagonal in value. It is stored as a matrix if later ones will be, to compile once."""
    normal = Normal.from_draws(draws, diagonal=True)
    if normal.dimension > LARGEST_FULL_WHITENING:
        return normal
    return Normal(normal.mean, np.diag(normal.covariance_factor))


def corrected_whitening(old: Normal, mean: np.ndarray, white: np.ndarray, count: float) -> Normal:
    """Correct a whitening by centred, whitened draws that are worth `count` independent ones.

    Too few draws span too few directions. Taken at face value they would shrink the others, and
    the sampler would never explore those again.
    """
    variances = (white**2).mean(axis=0)
    if not variances.all():
        return old
    if old.is_diagonal:
        return Normal(mean, old.covariance_factor * np.sqrt(variances))
    trust = count / (count + old.dimension)
    covariance = trust * white.T @ white / len(white)
    covariance += (1 - trust) * np.median(variances) * np.eye(old.dimension)
    return Normal(mean, old.covariance_factor @ np.linalg.cholesky(covariance))
