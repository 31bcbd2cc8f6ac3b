"""Baselines for classes. The labels of two are ±1, and of more are their indices."""

from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, LinearSVC

from ..core.assessment import Baseline, Predictor
from ..core.errors import Unsupported
from .constant import constant
from .selection import cross_validated

_LINEAR_GRID = {"C": np.logspace(-3, 2, 6).tolist()}
# A kernel machine's time grows at least as the square of its rows.
_MOST_KERNEL_ROWS = 20_000
_MOST_KERNEL_TUNING_ROWS = 2000


def logistic(inputs: np.ndarray, labels: np.ndarray, seed: int) -> Predictor:
    """Its own loss is a steadier guide to the penalty than a count of errors."""
    model = LogisticRegression(max_iter=1000)
    grid = _LINEAR_GRID
    if "alpha" in model.get_params():  # scikit-learn 1.10 deprecates C for its inverse
        grid = {"alpha": [1 / value for value in grid["C"]]}
    return cross_validated(model, grid, inputs, labels, seed, "neg_log_loss").decision_function


def linear_svm(inputs: np.ndarray, labels: np.ndarray, seed: int, scoring: str) -> Predictor:
    model = LinearSVC(dual=False)
    return cross_validated(model, _LINEAR_GRID, inputs, labels, seed, scoring).decision_function


def rbf_svm(inputs: np.ndarray, labels: np.ndarray, seed: int, scoring: str) -> Predictor:
    if len(labels) > _MOST_KERNEL_ROWS:
        raise Unsupported(f"a kernel SVM is too slow beyond {_MOST_KERNEL_ROWS:,} rows")
    unit = 1 / (inputs.var(axis=0).sum() or 1.0)
    grid = {"C": [0.3, 3.0, 30.0], "gamma": [unit / 16, unit / 4, unit, 4 * unit]}
    return cross_validated(
        SVC(), grid, inputs, labels, seed, scoring, _MOST_KERNEL_TUNING_ROWS
    ).decision_function


def with_a_score_for_each(baseline: Baseline, count: int) -> Baseline:
    """For `count` classes, of which those that the training rows lack are never predicted."""

    def fitted(inputs: np.ndarray, labels: np.ndarray, seed: int) -> Predictor:
        seen, rows = np.unique(labels, return_counts=True)
        predictor = None if baseline is constant else baseline(inputs, labels, seed)

        def scores(unseen: np.ndarray) -> np.ndarray:
            of_seen = rows[None] / len(labels) if predictor is None else predictor(unseen)
            table = np.full((len(unseen), count), -np.inf)
            table[:, seen] = of_seen if of_seen.ndim == 2 else np.outer(of_seen, [-1, 1])
            return table

        return scores

    return fitted


def classifiers(scoring: str) -> dict[str, Baseline]:
    return {
        "constant": constant,
        "logistic": logistic,
        "svm-linear": partial(linear_svm, scoring=scoring),
        "svm-rbf": partial(rbf_svm, scoring=scoring),
    }
