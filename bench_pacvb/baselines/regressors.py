"""Baselines for real labels."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import KFold

from ..core.assessment import Baseline, Predictor
from .constant import constant


def ridge(inputs: np.ndarray, labels: np.ndarray, seed: int) -> Predictor:
    """Its penalty is chosen by leaving one out."""
    unit = inputs.var(axis=0).mean() or 1.0
    return RidgeCV(alphas=unit * np.logspace(-3, 5, 33)).fit(inputs, labels).predict


def lasso(inputs: np.ndarray, labels: np.ndarray, seed: int) -> Predictor:
    folds = KFold(min(5, len(labels)), shuffle=True, random_state=seed % 2**32)
    # The weakest penalties may not converge.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LassoCV(cv=folds).fit(inputs, labels).predict


REGRESSORS: dict[str, Baseline] = {"constant": constant, "ridge": ridge, "lasso": lasso}
