"""What the benchmarks share."""

import math
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from pathlib import Path
from typing import TypeVar

from asv_runner.benchmarks.mark import SkipNotImplemented

Benchmark = TypeVar("Benchmark", bound=Callable[..., float])


def installed(kind: str) -> list[str]:
    """The names of the backends or the problems. Their registries would import JAX."""
    return sorted(entry_points(group=f"bench_pacvb.{kind}").names)


def checked(value: float | None) -> float:
    """An absent value is skipped. A NaN raises, or asv would show it as a skip and exit with 0."""
    if value is None:
        raise SkipNotImplemented("this backend gives no such value")
    if not math.isfinite(value):
        raise RuntimeError(f"The value is {value}.")
    return value


@contextmanager
def skipping_refusals() -> Iterator[None]:
    """For a backend that finds only as it fits that it cannot, as for want of memory."""
    from bench_pacvb.core.errors import Unsupported

    try:
        yield
    except Unsupported as error:
        raise SkipNotImplemented(str(error)) from error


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
