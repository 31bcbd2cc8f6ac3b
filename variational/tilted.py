"""log E exp(−weight·loss(s)) for normal margins s, with the derivatives that give EP's moments."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, log_ndtr

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Tilted(NamedTuple):
    log_z: np.ndarray
    #: The first derivative of `log_z` in the margin's mean, and minus the second.
    slope: np.ndarray
    bend: np.ndarray


def of_zero_one(mean: np.ndarray, variance: np.ndarray, weight: np.ndarray) -> Tilted:
    deviation = np.sqrt(variance)
    z = mean / deviation
    log_z = np.logaddexp(log_ndtr(z), log_ndtr(-z) - weight)
    slope = -np.expm1(-weight) * np.exp(-(z**2) / 2 - _LOG_ROOT_TWO_PI - log_z) / deviation
    return Tilted(log_z, slope, slope * (slope + z / deviation))


def of_hinge(mean: np.ndarray, variance: np.ndarray, weight: np.ndarray) -> Tilted:
    deviation = np.sqrt(variance)
    z, rate = (mean - 1) / deviation, weight * deviation
    # The part from margins below 1, in two forms: each cancels where the other does not.
    log_below = np.where(
        z + rate > 0,
        np.log(erfcx(np.abs(z + rate) / math.sqrt(2)) / 2) - z**2 / 2,
        rate * (z + rate / 2) + log_ndtr(-z - rate),
    )
    log_above = log_ndtr(z)
    log_z = np.logaddexp(log_above, log_below)
    below, above = np.exp(log_below - log_z), np.exp(log_above - log_z)
    at_kink = np.exp(-(z**2) / 2 - _LOG_ROOT_TWO_PI - log_z) / deviation
    return Tilted(log_z, weight * below, weight * (at_kink - weight * below * above))
