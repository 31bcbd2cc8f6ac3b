"""BLAS's triangular product, for threads. `scipy.linalg.blas.dtrmm` holds the GIL throughout."""

import ctypes

import numpy as np
from numba.extending import get_cython_function_address

_ADDRESS = get_cython_function_address("scipy.linalg.cython_blas", "dtrmm")
# Fortran takes all eleven arguments by reference.
_dtrmm = ctypes.CFUNCTYPE(None, *11 * [ctypes.c_void_p])(_ADDRESS)


def times_lower_triangle(rows: np.ndarray, lower: np.ndarray) -> np.ndarray:
    """rows·lower. To Fortran, which reads both as their transposes, that is upper·columns."""
    product, lower = np.array(rows, np.float64, order="C"), np.ascontiguousarray(lower, np.float64)
    if lower.shape != 2 * product.shape[1:]:
        raise ValueError(f"Rows of shape {rows.shape} do not match a triangle of {lower.shape}.")
    count, order = (ctypes.byref(ctypes.c_int(length)) for length in product.shape)
    side, triangle, transposed, is_unit = b"L", b"U", b"N", b"N"
    one, matrices = ctypes.byref(ctypes.c_double(1)), (lower.ctypes, order, product.ctypes, order)
    _dtrmm(side, triangle, transposed, is_unit, order, count, one, *matrices)
    return product
