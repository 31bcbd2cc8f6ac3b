"""The Gaussian that samplers start from."""

import math
from typing import Any

import bench_pacvb as bp
from bench_pacvb.posteriors.base import Posterior
from bench_pacvb.problems.normal import Normal


def starting_fit(problem: Any, seed: int, init: Posterior | None = None) -> Posterior:
    return bp.fit(problem, "vb-full", seed=seed, init=init, tolerance=0.01)


def widened(fit: Posterior) -> Normal:
    """VB's tails are too light, which gives Ẑ a heavy one. This costs about ½ nat in any d."""
    normal = fit.as_normal()
    return Normal(normal.mean, normal.root * (1 + 0.7 / math.sqrt(normal.dimension)))
