"""Loops compiled by Numba, for work that neither NumPy nor XLA does near the machine's speed."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


class _ForgivingCache(FunctionCache):
    """A damaged file or a full disk costs a compilation. Numba's own cache would raise."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def native(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the machine code on disk.

    Numba's cache watches only the function's own file, so its native helpers must be there too.
    """
    # A helper that is not inlined exists in two copies, whose sums round differently. A process
    # that compiles would call one, and a process that loads from disk the other.
    kernel = numba.njit(
        function, fastmath=_FAST_MATH, error_model="numpy", nogil=True, forceinline=True
    )
    with suppress(RuntimeError):  # neither the package's folder nor the user's cache can be written
        kernel._cache = _ForgivingCache(function)
    return kernel
