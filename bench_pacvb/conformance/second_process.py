"""Run a function in a fresh interpreter."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import cloudpickle


def pickled_job(job: Callable[[], Any], by_value: ModuleType | None) -> bytes:
    """The module of a script, a test or a notebook travels by value, as it cannot be imported."""
    if by_value is not None:
        cloudpickle.register_pickle_by_value(by_value)
    try:
        return pickle.dumps((sys.path, cloudpickle.dumps(job)))
    finally:
        if by_value is not None:
            cloudpickle.unregister_pickle_by_value(by_value)


def result_of(job: bytes) -> str:
    sys.path[:], function = pickle.loads(job)
    return pickle.loads(function)()


def result_elsewhere(job: bytes) -> str:
    # Another hash seed exposes a result that depends on the order of a set.
    environment = {**os.environ, "PYTHONHASHSEED": "random"}
    command = [sys.executable, "-P", "-m", __name__]
    done = subprocess.run(command, input=job, capture_output=True, env=environment)
    if done.returncode != 0:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(f"the second process failed: {last_line}")
    return done.stdout.decode(errors="replace").split()[-1]


if __name__ == "__main__":
    print("\n" + result_of(sys.stdin.buffer.read()))
