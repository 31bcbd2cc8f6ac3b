"""Run by test_file_limits.py: reads each file of a folder under the system's cap on memory."""

import json
import math
import multiprocessing
import sys
from pathlib import Path

import psutil

from bench_pacvb.data.reading import limits
from bench_pacvb.data.reading.loading import load_file
from bench_pacvb.data.reading.reading import Reading


def outcome(path, room, most_cells):
    limits.MOST_CELLS, process = most_cells, psutil.Process()
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + room,) * 2)
    try:
        load_file(path, Reading(), None)
    except (ValueError, MemoryError) as error:
        return type(error.__context__ or error).__name__, str(error)
    return "read", ""


if __name__ == "__main__":
    folder, room = Path(sys.argv[1]), int(sys.argv[2])
    jobs = {path.name: (path, room, limits.MOST_CELLS) for path in folder.iterdir()}
    jobs["with no limit"] = folder / "far cell", room, math.inf
    # A process for each, since Arrow keeps the addresses that an earlier file took.
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        outcomes = pool.starmap(outcome, jobs.values(), chunksize=1)
    print(json.dumps(dict(zip(jobs, outcomes, strict=True))))
