"""Time and memory of each backend on each problem's benchmark case."""

from functools import cache
from typing import Any

import bench_pacvb as bp
from bench_pacvb.backend import configure
from bench_pacvb.registry import BACKENDS, PROBLEMS

from .common import benchmark_case


@cache
def _training_problem(problem: str, backend: str) -> Any:
    from bench_pacvb.runner.execute import split_case

    train, _ = split_case(*benchmark_case(problem), seed=0)
    if (reason := configure(backend, {}).refusal(train)) is not None:
        raise NotImplementedError(reason)
    return train


@cache
def _compile(problem: str, backend: str) -> None:
    bp.fit(_training_problem(problem, backend), backend)


class Time:
    """A whole fit, after one that has paid for the imports and the compilation."""

    params = (PROBLEMS.names(), BACKENDS.names())
    param_names = ("problem", "backend")
    number, rounds, warmup_time = 1, 1, 0
    repeat = (1, 9, 1.0)  # at least one fit, and up to nine within a second

    def setup(self, problem: str, backend: str) -> None:
        _compile(problem, backend)

    def time_fit(self, problem: str, backend: str) -> None:
        bp.fit(_training_problem(problem, backend), backend)


class Memory:
    """The peak of a fresh process, with its libraries and its compilation."""

    params, param_names = Time.params, Time.param_names

    def setup(self, problem: str, backend: str) -> None:
        _training_problem(problem, backend)

    def peakmem_fit(self, problem: str, backend: str) -> None:
        bp.fit(_training_problem(problem, backend), backend)
