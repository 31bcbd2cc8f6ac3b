"""The `regression` problem."""

from .problem import Regression

__all__ = ["Regression"]
