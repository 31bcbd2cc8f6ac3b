"""The `classification` problem."""

from .problem import Classification

__all__ = ["Classification"]
