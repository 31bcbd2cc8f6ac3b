"""The `classification` problem. Importing its evaluation registers that."""

from .evaluation import ClassificationEvaluation
from .problem import Classification

__all__ = ["Classification", "ClassificationEvaluation"]
