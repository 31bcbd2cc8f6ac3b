"""What the benchmarks share."""

import math
import os
import tempfile
from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, TypeVar

from asv_runner.benchmarks.mark import SkipNotImplemented

Benchmark = TypeVar("Benchmark", bound=Callable[..., float])


def installed(kind: str) -> list[str]:
    """The names of the backends or the problems. Their registries would import JAX."""
    return sorted(entry_points(group=f"bench_pacvb.{kind}").names)


def tracked_value(outcome: Mapping[str, Any], metric: str) -> float:
    """A metric from a status, a reason and metrics, as a record has them.

    A failure or a NaN raises, since asv would show a NaN as a skip and exit with 0.
    """
    if outcome["status"] not in ("ok", "skipped"):
        raise RuntimeError(f"{outcome['status']}: {outcome['reason']}")
    if metric not in outcome["metrics"]:
        raise SkipNotImplemented(outcome["reason"])
    if not math.isfinite(value := outcome["metrics"][metric]):
        raise RuntimeError(f"{metric} is {value}")
    return value


def ignore_compiled_code_on_disk(*parameters: object) -> None:
    """The `setup` of a memory benchmark, since compiling takes far more memory than loading.

    It must precede the import of Numba, which reads its variable once.
    """
    import jax

    jax.config.update("jax_enable_compilation_cache", False)
    # Numba's cache cannot be turned off. asv removes this working directory.
    os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=Path.cwd())


def with_unit(unit: str) -> Callable[[Benchmark], Benchmark]:
    def label(benchmark: Benchmark) -> Benchmark:
        vars(benchmark)["unit"] = unit
        return benchmark

    return label
