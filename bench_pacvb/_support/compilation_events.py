"""Hear when JAX and Numba begin and end each phase of compilation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import jax
from numba.core import event as numba_events

_JAX_PHASES = "/jax/core/compile/"
#: JAX reports this phase whether it compiles a program or loads it.
XLA_PHASE = "/jax/core/compile/backend_compile_duration"
NUMBA_PHASE = "numba:compiler_lock"


@dataclass(eq=False)
class _Listener(numba_events.Listener):
    started: Callable[[str], None]
    ended: Callable[[str], None]

    def jax_started(self, event: str, value: float, **details: object) -> None:
        if event.startswith(_JAX_PHASES):
            self.started(event)

    def jax_ended(self, event: str, duration_secs: float, **details: object) -> None:
        if event.startswith(_JAX_PHASES):
            self.ended(event)

    def on_start(self, event: object) -> None:
        self.started(NUMBA_PHASE)

    def on_end(self, event: object) -> None:
        self.ended(NUMBA_PHASE)


@contextmanager
def on_compilation(started: Callable[[str], None], ended: Callable[[str], None]) -> Iterator[None]:
    """Each is called with the name of a phase. Phases nest, and tracing is one."""
    listener = _Listener(started, ended)
    jax.monitoring.register_scalar_listener(listener.jax_started)
    jax.monitoring.register_event_duration_secs_listener(listener.jax_ended)
    try:
        with numba_events.install_listener(NUMBA_PHASE, listener):
            yield
    finally:
        jax.monitoring.unregister_scalar_listener(listener.jax_started)
        jax.monitoring.unregister_event_duration_listener(listener.jax_ended)
