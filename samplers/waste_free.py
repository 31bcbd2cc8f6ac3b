"""`smc-waste-free`: `smc-blackjax` with a few long chains, whose every state is a particle.

Dau and Chopin (2022), JRSS B 84.
"""

from dataclasses import dataclass

import bench_pacvb as bp
from bench_pacvb.extend import random_stream, scaled, setting

from .libraries.blackjax_tempering import BlackjaxTempering, Layout, usual_moves


@dataclass(frozen=True)
class WasteFreeSMC(BlackjaxTempering):
    """blackjax's adaptive tempered SMC with its waste-free update.

    Parameters
    ----------
    chains
        How many particles each stage resamples. It keeps chains × (moves + 1).
    moves
        Each chain's steps: by default 10d, kept between 100 and 300. Effort multiplies them.
    """

    chains: int = setting(200, least=2)
    moves: int | None = setting(None)

    def memory(self, problem: bp.Problem, effort: float) -> float:
        particles, dimension = self._layout(problem, effort).particles, problem.dimension
        return 8.0 * (6 * (particles * dimension + self.chains * problem.size) + 4 * dimension**2)

    def fit(self, problem: bp.Problem, *, seed: int, effort: float) -> bp.Particles:
        layout = self._layout(problem, effort)
        return self.temper(problem, layout, seed, random_stream(seed, "smc-waste-free"))

    def _layout(self, problem: bp.Problem, effort: float) -> Layout:
        moves = scaled(self.moves or 10 * usual_moves(problem), effort)
        return Layout(self.chains, moves, is_waste_free=True)
