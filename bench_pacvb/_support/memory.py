"""How much memory a fit may use, and how much a process did."""

import ctypes
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

import psutil

from . import control_groups
from .context import holding

GB = 1e9

_limit: ContextVar[float | None] = ContextVar("limit", default=None)


@cache
def machine_memory() -> float:
    """In bytes: the machine's, or its container's or its job's if that is less."""
    return min(float(psutil.virtual_memory().total), control_groups.memory_bytes())


def memory_limit() -> float:
    return _limit.get() or machine_memory()


def limited_to(limit: float | None) -> AbstractContextManager[object]:
    return holding(_limit, limit)


def release_freed_memory() -> None:
    """glibc keeps what a process has freed, which would count against its next task."""
    with suppress(AttributeError, OSError, TypeError):  # another C library
        ctypes.CDLL(None).malloc_trim(0)


def peak_watch() -> Callable[[], float] | None:
    """A function that gives this process's most resident bytes since now, where Linux allows."""

    def peak() -> float:
        status = Path("/proc/self/status").read_text(errors="replace")
        return 1024.0 * int(status.partition("VmHWM:")[2].split()[0])

    try:
        Path("/proc/self/clear_refs").write_text("5")
        peak()
    except (OSError, IndexError):
        return None
    return peak


def shortage(needed: float) -> str:
    allowed = memory_limit() / GB
    return f"would need about {needed / GB:,.1f} GB of memory, and {allowed:,.1f} GB is allowed"
