"""Probes of what the package adds to a user's own loop: time for each call, and memory."""

import multiprocessing
import os
import tempfile
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, TypeVar

import numpy as np
import psutil

from .._support.compilation_cache import FOLDER_VARIABLE
from .._support.memory import GB
from .._support.progress import tracked
from ..core.problem import Problem, problem
from ..fitting import fit
from .plain_risks import races

T = TypeVar("T")

#: Starts the name of each metric of `one_theta`. The rest names the risk.
OVER_NUMPY = "over_numpy: "
#: Each half of them is more than a process holds at once.
SHAPES = 120
_CALLS, _ROUNDS = 100, 9


def one_theta(unused: Problem | None, seed: int) -> dict[str, float]:
    """For each built-in risk of one θ, its time over plain NumPy's. They take turns."""
    metrics = {}
    for race in races(seed):
        theta = np.random.default_rng(seed).normal(size=race.problem.dimension)
        calls = partial(race.problem.risk, theta), partial(race.plain, theta)
        seconds = [[timeit.timeit(call, number=_CALLS) for call in calls] for _ in range(_ROUNDS)]
        ours, plain = np.median(seconds, axis=0)
        metrics[OVER_NUMPY + race.name] = float(ours / plain)
    return metrics


def _in_a_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def resident_after_each_shape(count: int, seed: int, cache: str) -> list[int]:
    """In bytes. Of the JAX samplers, emcee is the quickest to compile."""
    os.environ[FOLDER_VARIABLE] = cache
    rng, resident = np.random.default_rng(seed), []
    for extra in tracked(range(count), "shapes"):
        X = rng.normal(size=(50 + extra, 3))
        fit(problem("classification", X, X[:, 0] > 0, loss="hinge"), "emcee", effort=0.001)
        resident.append(psutil.Process().memory_info().rss)
    return resident


def many_shapes(unused: Problem | None, seed: int) -> dict[str, float]:
    """By how much the peak over the later half of the shapes exceeds that over the earlier."""
    with tempfile.TemporaryDirectory() as cache:
        resident = _in_a_fresh_process(resident_after_each_shape, SHAPES, seed, cache)
    earlier, later = (max(half) for half in np.array_split(resident, 2))
    return {
        "shapes": SHAPES,
        "shapes_peak_memory": max(resident) / GB,
        "megabytes_per_shape": float(later - earlier) / 1e6 / (SHAPES / 2),
    }
