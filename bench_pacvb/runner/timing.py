"""Wall and CPU time, with JAX's tracing and all compilation, Numba's too, kept apart."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import jax

from .._support.compilation_events import NUMBA_PHASE, XLA_PHASE, on_compilation
from .._support.held_programs import holding_programs

_CACHE_HIT = "/jax/compilation_cache/cache_hits"


@dataclass
class Timing:
    """Seconds. `wall` and `cpu` leave out the time spent in `compile`."""

    wall: float = 0.0
    cpu: float = 0.0
    #: Tracing, and compiling or loading from disk, by XLA and by Numba.
    compile: float = 0.0
    #: The part of `compile` that is JAX's tracing and lowering, which no cache saves.
    trace: float = 0.0
    #: Programs that XLA compiled.
    compilations: int = 0
    #: Programs that were traced, and then found on disk.
    cache_hits: int = 0


class _Watch:
    """Phases of compilation nest. Each moment is charged to the innermost, or else to the work."""

    def __init__(self) -> None:
        self.timing = Timing()
        self._phases: list[str] = []
        self._since = time.perf_counter(), time.process_time()

    def charge(self) -> None:
        now = time.perf_counter(), time.process_time()
        wall, cpu = now[0] - self._since[0], now[1] - self._since[1]
        self._since = now
        if not self._phases:
            self.timing.wall += wall
            self.timing.cpu += cpu
        else:
            self.timing.compile += wall
            if self._phases[-1] not in (XLA_PHASE, NUMBA_PHASE):
                self.timing.trace += wall

    def enter(self, phase: str) -> None:
        self.charge()
        self._phases.append(phase)

    def leave(self, phase: str) -> None:
        self.charge()
        del self._phases[-1:]
        if phase == XLA_PHASE:
            self.timing.compilations += 1

    def jax_noted(self, event: str, **details: object) -> None:
        if event == _CACHE_HIT:
            self.timing.cache_hits += 1
            self.timing.compilations -= 1


@contextmanager
def timed() -> Iterator[Timing]:
    """The timing is filled in when the block ends. The block must await its results."""
    with holding_programs():  # so that no fit is charged for dropping those of earlier ones
        watch = _Watch()
        jax.monitoring.register_event_listener(watch.jax_noted)
        try:
            with on_compilation(watch.enter, watch.leave):
                yield watch.timing
        finally:
            watch.charge()
            jax.monitoring.unregister_event_listener(watch.jax_noted)
