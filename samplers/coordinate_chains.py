"""`coordinate`: Metropolis-within-Gibbs on cached margins, along the axes of a VB fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import bench_pacvb as bp
from bench_pacvb._support import checks
from bench_pacvb._support.numerics import random_stream, serial_blas
from bench_pacvb._support.progress import tracked
from bench_pacvb.core.capabilities import GaussianClosedForm, StoredMargins
from bench_pacvb.core.settings import scaled
from bench_pacvb.posteriors.base import Posterior

from .annealing import Population
from .coordinates import CoordinatePath
from .vb_start import starting_fit


@dataclass(frozen=True)
class CoordinateChains(bp.Backend):
    """Each chain sweeps `thinning` times for each of its `warm_up` rounds and of its `draws`."""

    requires = (StoredMargins, GaussianClosedForm)
    family = "MCMC"

    chains: int = 8
    warm_up: int = 120
    draws: int = 1000
    thinning: int | None = None

    def __post_init__(self) -> None:
        for name in ("chains", "warm_up", "draws"):
            checks.whole_number(name, getattr(self, name))
        if self.thinning is not None:
            checks.whole_number("thinning", self.thinning)

    def guide(self, problem: Any) -> str | None:
        return "vb-full"

    def memory(self, problem: Any, effort: float) -> float:
        """The draws in three copies, the margins' columns and the VB fit."""
        draws = 3 * self.chains * scaled(self.draws, effort)
        return 8.0 * problem.dimension * (draws + problem.size + 30 * problem.dimension)

    def fit(
        self, problem: Any, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Chains:
        rng = random_stream(seed, "coordinate")
        thinning = self.thinning or min(max(problem.dimension // 2, 4), 32)
        with serial_blas():
            path = CoordinatePath(problem, starting_fit(problem, seed, init).as_normal())
            chains = Population.started(path, self.chains, rng)
            rounds = scaled(self.warm_up, effort)
            for number in tracked(range(1, rounds + 1), "warm-up"):
                beta = min(1.0, 2 * number / rounds)
                steps = path.tune(chains, beta, rng)
                chains.theta = path.glide(chains.theta, (beta, beta), steps, rng, thinning)[0].theta
            z, draws, acceptances = chains.theta, [], []
            for _ in tracked(range(scaled(self.draws, effort)), "draws"):
                z, _, acceptance = path.glide(z, (1.0, 1.0), steps, rng, thinning)[0]
                draws.append(z)
                acceptances.append(acceptance)
            theta = path.parameters(np.stack(draws, axis=1).reshape(-1, problem.dimension), rng)
        diagnostics = {"acceptance": float(np.mean(acceptances))}
        return bp.Chains(
            problem, theta.reshape(self.chains, len(draws), -1), diagnostics=diagnostics
        )
