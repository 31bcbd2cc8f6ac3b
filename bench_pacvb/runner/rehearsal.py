"""Compile a suite's code on several cores, before any fit is timed.

Numba and XLA compile one thing at a time, and a timed fit must have the machine to itself. So
workers first make each kind of fit once, side by side, and keep nothing but the code on disk.
"""

import queue
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from .._support.progress import stage
from .cell import Cell
from .worker import Message, Worker


def fits_by_case(tasks: Iterable[tuple[Cell, Message]]) -> list[list[Message]]:
    """One fit by each backend. Those of a case share much of their code, so they stay together."""
    cases: dict[str, dict[str, Message]] = {}
    for cell, message in tasks:
        if cell.method.is_backend:
            cases.setdefault(cell.case.title, {}).setdefault(cell.method.label, message)
    return [list(fits.values()) for fits in cases.values()]


def rehearse(
    cases: Sequence[list[Message]], worker: Worker, new_helper: Callable[[], Worker], cores: int
) -> None:
    """The helpers have ended by the time that this returns. A fit that fails will fail again."""
    helpers = [new_helper() for _ in range(min(cores, len(cases)) - 1)]
    if not helpers:
        return
    waiting: queue.SimpleQueue[list[Message]] = queue.SimpleQueue()
    for fits in cases:
        waiting.put(fits)

    def work(own: Worker) -> None:
        with suppress(queue.Empty, OSError):  # the run itself reports a worker that cannot start
            while True:
                for message in waiting.get_nowait():
                    own.rehearse(*message)

    threads = ThreadPoolExecutor(len(helpers))
    with stage(f"compiling on {len(helpers) + 1} cores"):
        try:
            helping = [threads.submit(work, helper) for helper in helpers]
            work(worker)
            for each in helping:
                each.result()
        finally:
            for helper in helpers:
                helper.close()
            threads.shutdown()
