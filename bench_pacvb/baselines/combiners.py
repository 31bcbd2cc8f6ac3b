"""Baselines for aggregation, whose inputs are the predictors' own scores."""

import numpy as np

from ..core.assessment import Baseline, Predictor
from .constant import constant


def best_single(inputs: np.ndarray, labels: np.ndarray, seed: int) -> Predictor:
    """On scores ±1, the least squared error is also the fewest mistakes."""
    best = ((inputs - labels[:, None]) ** 2).mean(axis=0).argmin()
    return lambda unseen: unseen[:, best]


def average(inputs: np.ndarray, labels: np.ndarray, seed: int) -> Predictor:
    return lambda unseen: unseen.mean(axis=1)


COMBINERS: dict[str, Baseline] = {
    "constant": constant,
    "best-single": best_single,
    "average": average,
}
