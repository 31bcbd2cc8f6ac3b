"""What a Dask worker does for a run: it keeps guarded worker processes, and gives them cells."""

import queue
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from .._support.memory import machine_memory
from .cores import claim_cores
from .worker import MEMORY_SHARE, Limits, Lost, Worker

#: The topic of Dask's events on which a worker announces `[run, index]` as it starts a cell.
STARTS = "bench-pacvb-starts"
#: That on which it tells `[run, index, text]` of a cell that is taking a while.
DOINGS = "bench-pacvb-doings"
_WATCH_SECONDS = 0.1
# A batch system that ends a job signals all its processes, and a cell's may be the first to go.
_GRACE_SECONDS = 1.0


class Setup(NamedTuple):
    cores: int
    seconds: float
    #: Zero leaves it to each Dask worker's own limit.
    memory: float
    #: For each plug-in, its source and its helpers' by relative path. It comes first itself.
    plugins: tuple[dict[str, bytes], ...]


class Lease(NamedTuple):
    """A run's hold on one Dask worker.

    Dask keeps it under `key` while the client wants it, and drops it however the client ends.
    """

    run: str
    key: str
    setup: Setup

    def __call__(self, index: int, cell: str, data_key: str, data: bytes) -> str | Lost | None:
        """The cell's record as JSON, or None if the lease or the Dask worker ended first."""
        with _crews_lock:
            if self.key not in _crews:
                _crews[self.key] = _Crew(self)
            crew = _crews[self.key]
        return crew.run(index, cell, data_key, data)


class _Crew:
    """The worker processes of one lease. An idle one holds no core, so runs can alternate."""

    def __init__(self, lease: Lease) -> None:
        from distributed import get_worker

        self._lease, self._host, setup = lease, get_worker(), lease.setup
        memory = min(self._host.memory_manager.memory_limit or machine_memory(), machine_memory())
        threads = self._host.state.nthreads
        limits = Limits(setup.seconds, setup.memory or MEMORY_SHARE * memory / threads)
        self._folder = tempfile.TemporaryDirectory(dir=self._host.local_directory)
        plugins = _written(setup.plugins, Path(self._folder.name))
        self._workers = [Worker([], plugins, limits) for _ in range(threads)]
        # Last in, first out, so that no process starts while a started one is idle.
        self._idle: queue.LifoQueue[Worker] = queue.LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._ended = threading.Event()
        threading.Thread(target=self._end_with_the_lease, daemon=True).start()

    def run(self, index: int, cell: str, data_key: str, data: bytes) -> str | Lost | None:
        def show(doing: str) -> None:
            self._host.log_event(DOINGS, [self._lease.run, index, doing])

        with ExitStack() as stack:
            cores = claim_cores(self._lease.setup.cores, until=stack, give_up=self._ended)
            if cores is None:
                return None
            worker = self._idle.get()
            stack.callback(self._idle.put, worker)
            worker.move_to(cores)
            try:
                worker.start()
                self._host.log_event(STARTS, [self._lease.run, index])
                result = worker.run(cell, data_key, data, show)
            except OSError:
                if self._ended.is_set():
                    return None
                raise
        if isinstance(result, Lost) and self._ended.wait(_GRACE_SECONDS):
            return None
        return result

    def _end_with_the_lease(self) -> None:
        """Dask never interrupts a task: not when it is cancelled, nor when its worker closes."""
        host, key = self._host, self._lease.key
        while key in host.data and host.status.name not in ("closing", "closed", "failed"):
            time.sleep(_WATCH_SECONDS)
        self._ended.set()
        with _crews_lock:
            del _crews[key]
        for worker in self._workers:
            worker.close()
        self._folder.cleanup()


_crews: dict[str, _Crew] = {}
_crews_lock = threading.Lock()


def _written(plugins: tuple[dict[str, bytes], ...], folder: Path) -> list[Path]:
    """The path of each plug-in, with its helpers beside it."""
    paths = []
    for number, sources in enumerate(plugins):
        for name, source in sources.items():
            (path := folder / str(number) / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(source)
        paths.append(folder / str(number) / next(iter(sources)))
    return paths
