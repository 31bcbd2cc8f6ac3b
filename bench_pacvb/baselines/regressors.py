"""Baselines for real labels, and for a matrix. On entries ±1, the sign of each is its class."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV, Ridge, RidgeCV
from sklearn.model_selection import KFold
from sklearn.preprocessing import OneHotEncoder

from ..core.assessment import Baseline, Predictor
from .constant import constant
from .selection import cross_validated


def ridge(inputs: np.ndarray, labels: np.ndarray, seed: int) -> Predictor:
    """Its penalty is chosen by leaving one out."""
    unit = inputs.var(axis=0).mean() or 1.0
    return RidgeCV(alphas=unit * np.logspace(-3, 5, 33)).fit(inputs, labels).predict


def lasso(inputs: np.ndarray, labels: np.ndarray, seed: int) -> Predictor:
    folds = KFold(min(5, len(labels)), shuffle=True, random_state=seed % 2**32)
    # The weakest penalties may not converge.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LassoCV(cv=folds).fit(inputs, labels).predict


def offsets(positions: np.ndarray, values: np.ndarray, seed: int) -> Predictor:
    """The mean plus an offset for each row and column, by ridge regression."""
    encoder = OneHotEncoder(handle_unknown="ignore")
    table = encoder.fit_transform(positions)
    grid = {"alpha": [0.3, 1.0, 3.0, 10.0, 30.0, 100.0]}
    model = cross_validated(Ridge(), grid, table, values, seed, "neg_mean_squared_error")
    return lambda unseen: model.predict(encoder.transform(unseen))


MATRIX_BASELINES: dict[str, Baseline] = {"mean": constant, "offsets": offsets}
REGRESSORS: dict[str, Baseline] = {"constant": constant, "ridge": ridge, "lasso": lasso}
