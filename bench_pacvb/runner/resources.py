"""Where cells run, and within which limits."""

from dataclasses import dataclass
from pathlib import Path

from .._support import checks
from .cores import usable_cores


@dataclass(frozen=True)
class Resources:
    """None leaves a choice to the suite or to the default. The limits are in seconds and GB."""

    jobs: int | None = None
    cores: int | None = None
    scheduler: str | None = None
    time_limit: float | None = None
    memory_limit: float | None = None
    plugins: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        for flag, limit in {
            "--time-limit": self.time_limit,
            "--memory-limit": self.memory_limit,
        }.items():
            if limit is not None:
                checks.positive_number(flag, limit)
        if self.scheduler is not None and self.jobs is not None:
            raise ValueError("With --scheduler, Dask's workers set the number of jobs.")
        if self.jobs == 0 and (self.cores or self.time_limit or self.memory_limit):
            raise ValueError("With --jobs 0 there is no worker to pin or to limit.")
        if self.scheduler is None and self.jobs != 0:
            self.core_sets()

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
