"""A random stream for each particle, small enough to be inlined in a compiled loop.

The generator is SplitMix64: Steele, Lea and Flood (2014), Fast splittable pseudorandom number
generators, OOPSLA. Normals and exponentials are from the ziggurat of Marsaglia and Tsang (2000),
Journal of Statistical Software 5.

Loops in other files keep their own compiled copies of these functions, which Numba does not renew
when this file changes. So a test pins their numbers, and another generator must take other names.
"""

import math
from collections.abc import Callable

import numpy as np

from .native import native

_LAYERS = 256
_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
# Where the tails begin, if all layers are to have the same area.
_NORMAL_TAIL = 3.6541528853610088
_EXPONENTIAL_TAIL = 7.69711747013105


def _ziggurat(
    density: Callable[[float], float], inverse: Callable[[float], float], tail: float, mass: float
) -> tuple[np.ndarray, np.ndarray]:
    """The width of each layer and the height of its floor. The lowest holds the tail's `mass`."""
    area = tail * density(tail) + mass
    widths = [area / density(tail), tail]
    while len(widths) < _LAYERS:
        widths.append(inverse(density(widths[-1]) + area / widths[-1]))
    widths.append(0.0)
    return np.array(widths), np.array([density(width) for width in widths])


_NORMAL_WIDTHS, _NORMAL_FLOORS = _ziggurat(
    lambda x: math.exp(-x * x / 2),
    lambda height: math.sqrt(-2 * math.log(height)),
    _NORMAL_TAIL,
    math.sqrt(math.pi / 2) * math.erfc(_NORMAL_TAIL / math.sqrt(2)),
)
_EXPONENTIAL_WIDTHS, _EXPONENTIAL_FLOORS = _ziggurat(
    lambda x: math.exp(-x),
    lambda height: -math.log(height),
    _EXPONENTIAL_TAIL,
    math.exp(-_EXPONENTIAL_TAIL),
)


def item_streams(rng: np.random.Generator, count: int) -> np.ndarray:
    """A stream for each item, for `next_uniform`, `next_normal` and `next_exponential`.

    An item's numbers then do not depend on the thread that draws them, nor on the other items.
    Make new streams for each move: it is cheap, and copies of a resampled particle must differ.

    Parameters
    ----------
    rng
        The fit's generator, which seeds them.
    count
        The number of items, such as particles.

    Returns
    -------
    numpy.ndarray
        The state of each stream, which a draw advances in place. Slice it with the particles.

    Examples
    --------
    >>> from bench_pacvb.extend import item_streams, native, next_normal, spread
    >>> @native
    ... def jitter(values, streams):
    ...     for item in range(len(values)):
    ...         values[item] += next_normal(streams, item)
    >>> values, streams = np.zeros(10**5), item_streams(np.random.default_rng(0), 10**5)
    >>> _ = spread(lambda part: jitter(values[part], streams[part]), len(values), nanoseconds=5)
    >>> print(values.std().round(1))
    1.0
    """
    return rng.integers(2**64, size=count, dtype=np.uint64)


@native
def _next_bits(streams: np.ndarray, item: int) -> np.uint64:
    streams[item] = bits = streams[item] + _INCREMENT
    bits = (bits ^ (bits >> np.uint64(30))) * _MIXERS[0]
    bits = (bits ^ (bits >> np.uint64(27))) * _MIXERS[1]
    return bits ^ (bits >> np.uint64(31))


@native
def _fraction(bits: np.uint64) -> float:
    """From the top 53 bits, which leaves the lowest for a layer."""
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@native
def next_uniform(streams: np.ndarray, item: int) -> float:
    """The next number in [0, 1) of that item's stream, inside a `native` loop."""
    return _fraction(_next_bits(streams, item))


@native
def next_exponential(streams: np.ndarray, item: int) -> float:
    """The next standard exponential of that item's stream, inside a `native` loop."""
    passed = 0.0
    while True:
        bits = _next_bits(streams, item)
        layer = np.int64(bits) & (_LAYERS - 1)
        x = _fraction(bits) * _EXPONENTIAL_WIDTHS[layer]
        if x < _EXPONENTIAL_WIDTHS[layer + 1]:
            return passed + x
        if layer == 0:  # the tail is the same law again
            passed += _EXPONENTIAL_TAIL
            continue
        floor, ceiling = _EXPONENTIAL_FLOORS[layer], _EXPONENTIAL_FLOORS[layer + 1]
        if floor + next_uniform(streams, item) * (ceiling - floor) < math.exp(-x):
            return passed + x


@native
def next_normal(streams: np.ndarray, item: int) -> float:
    """The next standard normal of that item's stream, inside a `native` loop."""
    while True:
        bits = _next_bits(streams, item)
        layer = np.int64(bits) & (_LAYERS - 1)
        x = (2 * _fraction(bits) - 1) * _NORMAL_WIDTHS[layer]
        if abs(x) < _NORMAL_WIDTHS[layer + 1]:
            return x
        while layer == 0:
            excess = -math.log(1 - next_uniform(streams, item)) / _NORMAL_TAIL
            if excess**2 < -2 * math.log(1 - next_uniform(streams, item)):
                return math.copysign(_NORMAL_TAIL + excess, x)
        floor, ceiling = _NORMAL_FLOORS[layer], _NORMAL_FLOORS[layer + 1]
        if floor + next_uniform(streams, item) * (ceiling - floor) < math.exp(-x * x / 2):
            return x
