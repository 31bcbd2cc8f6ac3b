"""scikit-learn estimators that carry a certificate for the very predictor that they deploy."""

from .classifier import GibbsClassifier
from .ranker import GibbsRanker
from .regressor import GibbsRegressor

__all__ = ["GibbsClassifier", "GibbsRanker", "GibbsRegressor"]
