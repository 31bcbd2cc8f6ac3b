"""The one number that turns a classifier's scores into probabilities."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_expit

# In logs, either way from the scores' own size.
_WIDEST_SEARCH = 12.0


def fitted_temperature(scores: np.ndarray, is_positive: np.ndarray, weights: np.ndarray) -> float:
    """The T for which expit(score / T) has the least weighted log loss.

    It moves no prediction, so it may see the certified rows. The targets are softened as Platt
    (1999) does, so that rows which the score separates do not drive T to 0.
    """
    margins = np.where(is_positive, scores, -scores)
    doubt = 1 / (np.where(is_positive, is_positive.sum(), (~is_positive).sum()) + 2)
    size = float(np.abs(scores).mean()) or 1.0

    def log_loss(log_ratio: float) -> float:
        scaled = margins / size / np.exp(log_ratio)
        return -weights @ ((1 - doubt) * log_expit(scaled) + doubt * log_expit(-scaled))

    best = minimize_scalar(log_loss, bounds=(-_WIDEST_SEARCH, _WIDEST_SEARCH), method="bounded")
    return size * float(np.exp(best.x))
