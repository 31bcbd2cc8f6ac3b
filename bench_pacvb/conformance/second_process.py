"""Repeat a fit in a fresh interpreter."""

import hashlib
import os
import pickle
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

import cloudpickle

from ..core.backend import BACKENDS
from ..core.problem import Problem
from ..fitting import fit
from ..online.run import OnlineRun
from ..posteriors.base import Posterior


def signature(posterior: Posterior) -> str:
    result = posterior.forecasts if isinstance(posterior, OnlineRun) else posterior.sample(50)
    content = result.tobytes() + repr(posterior.free_energy).encode()
    return hashlib.sha256(content).hexdigest()


def signature_elsewhere(
    problem: Problem, backend: str, seed: int, settings: Mapping[str, Any]
) -> str:
    """A backend from a script, a test or a notebook travels by value, as it cannot be imported."""
    kind = None if BACKENDS.is_installed(backend) else BACKENDS.get(backend)
    module = sys.modules.get(kind.__module__) if kind else None
    if module is not None:
        cloudpickle.register_pickle_by_value(module)
    try:
        job = cloudpickle.dumps((problem, backend, kind, seed, dict(settings)))
    finally:
        if module is not None:
            cloudpickle.unregister_pickle_by_value(module)
    # Another hash seed exposes a result that depends on the order of a set.
    environment = {**os.environ, "PYTHONHASHSEED": "random"}
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps((sys.path, job)),
        capture_output=True,
        env=environment,
    )
    if done.returncode != 0:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(f"the second process failed: {last_line}")
    return done.stdout.decode(errors="replace").split()[-1]


if __name__ == "__main__":
    sys.path[:], job = pickle.load(sys.stdin.buffer)
    problem, backend, kind, seed, settings = pickle.loads(job)
    if kind is not None:
        BACKENDS.decorator(backend)(kind)
    print("\n" + signature(fit(problem, backend, seed=seed, **settings)))
