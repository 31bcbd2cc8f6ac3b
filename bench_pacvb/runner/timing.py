"""Wall and CPU time, with JAX's tracing and all compilation, Numba's too, kept apart."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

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


class _Watch(numba_events.Listener):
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
            if self._phases[-1] not in (_XLA_PHASE, _NUMBA_PHASE):
                self.timing.trace += wall

    def _enter(self, phase: str) -> None:
        self.charge()
        self._phases.append(phase)

    def _leave(self) -> None:
        self.charge()
        del self._phases[-1:]

    def jax_started(self, event: str, value: float, **details: object) -> None:
        if event.startswith(_JAX_PHASES):
            self._enter(event)

    def jax_ended(self, event: str, duration_secs: float, **details: object) -> None:
        if event.startswith(_JAX_PHASES):
            self._leave()
        if event == _XLA_PHASE:
            self.timing.compilations += 1

    def jax_noted(self, event: str, **details: object) -> None:
        if event == _CACHE_HIT:
            self.timing.cache_hits += 1
            self.timing.compilations -= 1

    def on_start(self, event: object) -> None:
        self._enter(_NUMBA_PHASE)

    def on_end(self, event: object) -> None:
        self._leave()


@contextmanager
def timed() -> Iterator[Timing]:
    """The timing is filled in when the block ends. The block must await its results."""
    watch = _Watch()
    jax.monitoring.register_scalar_listener(watch.jax_started)
    jax.monitoring.register_event_duration_secs_listener(watch.jax_ended)
    jax.monitoring.register_event_listener(watch.jax_noted)
    try:
        with numba_events.install_listener(_NUMBA_PHASE, watch):
            yield watch.timing
    finally:
        watch.charge()
        jax.monitoring.unregister_scalar_listener(watch.jax_started)
        jax.monitoring.unregister_event_duration_listener(watch.jax_ended)
        jax.monitoring.unregister_event_listener(watch.jax_noted)
