"""Cells on Dask distributed: the client's side, which hands each free Dask thread one cell.

Left to place them, Dask would queue many cells on a worker, blame them all if it were lost, and
keep feeding a worker that cannot run any. Data, plug-in files and records all travel through Dask,
so no disk need be shared.
"""

import operator
import pickle
import secrets
import sys
import threading
import time
import warnings
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._support.extras import from_extra
from .cluster_node import DOINGS, STARTS, Lease, Setup
from .worker import Lost, Message

_CONNECT_SECONDS = 30
_FETCH_SECONDS = 10
_POLL_SECONDS = 0.5
#: A cell fails once this many Dask workers were lost while it ran, as under Dask's own default.
_MOST_LOSSES = 4
#: A Dask worker that cannot start a cell rests this long before its next try.
_REST_SECONDS = 10.0
#: The run stops when every Dask worker has failed this many tries in a row.
_MOST_TRIES = 3

#: Told how many cells are out, and the index of the first with what it last said it was doing.
Show = Callable[[int, int, str], None]


def on_cluster(
    address: str, setup: Setup, messages: Sequence[Message], show: Show = lambda *_: None
) -> Generator[tuple[int, str | Lost], None, None]:
    """The index and the result of each message, which holds the arguments of `Worker.run`."""
    distributed = from_extra("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise OSError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:  # closing it ends the leases, and with them any cell that still runs
        try:
            yield from _Dispatcher(client, setup, messages).results(show)
        except Exception:
            if client.status == "running":
                raise
            raise OSError(f"The Dask scheduler at {address} is gone.") from None


@dataclass
class _Node:
    """A Dask worker, as the client sees it."""

    threads: int
    lease: Any = None
    #: The future of each cell that it has been given, by index.
    cells: dict[int, Any] = field(default_factory=dict)
    failed_tries: int = 0
    failure: str = ""
    rests_until: float = 0.0


class _Dispatcher:
    def __init__(self, client: Any, setup: Setup, messages: Sequence[Message]) -> None:
        self._client, self._setup, self._messages = client, setup, messages
        self._run = secrets.token_hex(8)
        self._waiting = deque(range(len(messages)))
        self._nodes: dict[str, _Node] = {}
        self._data: dict[str, Any] = {}
        self._starts: Counter[int] = Counter()
        self._doings: dict[int, str] = {}
        self._news = threading.Event()
        client.subscribe_topic(STARTS, self._count_start)
        client.subscribe_topic(DOINGS, self._note_doing)

    def results(self, show: Show) -> Iterator[tuple[int, str | Lost]]:
        for _, data_key, content in self._messages:
            self._sent(data_key, content)
        had_workers = True
        while self._waiting or any(node.cells for node in self._nodes.values()):
            self._news.clear()
            threads = self._client.nthreads()
            if had_workers and not threads:
                print("The scheduler has no workers. Waiting for one.", file=sys.stderr)
            had_workers = bool(threads)
            for address in self._nodes.keys() - threads.keys():
                for index, future in self._nodes.pop(address).cells.items():
                    future.release()
                    yield from self._interrupted(index)
            for address, count in threads.items():
                yield from self._finished(address, self._nodes.setdefault(address, _Node(count)))
            self._stop_if_none_can_start()
            for address, node in self._nodes.items():
                self._fill(address, node)
            if out := [index for node in self._nodes.values() for index in node.cells]:
                # Some may only be waiting for a core.
                first = min(self._doings.keys() & out or out)
                show(len(out), first, self._doings.get(first, ""))
            self._news.wait(_POLL_SECONDS)

    def _count_start(self, event: tuple[float, Sequence[Any]]) -> None:
        _, (run, index) = event
        if run == self._run:
            self._starts[index] += 1
            self._doings.pop(index, None)

    def _note_doing(self, event: tuple[float, Sequence[Any]]) -> None:
        _, (run, index, doing) = event
        if run == self._run:
            self._doings[index] = doing

    def _finished(self, address: str, node: _Node) -> Iterator[tuple[int, str | Lost]]:
        from distributed import KilledWorker

        for index, future in list(node.cells.items()):
            status, result = future.status, None
            if status == "finished":
                try:
                    result = future.result(timeout=_FETCH_SECONDS)
                except TimeoutError:  # its worker has just been lost, as the next poll will show
                    continue
            elif status == "error":
                if not isinstance(error := future.exception(), KilledWorker):
                    self._rest(address, node, error)
            elif status != "cancelled":
                continue
            node.cells.pop(index).release()
            if result is None:
                yield from self._interrupted(index)
            else:
                node.failed_tries = 0
                yield index, result

    def _interrupted(self, index: int) -> Iterator[tuple[int, Lost]]:
        """Each start of this cell so far has ended with its Dask worker."""
        if (losses := self._starts[index]) >= _MOST_LOSSES:
            yield index, Lost("failed", f"{losses} Dask workers were lost while it ran", {})
        else:
            self._waiting.append(index)  # last, so that a spell of losses falls on different cells

    def _rest(self, address: str, node: _Node, error: BaseException) -> None:
        if time.monotonic() < node.rests_until:  # another of its threads, in the same try
            return
        node.failure = f"{type(error).__name__}: {error}"
        if not node.failed_tries:
            print(f"The Dask worker {address} cannot run cells. {node.failure}", file=sys.stderr)
        node.failed_tries += 1
        node.rests_until = time.monotonic() + _REST_SECONDS

    def _stop_if_none_can_start(self) -> None:
        nodes = list(self._nodes.values())
        if nodes and all(node.failed_tries >= _MOST_TRIES and not node.cells for node in nodes):
            raise OSError(f"No Dask worker can run cells. {nodes[0].failure}")

    def _fill(self, address: str, node: _Node) -> None:
        while (
            self._waiting
            and len(node.cells) < node.threads
            and time.monotonic() >= node.rests_until
        ):
            index = self._waiting.popleft()
            cell, data_key, content = self._messages[index]
            if _is_missing(node.lease):
                # Sent as bytes, so that a machine without this package fails a task, and no more.
                lease = Lease(self._run, f"lease-{secrets.token_hex(16)}", self._setup)
                node.lease = self._submit(address, pickle.loads, pickle.dumps(lease), key=lease.key)
            call = node.lease, index, cell, data_key, self._sent(data_key, content)
            node.cells[index] = self._submit(address, operator.call, *call)
            node.cells[index].add_done_callback(lambda _: self._news.set())

    def _sent(self, data_key: str, content: bytes) -> Any:
        """Data go in as tasks: unlike scattered data, those survive the loss of a worker."""
        if _is_missing(self._data.get(data_key)):
            self._data[data_key] = self._submit(None, bytes, content)
        return self._data[data_key]

    def _submit(self, address: str | None, *call: Any, key: str | None = None) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(*call, key=key, workers=address, pure=False)


def _is_missing(future: Any) -> bool:
    return future is None or future.status in ("error", "cancelled")
