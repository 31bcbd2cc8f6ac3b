"""A logarithm and random draws with no branch or call, so that a loop over particles vectorises.

Loops in other files keep compiled copies, which Numba does not renew when this file changes. Each
function is exact to rounding, so an older copy is still right.
"""

import math

import numpy as np

from bench_pacvb.extend import native, next_uniform

_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_MANTISSA_BITS = 52
# Taylor series, from the highest power: of 2·artanh(s)/s in s², and of sin(πw/2)/w in w².
_ARTANH = tuple(2 / (2 * k + 1) for k in reversed(range(10)))
_SINE = tuple(
    (-1) ** k * (math.pi / 2) ** (2 * k + 1) / math.factorial(2 * k + 1)
    for k in reversed(range(10))
)


@native
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    c = coefficients  # written out, as a loop over a tuple is not unrolled in time to vectorise
    value = (((c[0] * x + c[1]) * x + c[2]) * x + c[3]) * x + c[4]
    return ((((value * x + c[5]) * x + c[6]) * x + c[7]) * x + c[8]) * x + c[9]


@native
def log(x: float) -> float:
    """Of a positive number that is neither subnormal nor infinite."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _BITS_OF_ROOT_HALF) >> _MANTISSA_BITS
    near_one = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    s = (near_one - 1) / (near_one + 1)
    return np.int32(exponent) * math.log(2) + s * _polynomial(_ARTANH, s * s)


@native
def exponential(streams: np.ndarray, item: int) -> float:
    return -log(1 - next_uniform(streams, item))


@native
def normal(streams: np.ndarray, item: int) -> float:
    """Box and Muller (1958), Annals of Mathematical Statistics 29."""
    radius = math.sqrt(2 * exponential(streams, item))
    w = 2 * next_uniform(streams, item) - 1
    return radius * w * _polynomial(_SINE, w * w)
