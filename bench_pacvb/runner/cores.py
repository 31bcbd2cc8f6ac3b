"""The physical cores that workers may have. Two threads of one core slow each other down."""

import itertools
import os
import platform
import re
import tempfile
import threading
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path

import filelock
import psutil

from .._support.control_groups import cpu_quota

_CPUS = Path("/sys/devices/system/cpu")
_RETRY_SECONDS = 0.05


def allowed_cpus() -> list[int]:
    """The logical CPUs that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def usable_cores() -> list[int]:
    """One logical CPU of each physical core, whose others stay idle, within any CPU quota."""
    if not hasattr(os, "sched_getaffinity"):  # nothing is pinned, so only the number matters
        return allowed_cpus()[: psutil.cpu_count(logical=False)]
    cores = sorted({_core_of(cpu): cpu for cpu in reversed(allowed_cpus())}.values())
    count = max(1, int(min(cpu_quota(), len(cores))))
    # Containers with quotas see all of their host's cores, and must not all take the first.
    start = zlib.crc32(platform.node().encode()) % len(cores)
    return sorted((cores[start:] + cores[:start])[:count])


def _core_of(cpu: int) -> int:
    """A core is named by the first of its logical CPUs, which Linux lists as `0,8` or `0-1`."""
    try:
        siblings = (_CPUS / f"cpu{cpu}/topology/thread_siblings_list").read_text()
    except OSError:  # some sandboxes hide the topology
        return cpu
    return int(re.split("[,-]", siblings)[0])


def claim_cores(count: int, until: ExitStack, give_up: threading.Event) -> list[int] | None:
    """Wait for cores that no other claim on this machine holds, and keep them `until` it closes.

    Dask does not pin its workers, so those on one machine share out its cores by file locks.
    """
    usable = usable_cores()
    if count > len(usable):
        raise OSError(
            f"a cell needs {count} physical cores, and its machine allows {len(usable)}: "
            "lower --cores"
        )
    # Claims on the same cores take turns, so that a thread that has just finished a cell does not
    # always take its cores back from one that waits.
    with ExitStack() as turn:
        while not _took(f"turn-{zlib.crc32(repr(usable).encode())}", turn):
            if give_up.wait(_RETRY_SECONDS):
                return None
        while True:
            with ExitStack() as attempt:
                free = (cpu for cpu in usable if _took(f"core-{_core_of(cpu)}", attempt))
                if len(claimed := list(itertools.islice(free, count))) == count:
                    until.push(attempt.pop_all())
                    return claimed
            if give_up.wait(_RETRY_SECONDS):
                return None


def _took(name: str, until: ExitStack) -> bool:
    folder = Path(tempfile.gettempdir()) / "bench-pacvb-cores"
    with suppress(FileExistsError):
        folder.mkdir()
        folder.chmod(0o777)  # all users of a machine share its cores
    try:
        until.enter_context(filelock.FileLock(folder / f"{name}.lock", timeout=0, mode=0o666))
    except filelock.Timeout:
        return False
    return True
