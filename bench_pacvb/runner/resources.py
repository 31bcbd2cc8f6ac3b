"""Where cells run, and within which limits."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from .._support import checks
from .._support.memory import GB, machine_memory
from .._support.processors import usable_cores
from .suite import Suite
from .worker import MEMORY_SHARE


@dataclass(frozen=True)
class Resources:
    """None leaves a choice to the suite or to the default. The limits are in seconds and GB."""

    jobs: int | None = None
    cores: int | None = None
    scheduler: str | None = None
    time_limit: float | None = None
    memory_limit: float | None = None
    plugins: tuple[Path, ...] = ()
    compile_ahead: bool = False

    def __post_init__(self) -> None:
        for flag, limit in self.options().items():
            if flag.endswith("-limit"):
                checks.positive_number(flag, limit)
        if self.scheduler is not None and self.jobs is not None:
            raise ValueError("With --scheduler, Dask's workers set the number of jobs.")
        if self.jobs == 0 and (self.cores or self.time_limit or self.memory_limit):
            raise ValueError("With --jobs 0 there is no worker to pin or to limit.")
        if self.scheduler is None and self.jobs != 0:
            self.core_sets()

    def options(self) -> dict[str, float]:
        """The numbers that were given, by their flags."""
        names = "jobs", "cores", "time_limit", "memory_limit"
        numbers = {f"--{name.replace('_', '-')}": getattr(self, name) for name in names}
        return {flag: number for flag, number in numbers.items() if number is not None}

    def for_suite(self, suite: Suite, longest: float = math.inf) -> Self:
        """With the suite's choices where none was given, and no cell over `longest` seconds."""
        if self.jobs == 0:
            return self
        return replace(
            self,
            cores=self.cores or suite.cores,
            time_limit=min(self.time_limit or suite.time_limit, longest),
            memory_limit=self.memory_limit or suite.memory_limit,
            compile_ahead=suite.compile_ahead,
        )

    def bytes_for_a_cell(self, suite_limit: float | None = None) -> float:
        """Zero where only Dask's workers know."""
        if self.jobs == 0:
            return machine_memory()
        if limit := self.memory_limit or suite_limit:
            return limit * GB
        return 0.0 if self.scheduler else MEMORY_SHARE * machine_memory() / (self.jobs or 1)

    def core_sets(self) -> list[list[int]]:
        """Equal and disjoint, so that timings compare."""
        usable, jobs = usable_cores(), self.jobs or 1
        each = self.cores or max(1, len(usable) // jobs)
        if jobs * each > len(usable):
            raise ValueError(
                f"{jobs} workers of {each} cores need {jobs * each}, and there are {len(usable)} "
                "physical cores within this process's affinity and CPU quota. Workers that share "
                "a core spoil each other's timings: lower --jobs or --cores."
            )
        return [usable[job * each : (job + 1) * each] for job in range(jobs)]

    def spare_sets(self) -> list[list[int]]:
        """The cores that no worker has, dealt out among them."""
        sets = self.core_sets()
        spare = usable_cores()[sum(map(len, sets)) :]
        return [spare[job :: len(sets)] for job in range(len(sets))]
