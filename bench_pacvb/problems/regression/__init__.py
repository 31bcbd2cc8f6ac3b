"""The `regression` problem. Importing its evaluation registers that."""

from .evaluation import RegressionEvaluation
from .problem import Regression

__all__ = ["Regression", "RegressionEvaluation"]
