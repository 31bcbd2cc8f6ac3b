"""Bound the compiled programs that a process holds. JAX keeps thousands, of megabytes each."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import jax

from .compilation_events import XLA_PHASE
from .memory import release_freed_memory

#: More than all the backends need between them on one case, which a suite runs seed after seed.
MOST_PROGRAMS = 100


class _Tally:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.open_blocks = self.programs = self.releases = 0

    def heard(self, event: str, duration_secs: float, **details: object) -> None:
        if event == XLA_PHASE:
            self.programs += 1


_tally = _Tally()


def releases() -> int:
    """How often this process has dropped its programs."""
    return _tally.releases


@contextmanager
def holding_programs() -> Iterator[None]:
    """Count what is compiled or loaded within. Nothing is dropped while any such block is open.

    JAX can only drop all its programs at once. Those still in use are then loaded from disk.
    """
    with _tally.lock:
        if _tally.open_blocks == 0:
            if _tally.programs >= MOST_PROGRAMS:
                _release()
            jax.monitoring.register_event_duration_secs_listener(_tally.heard)
        _tally.open_blocks += 1
    try:
        yield
    finally:
        with _tally.lock:
            _tally.open_blocks -= 1
            if _tally.open_blocks == 0:
                jax.monitoring.unregister_event_duration_listener(_tally.heard)


def _release() -> None:
    jax.clear_caches()
    gc.collect()
    release_freed_memory()
    _tally.programs, _tally.releases = 0, _tally.releases + 1
