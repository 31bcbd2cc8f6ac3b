"""The program of a worker process. It imports nothing numerical until it is pinned to its cores."""

import ctypes
import gc
import os
import pickle
import queue
import signal
import sys
import threading
from pathlib import Path
from typing import IO, Any

_SET_PARENT_DEATH_SIGNAL = 1


def _forward(requests: IO[bytes], inbox: "queue.SimpleQueue[Any]") -> None:
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:  # the parent is gone, even if by kill -9, and nobody would store the cell
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(1)


def main() -> None:
    # A backend may print or read, so the standard streams stop carrying the messages.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def reply(message: object) -> None:
        pickle.dump(message, replies)
        replies.flush()

    if sys.platform == "linux":  # `_forward` cannot run while a backend holds the GIL
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
    cores, plugins, memory_limit = pickle.load(requests)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_forward, args=(requests, inbox), daemon=True).start()

    gc.disable()  # imports make many objects and little garbage, and collecting slows the start
    from .._support.memory import limited_to, release_freed_memory
    from .._support.progress import progress_relayed
    from ..core.plugins import import_plugin

    for path in plugins:
        import_plugin(Path(path))

    from .cell import Cell
    from .environment import hardware
    from .execute import prepare_process, rehearse_cell, run_cell
    from .worker import Doing

    prepare_process()
    gc.enable()
    reply(hardware())
    dataset = None
    with limited_to(memory_limit):
        while True:
            cell, data, is_rehearsal = inbox.get()
            if data is not None:
                del dataset  # or the old one, the new one and its pickle would all be held
                dataset, data = pickle.loads(data), None
                release_freed_memory()
            if is_rehearsal:
                rehearse_cell(Cell.model_validate_json(cell), dataset)  # type: ignore[arg-type]
                reply("")
                continue
            with progress_relayed(lambda text: reply(Doing(text))):
                record = run_cell(Cell.model_validate_json(cell), dataset)  # type: ignore[arg-type]
            reply(record.model_dump_json())
            sys.stdout.flush()


if __name__ == "__main__":
    main()
