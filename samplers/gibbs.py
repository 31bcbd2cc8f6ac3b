"""`gibbs`: the blocked Gibbs sampler.

Salakhutdinov and Mnih (2008), Bayesian probabilistic matrix factorization using Markov chain
Monte Carlo, with inverse-gamma column variances.
"""

from dataclasses import dataclass

import numpy as np

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import ConjugateBlocks, Posterior, scaled, setting, tracked

from .conjugate import ConjugatePath
from .informed_path import InformedPath
from .starts import starting_points

_FEWEST_KEPT = 16
# Of more sweeps than this, every other one is kept, or fewer if they would fill the memory.
_ALL_KEPT = 500
_MOST_KEPT_NUMBERS = 20_000_000


@dataclass(frozen=True)
class Gibbs(bp.Backend):
    """Blocked Gibbs sampling.

    Parameters
    ----------
    chains
        How many.
    warm_up, sweeps
        Each chain's sweeps, before and while draws are kept. Effort multiplies both.
    """

    requires = (ConjugateBlocks,)
    family = "MCMC"

    chains: int = setting(4)
    warm_up: int = setting(300, least=0)
    sweeps: int = setting(1000)

    def guide(self, problem: bp.Problem) -> str | None:
        return "vb-cavi"

    def memory(self, problem: bp.Problem, effort: float) -> float:
        return 8.0 * self.chains * problem.dimension * (6 * problem.prior.width + 3 * _FEWEST_KEPT)

    def fit(
        self, problem: bp.Problem, *, seed: int, effort: float, init: Posterior | None = None
    ) -> bp.Chains:
        is_informed = isinstance(problem.prior, extend.InformedFactorPrior)
        path = InformedPath(problem) if is_informed else ConjugatePath(problem)
        rng = extend.random_stream(seed, "gibbs")
        theta = starting_points(problem, self.chains, init, rng)
        warm_up, sweeps = scaled(self.warm_up, effort, least=0), scaled(self.sweeps, effort)
        wanted = max(_ALL_KEPT, -(-sweeps // 2))
        room = max(_FEWEST_KEPT, min(wanted, _MOST_KEPT_NUMBERS // theta.size))
        thinning = -(-sweeps // room)
        kept = np.empty((self.chains, -(-sweeps // thinning), problem.dimension))
        with extend.serial_blas():
            for sweep in tracked(range(-warm_up, sweeps), "sweeps"):
                theta, _ = path.sweep(theta, 1.0, rng)
                if sweep >= 0 and (sweeps - 1 - sweep) % thinning == 0:
                    kept[:, sweep // thinning] = theta
        return bp.Chains(problem, kept, diagnostics={"sweeps": warm_up + sweeps})
