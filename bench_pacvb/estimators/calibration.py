"""The one number that turns a classifier's scores into probabilities."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

# In logs, either way from the scores' own size.
_WIDEST_SEARCH = 12.0


def by_class(scores: np.ndarray) -> np.ndarray:
    """A column for each class. The one score of two classes is the difference of theirs."""
    return scores if scores.ndim == 2 else np.column_stack([-scores, scores]) / 2


def fitted_temperature(scores: np.ndarray, indices: np.ndarray, weights: np.ndarray) -> float:
    """The T for which softmax(scores / T) has the least weighted log loss. It moves no prediction.

    `scores` has a column a class, and `indices` each row's class. The targets are softened as Platt
    (1999) does, so that rows which the scores separate do not drive T to 0.
    """
    classes = scores.shape[1]
    doubt = 1 / (np.bincount(indices)[indices, None] + 2)
    targets = np.where(indices[:, None] == np.arange(classes), 1 - doubt, doubt / (classes - 1))
    size = float(np.ptp(scores, axis=1).mean()) or 1.0

    def log_loss(log_ratio: float) -> float:
        log_chances = log_softmax(scores / size / np.exp(log_ratio), axis=1)
        return -weights @ (targets * log_chances).sum(axis=1)

    best = minimize_scalar(log_loss, bounds=(-_WIDEST_SEARCH, _WIDEST_SEARCH), method="bounded")
    return size * float(np.exp(best.x))
