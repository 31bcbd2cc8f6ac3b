"""Wall and CPU time, with JAX's tracing and compilation kept apart."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jax

_COMPILATION_EVENTS = "/jax/core/compile/"
_XLA_EVENT = "/jax/core/compile/backend_compile_duration"


@dataclass
class Timing:
    """Seconds. `wall` and `cpu` leave out the time spent in `compile`."""

    wall: float = 0.0
    cpu: float = 0.0
    compile: float = 0.0
    compilations: int = 0


class _CompilationWatch:
    """JAX reports a scalar when a phase starts and a duration when it ends. Phases nest."""

    def __init__(self) -> None:
        self.wall = self.cpu = 0.0
        self.compilations = self._depth = 0

    def started(self, event: str, value: float, **details: Any) -> None:
        if event.startswith(_COMPILATION_EVENTS):
            self._depth += 1
            if self._depth == 1:
                self.wall -= time.perf_counter()
                self.cpu -= time.process_time()

    def ended(self, event: str, duration_secs: float, **details: Any) -> None:
        if event.startswith(_COMPILATION_EVENTS) and self._depth:
            self._depth -= 1
            self.compilations += event == _XLA_EVENT
            if self._depth == 0:
                self.wall += time.perf_counter()
                self.cpu += time.process_time()


@contextmanager
def timed() -> Iterator[Timing]:
    """The timing is filled in when the block ends. The block must await its results."""
    timing, watch = Timing(), _CompilationWatch()
    jax.monitoring.register_scalar_listener(watch.started)
    jax.monitoring.register_event_duration_secs_listener(watch.ended)
    wall, cpu = time.perf_counter(), time.process_time()
    try:
        yield timing
    finally:
        timing.wall = time.perf_counter() - wall - watch.wall
        timing.cpu = time.process_time() - cpu - watch.cpu
        timing.compile, timing.compilations = watch.wall, watch.compilations
        jax.monitoring.unregister_scalar_listener(watch.started)
        jax.monitoring.unregister_event_duration_listener(watch.ended)
