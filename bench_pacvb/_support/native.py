"""Loops compiled by Numba, for work that neither NumPy nor XLA does near the machine's speed."""

from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def native(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the machine code on disk.

    Numba's cache watches only the function's own file, so its native helpers must be there too.

    Parameters
    ----------
    function
        Loops over NumPy arrays, in the Python that Numba takes. Its sums may be reordered.

    Returns
    -------
    callable
        It gives the same digits whether a process compiles it or loads it.

    Examples
    --------
    >>> @bp.extend.native
    ... def errors(margins):
    ...     return (margins < 0).sum()
    >>> errors(np.array([-1.0, 2.0]))
    1
    """
    # A helper that is not inlined exists in two copies, whose sums round differently. A process
    # that compiles would call one, and a process that loads from disk the other.
    options = {"fastmath": _FAST_MATH, "error_model": "numpy", "nogil": True, "forceinline": True}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(function, **options)
