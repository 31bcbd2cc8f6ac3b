"""Cells on Dask distributed. Each Dask thread keeps a guarded worker process of its own.

Data, plug-in files and records all travel through Dask, so no disk need be shared.
"""

import fcntl
import secrets
import sys
import tempfile
import threading
import warnings
from collections.abc import Generator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..memory import machine_memory
from .resources import usable_cores
from .worker import MEMORY_SHARE, Limits, Lost, Worker

_CONNECT_SECONDS = 30


class Setup(NamedTuple):
    cores: int
    seconds: float
    memory: float | None
    #: For each plug-in, its source and its helpers' by relative path. It comes first itself.
    plugins: tuple[dict[str, bytes], ...]


def on_cluster(
    address: str, setup: Setup, messages: Sequence[tuple[str, str, bytes]]
) -> Generator[tuple[int, str | Lost], None, None]:
    try:
        import distributed
    except ImportError:
        raise ValueError('--scheduler needs an extra: pip install "bench-pacvb[dask]"') from None
    run = secrets.token_hex(8)
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise OSError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        if not client.nthreads():
            print("The scheduler has no workers yet. Waiting for one.", file=sys.stderr)
        try:
            futures = _submitted(client, run, setup, messages)
            for future in distributed.as_completed(futures, loop=client.loop):
                try:
                    yield futures[future], future.result()
                except distributed.KilledWorker:
                    yield futures[future], Lost("failed", "several Dask workers died on it", {})
                except distributed.client.FutureCancelledError:
                    raise OSError(f"The Dask scheduler at {address} is gone.") from None
                future.release()  # or losing its worker would have it run again
        finally:
            with suppress(Exception):  # the scheduler may be what failed
                client.run(_release, run, on_error="ignore")


def _submitted(
    client: Any, run: str, setup: Setup, messages: Sequence[tuple[str, str, bytes]]
) -> dict[Any, int]:
    """Data go in as tasks: unlike scattered data, those survive the loss of a worker."""
    data, futures = {}, {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        for index, (cell, key, content) in enumerate(messages):
            if key not in data:
                data[key] = client.submit(bytes, content, key=f"data-{run}-{key}")
            arguments = run, setup, cell, key, data[key]
            futures[client.submit(_run_cell, *arguments, key=f"cell-{run}-{index}")] = index
    return futures


# On a Dask worker: for each run and thread, a worker process and what to undo afterwards.
_slots: dict[tuple[str, int], tuple[Worker, ExitStack]] = {}


def _run_cell(run: str, setup: Setup, cell: str, data_key: str, data: bytes) -> str | Lost:
    thread = threading.get_ident()
    if (run, thread) not in _slots:
        _close([key for key in list(_slots) if key[1] == thread])  # left by a killed client
        _slots[run, thread] = _slot(setup)
    return _slots[run, thread][0].run(cell, data_key, data)


def _release(run: str) -> None:
    _close([key for key in list(_slots) if key[0] == run])


def _close(keys: list[tuple[str, int]]) -> None:
    for key in keys:
        if (slot := _slots.pop(key, None)) is not None:
            slot[1].close()


def _slot(setup: Setup) -> tuple[Worker, ExitStack]:
    from distributed import get_worker

    with ExitStack() as stack:
        cores = _claimed_cores(setup.cores, stack)
        folder, plugins = Path(stack.enter_context(tempfile.TemporaryDirectory())), []
        for number, sources in enumerate(setup.plugins):
            for name, source in sources.items():
                (path := folder / str(number) / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(source)
            plugins.append(folder / str(number) / next(iter(sources)))
        host = get_worker()
        share = (host.memory_manager.memory_limit or machine_memory()) / host.state.nthreads
        worker = Worker(cores, plugins, Limits(setup.seconds, setup.memory or MEMORY_SHARE * share))
        stack.callback(worker.close)
        return worker, stack.pop_all()


def _claimed_cores(count: int, stack: ExitStack) -> list[int]:
    """Dask does not pin its workers, so those on one machine share out its cores by file locks."""
    claimed: list[int] = []
    for core in usable_cores():
        path = Path(tempfile.gettempdir()) / f"bench-pacvb-core-{core}.lock"
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
        with ExitStack() as attempt, suppress(BlockingIOError):
            fcntl.flock(attempt.enter_context(path.open("rb")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            stack.push(attempt.pop_all())
            claimed.append(core)
        if len(claimed) == count:
            return claimed
    raise OSError(
        f"A Dask worker found {len(claimed)} free cores where a cell needs {count}. Shared cores "
        "spoil timings: start fewer workers or threads on each machine, or lower --cores."
    )
