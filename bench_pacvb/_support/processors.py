"""The physical cores that this process may use. Two threads of one core slow each other down."""

import os
import platform
import re
import zlib
from pathlib import Path

import psutil

from .control_groups import cpu_quota

_CPUS = Path("/sys/devices/system/cpu")


def allowed_cpus() -> list[int]:
    """The logical CPUs that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def usable_cores() -> list[int]:
    """One logical CPU of each physical core, whose others stay idle, within any CPU quota."""
    if not hasattr(os, "sched_getaffinity"):  # nothing is pinned, so only the number matters
        return allowed_cpus()[: psutil.cpu_count(logical=False)]
    cores = sorted({core_of(cpu): cpu for cpu in reversed(allowed_cpus())}.values())
    count = max(1, int(min(cpu_quota(), len(cores))))
    # Containers with quotas see all of their host's cores, and must not all take the first.
    start = zlib.crc32(platform.node().encode()) % len(cores)
    return sorted((cores[start:] + cores[:start])[:count])


def core_of(cpu: int) -> int:
    """A core is named by the first of its logical CPUs, which Linux lists as `0,8` or `0-1`."""
    try:
        siblings = (_CPUS / f"cpu{cpu}/topology/thread_siblings_list").read_text()
    except OSError:  # some sandboxes hide the topology
        return cpu
    return int(re.split("[,-]", siblings)[0])
