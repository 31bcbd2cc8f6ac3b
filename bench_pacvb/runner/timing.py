"""Wall and CPU time, with JAX's tracing and all compilation, Numba's too, kept apart."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jax
from numba.core import event as numba_events

_JAX_PHASES = "/jax/core/compile/"
# JAX reports this phase whether it compiles a program or loads it.
_XLA_PHASE = "/jax/core/compile/backend_compile_duration"
_CACHE_HIT = "/jax/compilation_cache/cache_hits"
_NUMBA_PHASE = "numba:compiler_lock"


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


class _CompilationWatch(numba_events.Listener):
    """Phases nest, and each moment is charged to the innermost."""

    def __init__(self) -> None:
        self.wall = self.cpu = self.trace = 0.0
        self.programs = self.cache_hits = 0
        self._phases: list[str] = []
        self._since = (0.0, 0.0)

    def _charge(self) -> None:
        wall, cpu = now = time.perf_counter(), time.process_time()
        if self._phases:
            self.wall += wall - self._since[0]
            self.cpu += cpu - self._since[1]
            if self._phases[-1] not in (_XLA_PHASE, _NUMBA_PHASE):
                self.trace += wall - self._since[0]
        self._since = now

    def _enter(self, phase: str) -> None:
        self._charge()
        self._phases.append(phase)

    def _leave(self) -> None:
        self._charge()
        del self._phases[-1:]

    def jax_started(self, event: str, value: float, **details: Any) -> None:
        if event.startswith(_JAX_PHASES):
            self._enter(event)

    def jax_ended(self, event: str, duration_secs: float, **details: Any) -> None:
        if event.startswith(_JAX_PHASES):
            self.programs += event == _XLA_PHASE
            self._leave()

    def jax_noted(self, event: str, **details: Any) -> None:
        self.cache_hits += event == _CACHE_HIT

    def on_start(self, event: object) -> None:
        self._enter(_NUMBA_PHASE)

    def on_end(self, event: object) -> None:
        self._leave()


@contextmanager
def timed() -> Iterator[Timing]:
    """The timing is filled in when the block ends. The block must await its results."""
    timing, watch = Timing(), _CompilationWatch()
    jax.monitoring.register_scalar_listener(watch.jax_started)
    jax.monitoring.register_event_duration_secs_listener(watch.jax_ended)
    jax.monitoring.register_event_listener(watch.jax_noted)
    numba_events.register(_NUMBA_PHASE, watch)
    wall, cpu = time.perf_counter(), time.process_time()
    try:
        yield timing
    finally:
        timing.wall = time.perf_counter() - wall - watch.wall
        timing.cpu = time.process_time() - cpu - watch.cpu
        timing.compile, timing.trace = watch.wall, watch.trace
        timing.compilations, timing.cache_hits = watch.programs - watch.cache_hits, watch.cache_hits
        jax.monitoring.unregister_scalar_listener(watch.jax_started)
        jax.monitoring.unregister_event_duration_listener(watch.jax_ended)
        jax.monitoring.unregister_event_listener(watch.jax_noted)
        numba_events.unregister(_NUMBA_PHASE, watch)
