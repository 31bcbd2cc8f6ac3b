"""The two runs behind `bp.bracket`: up a frozen ladder from the start, and down it from a draw.

Grosse, Ghahramani and Adams (2015), Sandwiching the marginal likelihood using bidirectional Monte
Carlo.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator

from bench_pacvb.extend import tracked

from .annealing import Path

Stages = Sequence[tuple[float, Any]]

# Moves at β = 1 that part the copies of the one draw, as a share of the stages.
_PARTING_SHARE = 0.1


def forward_log_z(path: Path, stages: Stages, count: int, rng: Generator) -> float:
    population, last = path.start(count, rng), 0.0
    for beta, kernel in tracked(stages, "forward run"):
        path.anneal(population, last, beta, kernel, rng)
        last = beta
    return population.log_z


def backward_log_z(
    path: Path, stages: Stages, theta: np.ndarray, count: int, rng: Generator
) -> float:
    """Each copy of an exact θ ends with a weight of mean 1/Z. They need not be independent."""
    population = path.finish(np.tile(theta, (count, 1)), rng)
    for _ in tracked(range(round(_PARTING_SHARE * len(stages))), "parting the copies"):
        path.move(population, *stages[-1], rng)
    last = 1.0
    for beta, kernel in tracked([*stages[-2::-1], (0.0, stages[0][1])], "backward run"):
        path.anneal_back(population, last, beta, kernel, rng)
        last = beta
    return -population.log_z
