"""A spawned process that runs cells under a time limit and a memory limit.

pebble's pool has the time limit alone. It neither watches memory, pins a worker to its cores, nor
ends a worker's own children.
"""

import itertools
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import psutil

from .._support.memory import GB

#: Of the memory that there is, for all workers together, unless a limit is given.
MEMORY_SHARE = 0.8
#: Tells a worker of idle cores that no other worker has been told of.
SPARE_CORES_VARIABLE = "BENCH_PACVB_SPARE_CORES"
_WATCH_SECONDS = 0.1
# Finding the children of a process means reading about every process.
_LOOKS_PER_CENSUS = 10
_START_SECONDS = 600.0
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_PROGRAM = (sys.executable, "-P", "-m", f"{__package__}.worker_main")
_GONE = object()
#: The arguments of `Worker.run`.
Message = tuple[str, str, bytes]


class Limits(NamedTuple):
    seconds: float
    bytes: float


class Lost(NamedTuple):
    """A cell that left no record of its own."""

    status: Literal["failed", "timeout"]
    reason: str
    hardware: dict[str, str | int]


class Doing(NamedTuple):
    """What a worker says of a cell that is taking a while."""

    text: str


def _ignore(doing: str) -> None:
    pass


class Worker:
    """It starts on first use, and again after any cell that it did not survive."""

    def __init__(
        self,
        cores: Sequence[int],
        plugins: Sequence[Path],
        limits: Limits,
        spare_cores: Sequence[int] = (),
    ) -> None:
        self._spare = {SPARE_CORES_VARIABLE: " ".join(map(str, spare_cores))}
        self._cores, self._plugins, self._limits = list(cores), list(map(str, plugins)), limits
        self._process: subprocess.Popen[bytes] | None = None
        self._held: str | None = None
        self._hardware: dict[str, str | int] = {}
        self._is_closed = False

    def run(
        self, cell: str, data_key: str, data: bytes, show: Callable[[str], None] = _ignore
    ) -> str | Lost:
        """From a cell as JSON and its pickled data set, to its record as JSON."""
        return self._send(cell, data_key, data, show, is_rehearsal=False)

    def rehearse(self, cell: str, data_key: str, data: bytes) -> None:
        """Make the cell's fit and drop it, for the code that it compiles."""
        if self._is_closed:
            raise OSError("The run was stopped.")
        self._send(cell, data_key, data, _ignore, is_rehearsal=True)

    def _send(
        self, cell: str, data_key: str, data: bytes, show: Callable[[str], None], is_rehearsal: bool
    ) -> str | Lost:
        process = self.start()
        message = cell, None if data_key == self._held else data, is_rehearsal
        self._held = data_key
        return self._ask(process, message, self._limits.seconds, show)

    def close(self) -> None:
        """Safe from another thread, whose `run` then ends."""
        self._is_closed = True
        self._kill()

    def move_to(self, cores: Sequence[int]) -> None:
        """Between cells. A process that has started must keep its number of cores."""
        process, has_moved = self._process, list(cores) != self._cores
        self._cores = list(cores)
        if process is not None and has_moved and hasattr(os, "sched_setaffinity"):
            with suppress(psutil.NoSuchProcess):
                for thread in psutil.Process(process.pid).threads():
                    with suppress(ProcessLookupError):
                        os.sched_setaffinity(thread.id, cores)

    def start(self) -> subprocess.Popen[bytes]:
        """Unless its process is alive already. Raises OSError if it cannot."""
        if self._process is not None and self._process.poll() is None:
            return self._process
        self._kill()
        self._held, self._replies = None, queue.SimpleQueue[Any]()
        self._process = process = subprocess.Popen(
            _PROGRAM,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | self._spare | dict.fromkeys(_THREAD_VARIABLES, str(len(self._cores))),
            start_new_session=True,  # Ctrl-C is for the parent, and a kill takes any children too
        )
        threading.Thread(target=_read, args=(process.stdout, self._replies), daemon=True).start()
        reply = self._ask(process, (self._cores, self._plugins, self._limits.bytes), _START_SECONDS)
        if isinstance(reply, Lost):
            raise OSError(f"A worker could not start: {reply.reason}.")
        self._hardware = reply
        return process

    def _ask(
        self, process: Any, message: object, seconds: float, show: Callable[[str], None] = _ignore
    ) -> Any:
        """The reply; or else `Lost`, and then the process is no more."""
        with suppress(OSError, ValueError):  # it has died, as the first look will show
            pickle.dump(message, process.stdin)
            process.stdin.flush()
        deadline, most = time.monotonic() + seconds, self._limits.bytes
        for look in itertools.count(1):
            if self._is_closed:
                return self._lost("failed", "the run was stopped")
            try:
                reply = self._replies.get(timeout=_WATCH_SECONDS)
            except queue.Empty:
                reply = None if process.poll() is None else _GONE
            if isinstance(reply, Doing):
                show(reply.text)
            elif reply is not None:
                return self._lost("failed", _ending(process)) if reply is _GONE else reply
            if time.monotonic() > deadline:
                return self._lost("timeout", f"it passed the time limit of {seconds:g} s")
            if _resident(process.pid, with_children=look % _LOOKS_PER_CENSUS == 0) > most:
                return self._lost("failed", f"it passed the memory limit of {most / GB:.3g} GB")

    def _lost(self, status: Literal["failed", "timeout"], reason: str) -> Lost:
        self._kill()
        return Lost(status, reason, self._hardware)

    def _kill(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(OSError):
                if sys.platform == "win32":
                    process.kill()
                else:
                    os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            with suppress(OSError):
                assert process.stdin is not None
                process.stdin.close()


def _read(stream: IO[bytes], replies: queue.SimpleQueue[Any]) -> None:
    with stream, suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            replies.put(pickle.load(stream))
    replies.put(_GONE)


def _resident(pid: int, *, with_children: bool) -> float:
    try:
        process = psutil.Process(pid)
        family = [process, *(process.children(recursive=True) if with_children else ())]
        return sum(member.memory_info().rss for member in family)
    except psutil.Error:
        return 0.0


def _ending(process: subprocess.Popen[bytes]) -> str:
    with suppress(subprocess.TimeoutExpired):
        code = process.wait(5)
        if code < 0:
            return f"its process was killed by signal {-code} ({signal.strsignal(-code)})"
        return f"its process exited with status {code}"
    return "its process stopped answering"
