"""The Gaussian that samplers start from."""

import math
from typing import Any

import bench_pacvb as bp
from bench_pacvb.distributions.normal import Normal
from bench_pacvb.posteriors.base import Posterior

USUAL_WIDENING = 0.5


def starting_fit(problem: Any, seed: int, init: Posterior | None = None) -> Posterior:
    return bp.fit(problem, "vb-full", seed=seed, init=init, tolerance=0.01)


def widened(fit: Posterior, nats: float = USUAL_WIDENING) -> Normal:
    """VB's tails are too light, which gives Ẑ a heavy one. This costs about `nats` in any d."""
    normal = fit.as_normal()
    return Normal(normal.mean, normal.covariance_factor * (1 + math.sqrt(nats / normal.dimension)))
