"""The libraries' own pools of threads: holding BLAS to one, and the limit that a user has set."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController


class _Hold:
    """BLAS has one setting a process. The first block lowers it, and the last restores it."""

    def __init__(self) -> None:
        self.lock, self.restoration = threading.Lock(), ExitStack()
        self.blocks, self.users_limit = 0, math.inf


@cache
def _hold(process: int) -> _Hold:
    """A forked process must not wait for a lock that its parent held."""
    return _Hold()


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def thread_limit() -> float:
    """What OMP_NUM_THREADS, threadpoolctl or joblib allow, apart from `serial_blas` itself."""
    hold = _hold(os.getpid())
    return hold.users_limit if hold.blocks else _present_limit()


def _present_limit() -> float:
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limits = [pool.num_threads for pool in _thread_pools().lib_controllers]
    limits.append(int(outermost) if outermost.isdecimal() else None)
    return min(filter(None, limits), default=math.inf)


@contextmanager
def serial_blas() -> Iterator[None]:
    """One BLAS thread. NumPy, SciPy and XLA each have a pool, and idle pools spin on the cores.

    Returns
    -------
    context manager
        For a loop that mixes small NumPy products with compiled code.

    Examples
    --------
    >>> with bp.extend.serial_blas():
    ...     product = np.eye(3) @ np.ones(3)
    """
    hold = _hold(os.getpid())
    with hold.lock:
        if not hold.blocks:
            hold.users_limit = _present_limit()
            hold.restoration.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        hold.blocks += 1
    try:
        yield
    finally:
        with hold.lock:
            hold.blocks -= 1
            if not hold.blocks:
                hold.restoration.close()
