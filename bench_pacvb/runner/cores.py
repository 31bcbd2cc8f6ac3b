"""How workers that nothing pins share out the physical cores of one machine."""

import itertools
import tempfile
import threading
import zlib
from contextlib import ExitStack, suppress
from pathlib import Path

import filelock

from .._support.processors import core_of, usable_cores

_RETRY_SECONDS = 0.05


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
                free = (cpu for cpu in usable if _took(f"core-{core_of(cpu)}", attempt))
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
