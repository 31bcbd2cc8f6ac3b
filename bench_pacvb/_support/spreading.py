"""Spread one fit's work over the cores that it may use, with the same result on any number."""

import math
import os
import threading
import weakref
from collections import deque
from collections.abc import Callable
from contextvars import Context, copy_context
from functools import lru_cache, partial
from queue import SimpleQueue
from typing import Any, TypeVar

from .blas_threads import serial_blas, thread_limit
from .numerics import jax_settings
from .processors import allowed_cpus, usable_cores

T = TypeVar("T")
_Job = Callable[[], None]

# In nanoseconds. Waking a thread and waiting for it takes about a third of this.
_LEAST_SHARED = 300_000


class _Helpers:
    """Threads that sleep between uses, so that they add nothing to a fit's CPU time.

    A fit hands over work hundreds of times a second, and a `ThreadPoolExecutor` takes twice as long
    over each.
    """

    def __init__(self) -> None:
        self.cores = len(usable_cores())
        self.in_use = threading.Lock()
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._started = 0
        weakref.finalize(self, self._jobs.put, None).atexit = False

    def take(self, jobs: list[_Job]) -> None:
        while self._started < len(jobs):
            threading.Thread(None, _serve, "bench-pacvb", [self._jobs], daemon=True).start()
            self._started += 1
        for job in jobs:
            self._jobs.put(job)


def _serve(jobs: SimpleQueue[_Job | None]) -> None:
    with jax_settings(is_lasting=True):
        while (job := jobs.get()) is not None:
            job()
            del job  # or it would keep a fit's arrays alive
    jobs.put(None)  # for the next helper


@lru_cache(maxsize=1)
def _helpers(process: int, cpus: tuple[int, ...]) -> _Helpers:
    """Threads neither survive a fork nor follow a change of affinity, so each gets new ones."""
    return _Helpers()


def spread(
    work: Callable[[slice], T], count: int, nanoseconds: float, *, multiple: int = 1
) -> list[T]:
    """Call `work` on slices that cover range(count), on all the cores that this fit may use.

    Those are the physical cores within the process's affinity and CPU quota, up to any limit from
    OMP_NUM_THREADS, threadpoolctl or joblib. The slices depend on the arguments alone, so the
    result does not depend on the cores. Small work stays on the calling thread, as does a call made
    while another is under way. Evaluations are counted as on the calling thread.

    Parameters
    ----------
    work
        It gains only where it releases the GIL, as `native` loops and large NumPy calls do. It may
        write to its own slice of an array. It must share no generator: see `item_streams`.
    count
        The number of items, such as particles.
    nanoseconds
        Roughly how long one item takes. Use a formula of the sizes, never a measured time.
    multiple
        Every slice starts at a multiple of this.

    Returns
    -------
    list
        What `work` gave for each slice, in order.

    Examples
    --------
    >>> theta, X = np.ones((5000, 2)), np.ones((1000, 2))
    >>> means = bp.extend.spread(lambda part: (theta[part] @ X.T).mean(axis=1), 5000, X.size)
    >>> np.concatenate(means).shape
    (5000,)
    """
    parts = _slices(count, nanoseconds, multiple)
    if len(parts) < 2:
        return [work(part) for part in parts]
    helpers = _helpers(os.getpid(), tuple(allowed_cpus()))
    with serial_blas():
        threads = int(min(helpers.cores, thread_limit(), len(parts)))
        if threads < 2 or not helpers.in_use.acquire(blocking=False):
            return [work(part) for part in parts]
        try:
            return _shared(work, parts, helpers, threads - 1)
        finally:
            helpers.in_use.release()


def _slices(count: int, nanoseconds: float, multiple: int) -> list[slice]:
    """Each slice costs a call, and the last keeps the other cores idle. A number that grows as the
    square root of the work balances the two, and a power of two divides among most machines' cores.
    """
    groups, size = -(-count // multiple), count * nanoseconds / _LEAST_SHARED
    number = min(groups, 1 if size < 1 else 2 << int(math.log(size, 4)))
    edges = [min(count, multiple * (groups * index // number)) for index in range(1, number + 1)]
    return [slice(start, stop) for start, stop in zip([0, *edges], edges, strict=False)]


def _shared(
    work: Callable[[slice], T], parts: list[slice], helpers: _Helpers, wanted: int
) -> list[T]:
    """The caller takes slices too, so a helper that gets no core delays nothing."""
    waiting = deque(enumerate(parts))
    results: list[Any] = [None] * len(parts)
    errors: list[BaseException] = []

    def take_slices() -> None:
        try:
            while (taken := _next(waiting)) is not None:
                results[taken[0]] = work(taken[1])
        finally:  # after an error or Ctrl-C, the others stop at the end of their slices
            waiting.clear()

    def help_out(context: Context, working: threading.Lock) -> None:
        with working:
            try:
                context.run(take_slices)
            except BaseException as error:
                errors.append(error)

    locks = [threading.Lock() for _ in range(wanted)]
    try:
        helpers.take([partial(help_out, copy_context(), lock) for lock in locks])
        take_slices()
    finally:
        waiting.clear()
        for lock in locks:  # a helper that comes later finds no slice
            with lock:
                pass
    if errors:
        raise errors[0]
    return results


def _next(waiting: deque[T]) -> T | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
