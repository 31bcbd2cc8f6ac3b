"""`gibbs`: the blocked Gibbs sampler.

Salakhutdinov and Mnih (2008), Bayesian probabilistic matrix factorization using Markov chain
Monte Carlo, with inverse-gamma column variances.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

import bench_pacvb as bp
from bench_pacvb._support import checks
from bench_pacvb._support.numerics import random_stream, serial_blas
from bench_pacvb._support.progress import tracked
from bench_pacvb.core.capabilities import ConjugateBlocks
from bench_pacvb.core.settings import scaled
from bench_pacvb.posteriors.base import Posterior

from .conjugate import ConjugatePath
from .warm_up import starting_points

_FEWEST_KEPT = 16
_MOST_KEPT = 500
_MOST_KEPT_NUMBERS = 20_000_000


@dataclass(frozen=True)
class Gibbs(bp.Backend):
    """Blocked Gibbs sampling. Each chain makes `warm_up` sweeps, then `sweeps` that are thinned."""

    requires = (ConjugateBlocks,)
    family = "MCMC"

    chains: int = 4
    warm_up: int = 300
    sweeps: int = 1000

    def __post_init__(self) -> None:
        checks.whole_number("chains", self.chains)
        checks.whole_number("warm_up", self.warm_up, least=0)
        checks.whole_number("sweeps", self.sweeps)

    def memory(self, problem: Any, effort: float) -> float:
        return 8.0 * self.chains * problem.dimension * (6 * problem.prior.width + 3 * _FEWEST_KEPT)

    def fit(
        self, problem: Any, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Chains:
        rng = random_stream(seed, "gibbs")
        path = ConjugatePath(problem)
        theta = starting_points(problem, self.chains, init, rng)
        warm_up, sweeps = scaled(self.warm_up, effort, least=0), scaled(self.sweeps, effort)
        room = max(_FEWEST_KEPT, min(_MOST_KEPT, _MOST_KEPT_NUMBERS // theta.size))
        thinning = -(-sweeps // room)
        kept = np.empty((self.chains, -(-sweeps // thinning), problem.dimension))
        with serial_blas():
            for sweep in tracked(range(-warm_up, sweeps), "sweeps"):
                theta, _ = path.sweep(theta, 1.0, rng)
                if sweep >= 0 and (sweeps - 1 - sweep) % thinning == 0:
                    kept[:, sweep // thinning] = theta
        return bp.Chains(problem, kept, diagnostics={"sweeps": warm_up + sweeps})
