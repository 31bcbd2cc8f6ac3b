"""`coordinate`: Metropolis-within-Gibbs on cached margins, along the axes of a VB fit.

Metropolis, Rosenbluth, Rosenbluth, Teller and Teller (1953), Journal of Chemical Physics 21.
"""

from dataclasses import dataclass

import numpy as np

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import Posterior, scaled, setting, tracked

from .margin_paths.coordinates import CoordinatePath
from .starts import gaussian_fit


@dataclass(frozen=True)
class CoordinateChains(bp.Backend):
    """Metropolis moves of one coordinate at a time, from a VB fit.

    Parameters
    ----------
    chains
        The number of chains.
    warm_up, draws
        Each chain's rounds, before and while it keeps draws. Effort multiplies both.
    thinning
        The sweeps in a round: by default d/2, kept between 4 and 32.
    """

    requires = (extend.StoredMargins, extend.GaussianClosedForm)
    family = "MCMC"

    chains: int = setting(8)
    warm_up: int = setting(120)
    draws: int = setting(1000)
    thinning: int | None = setting(None)

    def guide(self, problem: bp.Problem) -> str | None:
        return "vb-full"

    def memory(self, problem: bp.Problem, effort: float) -> float:
        """The draws in three copies, the margins' columns and the VB fit."""
        draws = 3 * self.chains * scaled(self.draws, effort)
        return 8.0 * problem.dimension * (draws + problem.size + 30 * problem.dimension)

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Chains:
        rng = extend.random_stream(seed, "coordinate")
        sweeps = self.thinning or min(max(problem.dimension // 2, 4), 32)
        with extend.serial_blas():
            path = CoordinatePath(problem, gaussian_fit(problem, seed, init).as_normal(), sweeps)
            chains, rounds = path.start(self.chains, rng), scaled(self.warm_up, effort)
            for number in tracked(range(1, rounds + 1), "warm-up"):
                beta = min(1.0, 2 * number / rounds)
                step_sizes = path.tune(chains, beta, rng)
                path.move(chains, beta, step_sizes, rng)
            draws, acceptances = [], []
            for _ in tracked(range(scaled(self.draws, effort)), "draws"):
                acceptances.append(path.move(chains, 1.0, step_sizes, rng))
                draws.append(chains.theta)
            theta = path.parameters(np.stack(draws, axis=1).reshape(-1, problem.dimension), rng)
        theta = theta.reshape(self.chains, len(draws), -1)
        return bp.Chains(problem, theta, diagnostics={"acceptance": float(np.mean(acceptances))})
