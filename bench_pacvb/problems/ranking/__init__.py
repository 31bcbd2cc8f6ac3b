"""The `ranking` problem."""

from .problem import Ranking

__all__ = ["Ranking"]
