"""What one run of `smc` is asked for."""

import math
from dataclasses import dataclass
from typing import Literal

import bench_pacvb as bp
from bench_pacvb.extend import Posterior, scaled

from .plans import default_particles


@dataclass(frozen=True)
class Request:
    """`start`, `kernel`, `particles` and `stages` are the backend's settings."""

    problem: bp.Problem
    start: Literal["auto", "prior", "vb"]
    kernel: Literal["auto", "coordinate", "pcn", "steered"]
    particles: int | None
    stages: int | None
    effort: float = 1.0
    seed: int = 0
    init: Posterior | None = None
    #: For `bp.bracket`, whose two runs cannot resample.
    is_both_ways: bool = False

    def scaled(self, size: float) -> int:
        """Particles and stages each take the square root of the effort."""
        return scaled(size, math.sqrt(self.effort))

    @property
    def usual_particles(self) -> int:
        """At this effort, unless a plan chooses others."""
        return self.scaled(self.particles or default_particles(self.problem))
