"""The `ranking` problem. Importing its evaluation registers that."""

from .evaluation import RankingEvaluation
from .problem import Ranking

__all__ = ["Ranking", "RankingEvaluation"]
