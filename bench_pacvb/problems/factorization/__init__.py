"""The `factorization` problem. Importing its evaluation registers that."""

from .evaluation import FactorizationEvaluation
from .problem import Factorization

__all__ = ["Factorization", "FactorizationEvaluation"]
