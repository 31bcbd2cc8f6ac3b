"""Steering for a risk that needs no smoothing."""

import jax

from ..numerics import Array
from .base import Problem
from .normal import Normal
from .tracing import Traceable


class TrueGradient(Traceable):
    def __init__(self, problem: Problem, frame: Normal) -> None:
        self.problem = problem
        self.frame = frame

    def gradient(self, z: Array, width: Array) -> Array:
        return jax.grad(lambda z: self.problem.risk(self.frame.from_white(z)).sum())(z)
