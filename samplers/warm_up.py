"""What the chain backends share: a tempered warm-up and their starting points."""

from typing import Any

import numpy as np

from bench_pacvb.posteriors.base import Posterior


def starting_points(
    problem: Any, count: int, init: Posterior | None, rng: np.random.Generator
) -> np.ndarray:
    if init is None:
        return problem.starting_points(count, rng)
    return init.sample(count, seed=int(rng.integers(2**63)))


def warm_up_temperatures(problem: Any, rounds: int, init: Posterior | None) -> np.ndarray:
    """A factor on λ for each round: up from λ = 1 over the first half, then 1.

    A chain that meets the full λ at once can stay on a plateau of the risk for good.
    """
    betas = np.ones(rounds)
    if init is None and problem.lam > 1:
        betas[: rounds // 2] = np.geomspace(1 / problem.lam, 1, rounds // 2)
    return betas
