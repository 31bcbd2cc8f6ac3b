"""What the benchmarks share. asv shows NotImplementedError in a set-up as a skip."""

import math
from typing import TYPE_CHECKING, Any

from bench_pacvb.registry import PROBLEMS

if TYPE_CHECKING:
    from bench_pacvb.data.dataset import Dataset
    from bench_pacvb.runner.cell import Case

# For each combination of parameters: a status, a reason and metrics, as in a record.
Results = dict[tuple[str, str], dict[str, Any]]


def benchmark_case(problem: str) -> "tuple[Case, Dataset]":
    from bench_pacvb.data.dataset import load_dataset
    from bench_pacvb.runner.cell import Case

    if (keys := PROBLEMS.get(problem).benchmark) is None:
        raise NotImplementedError(f"{problem} names no benchmark case")
    case = Case(problem=problem, **keys)
    return case, load_dataset(case.data, case.data_options)


def tracked_value(result: dict[str, Any], metric: str) -> float:
    """A failure or a NaN raises, since asv would show a NaN as a skip and exit with 0."""
    from asv_runner.benchmarks.mark import SkipNotImplemented

    if result["status"] not in ("ok", "skipped"):
        raise RuntimeError(f"{result['status']}: {result['reason']}")
    if metric not in result["metrics"]:
        raise SkipNotImplemented(result["reason"])
    if not math.isfinite(value := result["metrics"][metric]):
        raise RuntimeError(f"{metric} is {value}")
    return value


def with_unit(unit: str) -> Any:
    def label(benchmark: Any) -> Any:
        benchmark.unit = unit
        return benchmark

    return label
