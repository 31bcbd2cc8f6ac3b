"""`smc`: annealed SMC whose estimate of Z is unbiased, so that its particles can be certified."""

import math
from dataclasses import dataclass
from typing import Any

import bench_pacvb as bp
from bench_pacvb import checks
from bench_pacvb.backend import scaled
from bench_pacvb.numerics import random_stream, serial_blas
from bench_pacvb.posteriors.base import Posterior
from bench_pacvb.problems.capabilities import ConjugateBlocks, GaussianClosedForm, Steerable

from .annealing import Path, frozen_run, pilot_run
from .conjugate import ConjugatePath
from .gaussian_path import GaussianPath

_CONJUGATE_PARTICLES = 32
_PILOT_PARTICLES = 256
# A path of length L cut into T stages gives log weights a variance of about L²/T.
_STAGES_PER_SQUARED_LENGTH = 4.0
_FEWEST_STAGES = 24
_MOST_STAGES = 2000


@dataclass(frozen=True)
class SMC(bp.Backend):
    """Certified SMC: a pilot run chooses the ladder and the step sizes, then a frozen run follows.

    Unless given, `particles` depends on the kind of move and `stages` on the pilot. Effort
    multiplies each by its square root. `leapfrogs` is the length of a move on linear problems.
    """

    requires = (GaussianClosedForm | ConjugateBlocks, Steerable | ConjugateBlocks)
    family = "SMC"

    particles: int | None = None
    stages: int | None = None
    leapfrogs: int = 8

    def __post_init__(self) -> None:
        if self.particles is not None:
            checks.whole_number("particles", self.particles)
        if self.stages is not None:
            checks.whole_number("stages", self.stages)
        checks.whole_number("leapfrogs", self.leapfrogs)

    def fit(
        self, problem: Any, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Particles:
        share = math.sqrt(effort)
        with serial_blas():
            path, particles = self._path(problem, seed, share, init)
            pilot_particles = max(8, min(particles, _PILOT_PARTICLES))
            knots = pilot_run(path, pilot_particles, random_stream(seed, "pilot run"))
            wanted = _STAGES_PER_SQUARED_LENGTH * knots.length**2
            stages = self.stages or min(max(wanted, _FEWEST_STAGES), _MOST_STAGES)
            schedule = knots.refined(scaled(stages, share))
            population, diagnostics = frozen_run(
                path, schedule, particles, random_stream(seed, "frozen run")
            )
            return bp.Particles(
                problem,
                path.theta(population.positions),
                population.log_weights,
                log_z=population.log_z,
                kl_status="certified",
                diagnostics={**diagnostics, "particles": particles},
            )

    def _path(
        self, problem: Any, seed: int, share: float, init: Posterior | None
    ) -> tuple[Path, int]:
        if isinstance(problem, ConjugateBlocks):
            # A fit covers one copy of the symmetric modes, and a run started there misses the rest.
            if init is not None:
                raise ValueError("smc starts from the prior on this problem: leave out init.")
            particles = scaled(self.particles or _CONJUGATE_PARTICLES, share)
            return ConjugatePath(problem, particles), particles
        start = (init or bp.fit(problem, "vb-full", seed=seed, tolerance=0.01)).as_normal()
        particles = scaled(self.particles or _default_particles(problem.dimension), share)
        return GaussianPath(problem, start, self.leapfrogs, particles), particles


def _default_particles(dimension: int) -> int:
    """More in low dimension, where they are cheap and a Gaussian misses most of a cone's tails."""
    return _PILOT_PARTICLES * min(max(64 // dimension, 4), 16)
