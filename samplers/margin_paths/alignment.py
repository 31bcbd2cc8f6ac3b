"""Arrays that start on a cache line. A vector that straddles two lines costs two loads."""

import math

import numpy as np
from numpy.typing import DTypeLike

_LINE_BYTES = 64


def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
    buffer = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, buffer, offset=-buffer.ctypes.data % _LINE_BYTES)
