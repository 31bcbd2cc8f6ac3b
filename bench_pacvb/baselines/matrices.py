"""Baselines for a matrix. On entries ±1, the sign of each is its class."""

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.preprocessing import OneHotEncoder

from ..core.assessment import Baseline, Predictor
from .constant import constant
from .selection import cross_validated


def offsets(positions: np.ndarray, values: np.ndarray, seed: int) -> Predictor:
    """The mean plus an offset for each row and column, by ridge regression."""
    encoder = OneHotEncoder(handle_unknown="ignore")
    table = encoder.fit_transform(positions)
    grid = {"alpha": [0.3, 1.0, 3.0, 10.0, 30.0, 100.0]}
    model = cross_validated(Ridge(), grid, table, values, seed, "neg_mean_squared_error")
    return lambda unseen: model.predict(encoder.transform(unseen))


MATRIX_BASELINES: dict[str, Baseline] = {"mean": constant, "offsets": offsets}
