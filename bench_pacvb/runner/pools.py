"""Run cells here, in local workers or on Dask. Each way yields records as they finish."""

import queue
import sys
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from contextvars import copy_context
from typing import NamedTuple

import cloudpickle

from .._support.progress import stage
from ..data.dataset import Dataset
from .cell import Cell, with_details
from .cluster import on_cluster
from .cluster_node import Setup
from .execute import prepare_process, record_of, run_cell
from .fingerprint import plugin_sources
from .record import Outcome, Record
from .rehearsal import fits_by_case, rehearse
from .resources import Resources
from .worker import Limits, Lost, Message, Worker

Due = Sequence[tuple[Cell, Dataset]]


class Task(NamedTuple):
    cell: Cell
    dataset: Dataset
    message: Message

    def record(self, result: str | Lost) -> Record:
        if isinstance(result, str):
            return Record.model_validate_json(result)
        outcome = Outcome(status=result.status, reason=result.reason)
        return record_of(self.cell, self.dataset, outcome, set(), result.hardware)


def _tasks(due: Due) -> list[Task]:
    datasets = {id(dataset): dataset for _, dataset in due}
    pickled = {key: cloudpickle.dumps(dataset) for key, dataset in datasets.items()}
    return [
        Task(cell, dataset, (cell.model_dump_json(), str(id(dataset)), pickled[id(dataset)]))
        for cell, dataset in due
    ]


def finished_records(due: Due, resources: Resources) -> Generator[Record, None, None]:
    if resources.jobs == 0:
        prepare_process()
        for cell, dataset in due:
            with stage(cell.title):
                record = run_cell(cell, dataset)
            yield record
        return
    assert resources.time_limit is not None
    tasks, memory = _tasks(due), resources.bytes_for_a_cell()
    if resources.scheduler is not None:
        sources = tuple(map(plugin_sources, resources.plugins))
        setup = Setup(resources.cores or 1, resources.time_limit, memory, sources)
        yield from _on_dask(tasks, resources.scheduler, setup)
    else:
        limits = Limits(resources.time_limit, memory)
        shares = zip(resources.core_sets(), resources.spare_sets(), strict=True)
        workers = [Worker(cores, resources.plugins, limits, spare) for cores, spare in shares]
        with closing(workers[0]):
            if resources.compile_ahead and len(workers) == 1:
                # XLA's cache is for one number of cores, so a helper gets the worker's own.
                (cores,) = resources.core_sets()
                cases = fits_by_case((task.cell, task.message) for task in tasks)
                rehearse(
                    cases, workers[0], lambda: Worker(cores, resources.plugins, limits), len(cores)
                )
            yield from _in_workers(tasks, workers)


def _on_dask(tasks: list[Task], address: str, setup: Setup) -> Iterator[Record]:
    """One line stands for all the running cells, of which there may be thousands."""
    with stage("waiting for Dask") as step:

        def show(count: int, index: int, doing: str) -> None:
            first = with_details(tasks[index].cell.title, [doing] if doing else [])
            step.description = first if count == 1 else f"{first} and {count - 1} more"

        with closing(on_cluster(address, setup, [task.message for task in tasks], show)) as results:
            yield from (tasks[index].record(result) for index, result in results)


def _run_shown(worker: Worker, task: Task) -> str | Lost:
    with stage("starting a worker"):
        worker.start()
    with stage(task.cell.title) as step:

        def show(doing: str) -> None:
            step.description = f"{task.cell.title} ({doing})"

        return worker.run(*task.message, show)


def _in_workers(tasks: list[Task], workers: list[Worker]) -> Iterator[Record]:
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    # A worker that cannot start is left out, unless it is the last.
    spare, ended = threading.Semaphore(len(workers) - 1), threading.Event()

    def run(task: Task) -> str | Lost:
        while True:
            worker, is_kept = idle.get(), True
            try:
                return _run_shown(worker, task)
            except OSError as error:
                if ended.is_set() or not spare.acquire(blocking=False):
                    raise
                is_kept = False
                print(f"{error} The others go on.", file=sys.stderr)
            finally:
                if is_kept:
                    idle.put(worker)

    threads = ThreadPoolExecutor(len(workers))
    try:
        futures = {threads.submit(copy_context().run, run, task): task for task in tasks}
        for future in as_completed(futures):
            yield futures[future].record(future.result())
    finally:
        ended.set()
        threads.shutdown(wait=False, cancel_futures=True)
        for worker in workers:
            worker.close()
        threads.shutdown()
