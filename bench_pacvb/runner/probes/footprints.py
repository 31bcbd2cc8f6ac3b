"""Probes of a whole process's memory. Each makes its own data, and works in a fresh process."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import psutil
from scipy import sparse

from ..._support.compilation_cache import FOLDER_VARIABLE
from ..._support.memory import GB, peak_watch
from ...bounds.certify import certify
from ...core.errors import Unsupported
from ...core.problem import Problem, problem
from ...fitting import fit
from ...tuning.tune import tune

T = TypeVar("T")

#: Each half of them needs more programs than a process holds at once.
SHAPES = 120
SPARSE_SHAPE, ENTRIES_PER_ROW = (20_000, 50_000), 100
_TEST_ROWS, _TELLING_COLUMNS = 2000, 200
_WATCHED_COMMAND = """
from bench_pacvb._support.memory import peak_watch
peak = peak_watch()
from bench_pacvb.cli import app
if failure := app(standalone_mode=False):
    raise SystemExit(failure)
print(peak())
"""


def _in_a_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    """The last argument is a folder of its own."""
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with tempfile.TemporaryDirectory() as folder, pool:
        return pool.submit(function, *arguments, Path(folder)).result()


def resident_after_each_shape(count: int, seed: int, cache: Path) -> list[int]:
    """In bytes. Of the JAX samplers, emcee is the quickest to compile."""
    os.environ[FOLDER_VARIABLE] = str(cache)
    rng, resident = np.random.default_rng(seed), []
    for extra in range(count):
        X = rng.normal(size=(50 + extra, 3))
        fit(problem("classification", X, X[:, 0] > 0, loss="hinge"), "emcee", effort=0.001)
        resident.append(psutil.Process().memory_info().rss)
    return resident


def many_shapes(unused: Problem | None, seed: int) -> dict[str, float]:
    """By how much the peak over the later half of the shapes exceeds that over the earlier."""
    resident = _in_a_fresh_process(resident_after_each_shape, SHAPES, seed)
    earlier, later = (max(half) for half in np.array_split(resident, 2))
    return {
        "shapes_peak_memory": max(resident) / GB,
        "megabytes_per_shape": float(later - earlier) / 1e6 / (SHAPES / 2),
    }


def documents(rows: int, columns: int, seed: int) -> tuple[sparse.csr_array, np.ndarray]:
    """Rows of unit length. The first columns are the commonest, and tell the label."""
    rng = np.random.default_rng(seed)
    # Each entry falls in a band of its own, and the bands widen geometrically.
    widening = np.geomspace(20, columns - ENTRIES_PER_ROW + 20, ENTRIES_PER_ROW + 1).round() - 20
    edges = (np.arange(ENTRIES_PER_ROW + 1) + widening).astype(np.int32)
    indices = rng.integers(edges[:-1], edges[1:], (rows, ENTRIES_PER_ROW), np.int32)
    entries = rng.uniform(0.5, 1.5, indices.shape)
    entries /= np.linalg.norm(entries, axis=1, keepdims=True)
    starts = ENTRIES_PER_ROW * np.arange(rows + 1, dtype=np.int32)
    X = sparse.csr_array((entries.ravel(), indices.ravel(), starts), (rows, columns))
    scores = X[:, :_TELLING_COLUMNS] @ rng.normal(size=_TELLING_COLUMNS)
    return X, np.where(scores > np.median(scores), 1, -1)


def _from_scipy(shape: tuple[int, int], seed: int, folder: Path) -> tuple[float, float]:
    """The certificate, and the peak in GB."""
    from ...saving.archive import load, save  # it is slow, and every worker imports this module

    peak = peak_watch()
    assert peak is not None
    X, y = documents(shape[0] + _TEST_ROWS, shape[1], seed)
    train, test = (
        problem("classification", X[part], y[part])
        for part in (slice(shape[0]), slice(shape[0], None))
    )
    one = tune(train, "vb-diagonal", lams=[train.lam / 2, train.lam], seed=seed).draw(seed)
    certify(one, "holdout", test=test)
    save(one, folder / "model.npz", certificate := certify(one))
    load(folder / "model.npz").predict_proba(X)
    return certificate.value, peak() / GB


def _command(*arguments: object) -> tuple[str, float]:
    """What `bench-pacvb` prints, and the peak of its process in GB."""
    command = [sys.executable, "-P", "-c", _WATCHED_COMMAND, *map(str, arguments)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    answer, _, peak = printed.rstrip().rpartition("\n")
    return answer, float(peak) / GB


def _refuse_unwatched() -> None:
    if peak_watch() is None:
        raise Unsupported("this system does not tell a process's peak of memory")


def sparse_array(unused: Problem | None, seed: int) -> dict[str, float]:
    """Tune, draw, certify, save, load and predict, from a SciPy array."""
    _refuse_unwatched()
    bound, peak = _in_a_fresh_process(_from_scipy, SPARSE_SHAPE, seed)
    return {"sparse_peak_memory": peak, "sparse_bound": bound}


def sparse_file(unused: Problem | None, seed: int) -> dict[str, float]:
    """The commands `fit`, at one λ, and `predict`, on a LIBSVM file."""
    from sklearn.datasets import dump_svmlight_file

    _refuse_unwatched()
    with tempfile.TemporaryDirectory() as folder:
        path, saved = Path(folder, "documents.svm"), Path(folder, "model.npz")
        dump_svmlight_file(*documents(*SPARSE_SHAPE, seed), str(path), zero_based=False)
        options = "--lam", SPARSE_SHAPE[0] / 2, "--seed", seed, "--save", saved, "--json"
        answer, fitting = _command("fit", path, *options)
        _, predicting = _command("predict", saved, path)
    bound = json.loads(answer)["certificate"]
    return {"sparse_peak_memory": max(fitting, predicting), "sparse_bound": bound}
