"""The probe that times one fit on two cores against one.

Libraries size their pools of threads as they load, so each side of the race is a fresh worker.
"""

import math
import os
import time
from contextlib import ExitStack, closing

import cloudpickle

from ..._support.memory import memory_limit
from ..._support.processors import usable_cores
from ..._support.progress import tracked
from ...core.backend import BACKENDS
from ...core.errors import Unsupported
from ...core.plugins import imported_plugins
from ...data.dataset import Dataset
from ..cell import Cell, Method
from ..record import Outcome, Record
from ..worker import SPARE_CORES_VARIABLE, Limits, Lost, Worker

RACE = "two-cores"
#: The series of a race: the wall seconds of each round.
SIDES = ("one_core_seconds", "two_core_seconds")
_LAP = "unscored fit"
_FEWEST_ROUNDS = 3
_MOST_ROUNDS = 10
_ENOUGH_SECONDS = 20.0


def race_of(method: Method) -> Method:
    fit = method.chosen()
    return Method(name=RACE, options=fit.pop("options", {}), settings={"fit": fit}, is_probe=True)


def is_race(cell: Cell) -> bool:
    return cell.method.is_probe and cell.method.name == RACE


def is_lap(cell: Cell) -> bool:
    return cell.method.is_probe and cell.method.name == _LAP


def raced_cell(probe: Cell) -> Cell:
    method = Method(**probe.method.settings["fit"], options=probe.method.options)
    return probe.model_copy(update={"method": method})


def raced(cell: Cell, dataset: Dataset) -> Outcome:
    """In each round both sides fit with one seed, and they take turns to go first."""
    cores = [*usable_cores(), *map(int, os.environ.get(SPARE_CORES_VARIABLE, "").split())]
    if len(cores) < 2:
        raise Unsupported("it needs a second core that no other worker has")
    BACKENDS.get(raced_cell(cell).method.name)  # so that an edit to it makes this record stale
    plugins, limits = imported_plugins(), Limits(math.inf, memory_limit())
    lap, data = cell.method.model_copy(update={"name": _LAP}), cloudpickle.dumps(dataset)
    seconds: dict[str, list[float]] = {side: [] for side in SIDES}
    with ExitStack() as started:
        workers = {
            side: started.enter_context(closing(Worker(cores[:count], plugins, limits)))
            for count, side in enumerate(SIDES, 1)
        }
        deadline = math.inf
        for number in tracked(range(1 + _MOST_ROUNDS), "rounds"):
            message = cell.model_copy(update={"method": lap, "repeat": number}).model_dump_json()
            for side in SIDES[::-1] if number % 2 else SIDES:
                outcome = _outcome(workers[side].run(message, cell.data_hash, data))
                if outcome.status != "ok":
                    return Outcome(status=outcome.status, reason=outcome.reason)
                seconds[side].append(outcome.metrics["wall_time"])
            deadline = min(deadline, time.monotonic() + _ENOUGH_SECONDS)
            if number >= _FEWEST_ROUNDS and time.monotonic() > deadline:
                break
    # The first round compiles and warms the caches.
    return Outcome(status="ok", series={side: each[1:] for side, each in seconds.items()})


def _outcome(reply: str | Lost) -> Outcome:
    if isinstance(reply, Lost):
        return Outcome(status=reply.status, reason=reply.reason)
    return Record.model_validate_json(reply)
