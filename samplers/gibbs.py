"""`gibbs`: the blocked Gibbs sampler.

Salakhutdinov and Mnih (2008), Bayesian probabilistic matrix factorization using Markov chain
Monte Carlo, with inverse-gamma column variances.
"""

from dataclasses import dataclass

import numpy as np

import bench_pacvb as bp
from bench_pacvb import extend
from bench_pacvb.extend import ConjugateBlocks, Posterior, next_normal, scaled, setting, tracked

from .starts import starting_points

_FEWEST_KEPT = 16
# Of more sweeps than this, every other one is kept, or fewer if they would fill the memory.
_ALL_KEPT = 500
_MOST_KEPT_NUMBERS = 20_000_000
# A sweep keeps about this many numbers for each entry of each vector's precision.
_TEMPORARIES = 4


@dataclass(frozen=True)
class Gibbs(bp.Backend):
    """Blocked Gibbs sampling.

    Parameters
    ----------
    chains
        The number of chains.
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
        rng = extend.random_stream(seed, "gibbs")
        theta = starting_points(problem, self.chains, init, rng)
        cells = _TEMPORARIES * problem.dimension * problem.prior.width
        groups = [
            (part, Sweeps(problem, theta[part])) for part in extend.blocks(self.chains, cells)
        ]
        warm_up, sweeps = scaled(self.warm_up, effort, least=0), scaled(self.sweeps, effort)
        wanted = max(_ALL_KEPT, -(-sweeps // 2))
        room = max(_FEWEST_KEPT, min(wanted, _MOST_KEPT_NUMBERS // theta.size))
        thinning = -(-sweeps // room)
        kept = np.empty((self.chains, -(-sweeps // thinning), problem.dimension))
        with extend.serial_blas(), np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            for sweep in tracked(range(-warm_up, sweeps), "sweeps"):
                for part, group in groups:
                    group.sweep(rng)
                    if sweep >= 0 and (sweeps - 1 - sweep) % thinning == 0:
                        kept[part, sweep // thinning] = problem.prior.joined(group.vectors)
        return bp.Chains(problem, kept, diagnostics={"sweeps": warm_up + sweeps})


class Sweeps:
    """Some chains, which move together. Their `vectors` are the two blocks, each (k, chains, m)."""

    def __init__(self, problem: bp.Problem, theta: np.ndarray) -> None:
        self._lam, self._prior = problem.lam, problem.prior
        self._blocks = problem.capability(ConjugateBlocks)
        self.vectors = [np.ascontiguousarray(block) for block in self._prior.blocks(theta)]

    def sweep(self, rng: np.random.Generator) -> None:
        """Draw any γ given θ, then each block given the other."""
        prior, vectors = self._prior, self.vectors
        if not (is_informed := isinstance(prior, extend.InformedFactorPrior)):
            squares = np.add(*(np.vecdot(block, block) for block in vectors)).T
            precisions = prior.precisions(
                squares, rng.gamma(prior.posterior_shape, size=squares.shape)
            )
        for side in (0, 1):
            risk = self._blocks.risk_in_block(side, vectors[1 - side])
            noise = _standard_normals(vectors[side].shape, rng)
            if is_informed:
                vectors[side] = (
                    prior.energy(side, batched=True).plus(risk, self._lam).draws(2.0, 0.0, noise)
                )
            else:
                vectors[side] = risk.draws(2 * self._lam, precisions.T[..., None], noise)
        extend.count_evaluations(gradient=2 * vectors[0].shape[1])  # each block reads all entries


def _standard_normals(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """From a stream for each line of the last axis, so that the cores can share them."""
    lines = np.empty(shape).reshape(-1, shape[-1])
    streams = extend.item_streams(rng, len(lines))
    extend.spread(lambda part: _fill(lines[part], streams[part]), len(lines), 3 * shape[-1])
    return lines.reshape(shape)


@extend.native
def _fill(lines: np.ndarray, streams: np.ndarray) -> None:
    for line in range(len(lines)):
        for place in range(lines.shape[1]):
            lines[line, place] = next_normal(streams, line)
