"""Steering for a risk that needs no smoothing."""

from typing import Any

import jax

from .._support.numerics import Array
from .._support.tracing import Traceable
from ..distributions.normal import Normal


class TrueGradient(Traceable):
    def __init__(self, owner: Any, whitening: Normal) -> None:
        """`owner` is a pytree with a method `risk`."""
        self.owner = owner
        self.whitening = whitening

    def gradient(self, z: Array, width: Array) -> Array:
        return jax.grad(lambda z: self.owner.risk(self.whitening.from_white(z)).sum())(z)
