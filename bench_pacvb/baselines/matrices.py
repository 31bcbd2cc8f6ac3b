"""Baselines for a matrix. On entries ±1, the sign of each is its class."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.preprocessing import OneHotEncoder

from ..problems.base import Baseline
from .selection import cross_validated

Scores = Callable[[Any], np.ndarray]


def mean(positions: Any, values: np.ndarray, seed: int) -> Scores:
    return lambda unseen: np.full(len(unseen[0]), values.mean())


def offsets(positions: Any, values: np.ndarray, seed: int) -> Scores:
    """The mean plus an offset for each row and column, by ridge regression."""
    encoder = OneHotEncoder(handle_unknown="ignore")
    table = encoder.fit_transform(np.column_stack(positions))
    grid = {"alpha": [0.3, 1.0, 3.0, 10.0, 30.0, 100.0]}
    model = cross_validated(Ridge(), grid, table, values, seed, "neg_mean_squared_error")
    return lambda unseen: model.predict(encoder.transform(np.column_stack(unseen)))


MATRIX_BASELINES: dict[str, Baseline] = {"mean": mean, "offsets": offsets}
