"""`smc-blackjax`: the library's adaptive tempered SMC.

By default it is set up as its users do: it tempers from the prior to half the effective sample size
at each stage, and moves by a random walk scaled to the particles.
"""

from dataclasses import dataclass

import bench_pacvb as bp
from bench_pacvb.extend import random_stream, scaled, setting

from .libraries.blackjax_tempering import BlackjaxTempering, Layout, usual_moves

_PARTICLES_PER_DIMENSION = 5


@dataclass(frozen=True)
class BlackjaxSMC(BlackjaxTempering):
    """blackjax's adaptive tempered SMC.

    Parameters
    ----------
    particles
        The number of particles.
    moves
        The steps at each stage: by default d, kept between 10 and 30. Effort multiplies them.
    """

    population = "particles"

    particles: int = setting(2000, least=2)
    moves: int | None = setting(None)

    def fewest(self, dimension: int) -> int:
        return _PARTICLES_PER_DIMENSION * dimension

    def memory(self, problem: bp.Problem, effort: float) -> float:
        dimension = problem.dimension
        squares = 4 * dimension**2 if self.covariance == "full" or self.start == "vb" else 0
        return 8.0 * (6 * self.particles * (dimension + problem.size) + squares)

    def fit(self, problem: bp.Problem, *, seed: int, effort: float) -> bp.Particles:
        moves = scaled(self.moves or usual_moves(problem), effort)
        layout = Layout(self.particles, moves, is_waste_free=False)
        return self.temper(problem, layout, seed, random_stream(seed, "smc-blackjax"))
