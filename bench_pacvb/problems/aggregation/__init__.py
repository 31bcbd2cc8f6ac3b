"""The `aggregation` problem. Importing its evaluation registers that."""

from .evaluation import AggregationEvaluation
from .problem import Aggregation

__all__ = ["Aggregation", "AggregationEvaluation"]
