"""Where samplers start: from dispersed points under a tempered warm-up, or from a VB fit."""

import math

import numpy as np

import bench_pacvb as bp
from bench_pacvb.extend import GaussianClosedForm, KnowsKL, Normal, Posterior

USUAL_WIDENING = 0.5
NO_VB_FIT = "has no VB fit of this problem to start from"


def starting_points(
    problem: bp.Problem, count: int, init: Posterior | None, rng: np.random.Generator
) -> np.ndarray:
    if init is None:
        return problem.starting_points(count, rng)
    return init.sample(count, seed=int(rng.integers(2**63)))


def warm_up_temperatures(problem: bp.Problem, rounds: int, init: Posterior | None) -> np.ndarray:
    """A factor on λ for each round: up from λ = 1 over the first half, then 1.

    A chain that meets the full λ at once can stay on a plateau of the risk for good.
    """
    betas = np.ones(rounds)
    if init is None and problem.lam > 1:
        betas[: rounds // 2] = np.geomspace(1 / problem.lam, 1, rounds // 2)
    return betas


def has_gaussian_fit(problem: bp.Problem) -> bool:
    """True if both terms of a Gaussian's free energy have closed forms."""
    # The class goes first, as the test of a protocol takes long beside a small fit.
    knows_kl = isinstance(problem.prior, (bp.GaussianPrior, KnowsKL))
    return knows_kl and problem.offers(GaussianClosedForm)


def gaussian_fit(problem: bp.Problem, seed: int, init: Posterior | None = None) -> Posterior:
    return bp.fit(problem, "vb-full", seed=seed, init=init, tolerance=0.01)


def widened(fit: Posterior, nats: float = USUAL_WIDENING) -> Normal:
    """VB's tails are too light, which gives Ẑ a heavy one. This costs about `nats` in any d."""
    normal = fit.as_normal()
    return Normal(normal.mean, normal.covariance_factor * (1 + math.sqrt(nats / normal.dimension)))


def jax_key(rng: np.random.Generator) -> np.ndarray:
    """Made on the host, since splitting keys outside compiled code costs a compilation."""
    return rng.integers(2**32, size=2, dtype=np.uint32)
