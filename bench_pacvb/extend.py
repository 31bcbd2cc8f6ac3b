"""What a new backend, problem, part, bound or metric is written with."""

from .core.capabilities import Differentiable, Minibatched, Steerable
from .posteriors.base import Posterior

__all__ = ["Differentiable", "Minibatched", "Posterior", "Steerable"]
