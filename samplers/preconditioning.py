"""Learn a whitening from draws."""

import numpy as np

from bench_pacvb.distributions.normal import Normal

LARGEST_FULL_FRAME = 256


def first_frame(draws: np.ndarray) -> Normal:
    """Diagonal in value. It is stored as a matrix if later frames will be, to compile once."""
    frame = Normal.from_draws(draws, diagonal=True)
    if frame.dimension > LARGEST_FULL_FRAME:
        return frame
    return Normal(frame.mean, np.diag(frame.covariance_factor))


def corrected_frame(frame: Normal, mean: np.ndarray, white: np.ndarray, count: float) -> Normal:
    """Correct a frame by centred, whitened draws that are worth `count` independent ones.

    Too few draws span too few directions. Taken at face value they would shrink the others, and
    the sampler would never explore those again.
    """
    variances = (white**2).mean(axis=0)
    if not variances.all():
        return frame
    if frame.is_diagonal:
        return Normal(mean, frame.covariance_factor * np.sqrt(variances))
    trust = count / (count + frame.dimension)
    covariance = trust * white.T @ white / len(white)
    covariance += (1 - trust) * np.median(variances) * np.eye(frame.dimension)
    return Normal(mean, frame.covariance_factor @ np.linalg.cholesky(covariance))
