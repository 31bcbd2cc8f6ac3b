"""The `factorization` problem."""

from .problem import Factorization

__all__ = ["Factorization"]
