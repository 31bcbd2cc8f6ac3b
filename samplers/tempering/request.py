"""What one run of `smc` is asked for."""

import math
from dataclasses import dataclass
from typing import Literal

import bench_pacvb as bp
from bench_pacvb.extend import Posterior, scaled

from .plans import default_particles

GENERAL_STARTS = ("auto", "prior", "vb")


@dataclass(frozen=True)
class Request:
    """`start`, `kernel`, `particles` and `stages` are the backend's settings."""

    problem: bp.Problem
    #: One of `GENERAL_STARTS`, or the name of a backend.
    start: str
    kernel: Literal["auto", "coordinate", "pcn", "steered"]
    particles: int | None
    stages: int | None
    effort: float = 1.0
    seed: int = 0
    init: Posterior | None = None
    #: For `bp.bracket`, whose two runs cannot resample.
    is_both_ways: bool = False

    @property
    def starting_backend(self) -> str | None:
        return None if self.start in GENERAL_STARTS else self.start

    def scaled(self, size: float) -> int:
        """Particles and stages each take the square root of the effort."""
        return scaled(size, math.sqrt(self.effort))

    @property
    def usual_particles(self) -> int:
        """At this effort, unless a plan chooses others."""
        return self.scaled(self.particles or default_particles(self.problem))
