"""The baseline that every problem has."""

import numpy as np

from ..core.assessment import Predictor


def constant(inputs: np.ndarray, labels: np.ndarray, seed: int) -> Predictor:
    """The mean label. For labels ±1, its sign is the more frequent class."""
    return lambda unseen: np.full(len(unseen), labels.mean())
