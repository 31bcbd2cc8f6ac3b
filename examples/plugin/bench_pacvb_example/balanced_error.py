"""A metric, which suites compute on the test rows of every posterior and baseline."""

from typing import Any

import numpy as np


def balanced_error(model: Any, X: np.ndarray, y: np.ndarray) -> float | None:
    """The mean of the two classes' error rates."""
    classes, predicted = np.unique(y), model.predict(X)
    if len(classes) != 2 or not np.isin(predicted, classes).all():
        return None  # no classifier
    return float(np.mean([np.mean(predicted[y == label] != label) for label in classes]))
