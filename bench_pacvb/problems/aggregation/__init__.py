"""The `aggregation` problem."""

from .problem import Aggregation

__all__ = ["Aggregation"]
