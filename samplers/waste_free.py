"""`smc-waste-free`: `smc-blackjax` with a few long chains, whose every state is a particle.

It adapts on its own particles, so its log Z is only an estimate.

Dau and Chopin (2022), JRSS B 84.
"""

from dataclasses import dataclass
from typing import Literal

import bench_pacvb as bp
from bench_pacvb.extend import random_stream, scaled, setting

from .smc_blackjax import Layout, temper, usual_moves
from .starts import NO_VB_FIT, has_gaussian_fit


@dataclass(frozen=True)
class WasteFreeSMC(bp.Backend):
    """blackjax's adaptive tempered SMC with its waste-free update and a random walk.

    Parameters
    ----------
    chains
        How many particles each stage resamples. It keeps chains × (moves + 1).
    moves
        Each chain's steps: by default 10d, kept between 100 and 300. Effort multiplies them.
    target_ess, start, precision
        As for `smc-blackjax`.
    """

    requires = (bp.Continuous,)
    family = "SMC"

    chains: int = setting(200, least=2)
    moves: int | None = setting(None)
    target_ess: float = setting(0.5, is_fraction=True)
    start: Literal["prior", "vb"] = setting("prior")
    precision: Literal["float64", "float32"] = setting("float64")

    def refusal(self, problem: bp.Problem) -> str | None:
        if self.start == "vb" and not has_gaussian_fit(problem):
            return NO_VB_FIT
        if self.chains <= problem.dimension:
            return (
                f"needs {problem.dimension + 1} chains to estimate a covariance in "
                f"{problem.dimension} dimensions, and its chains setting is {self.chains}"
            )
        return super().refusal(problem)

    def memory(self, problem: bp.Problem, effort: float) -> float:
        particles, dimension = self._layout(problem, effort).particles, problem.dimension
        return 8.0 * (6 * (particles * dimension + self.chains * problem.size) + 4 * dimension**2)

    def fit(self, problem: bp.Problem, *, seed: int, effort: float) -> bp.Particles:
        layout = self._layout(problem, effort)
        return temper(problem, self, layout, seed, random_stream(seed, "smc-waste-free"))

    def _layout(self, problem: bp.Problem, effort: float) -> Layout:
        moves = scaled(self.moves or 10 * usual_moves(problem), effort)
        return Layout(self.chains, moves, is_waste_free=True)
