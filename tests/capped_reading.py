"""Run by test_file_limits.py: reads each file of a folder under the system's cap on memory."""

import json
import math
import sys
from pathlib import Path

import psutil

from bench_pacvb.data.reading import limits
from bench_pacvb.data.reading.loading import load_file
from bench_pacvb.data.reading.reading import Reading


def outcome(path):
    try:
        load_file(path, Reading(), None)
    except (ValueError, MemoryError) as error:
        return type(error.__context__ or error).__name__, str(error)
    return "read", ""


if __name__ == "__main__":
    folder, room, process = Path(sys.argv[1]), int(sys.argv[2]), psutil.Process()
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + room,) * 2)
    outcomes = {path.name: outcome(path) for path in folder.iterdir()}
    limits.MOST_CELLS = math.inf
    print(json.dumps(outcomes | {"with no limit": outcome(folder / "far cell")}))
