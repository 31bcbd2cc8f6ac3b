"""Steering for a risk that needs no smoothing."""

import jax

from .._support.numerics import Array
from .._support.tracing import Traceable
from ..distributions.normal import Normal
from .problem import Problem


class TrueGradient(Traceable):
    def __init__(self, problem: Problem, frame: Normal) -> None:
        self.problem = problem
        self.frame = frame

    def gradient(self, z: Array, width: Array) -> Array:
        return jax.grad(lambda z: self.problem.risk(self.frame.from_white(z)).sum())(z)
