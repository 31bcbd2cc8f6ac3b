"""Cross-validation of a scikit-learn estimator's settings."""

import itertools
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer
from sklearn.model_selection import KFold, ParameterGrid, StratifiedKFold, train_test_split

from .._support.numerics import serial_blas
from .._support.spreading import spread

_FOLDS = 5
# For each cell of the table, about the least that a fit spends with the GIL released.
_NANOSECONDS = 2


def cross_validated(
    estimator: BaseEstimator,
    grid: Mapping[str, Sequence[float]],
    inputs: np.ndarray | sparse.sparray,
    labels: np.ndarray,
    seed: int,
    scoring: str,
    most_rows: int | None = None,
) -> BaseEstimator:
    """Fitted on all rows, with settings chosen on at most `most_rows` of them."""
    state, classifies = seed % 2**32, is_classifier(estimator)
    tried_inputs, tried_labels = inputs, labels
    if most_rows is not None and len(labels) > most_rows + _FOLDS:
        tried_inputs, _, tried_labels, _ = train_test_split(
            inputs, labels, train_size=most_rows, random_state=state
        )
    _, classes, counts = np.unique(tried_labels, return_inverse=True, return_counts=True)
    if classifies and len(counts) > 2:
        # A class too rare for the folds has no say in the settings, and does not stop the search.
        is_common = counts >= min(_FOLDS, np.sort(counts)[-2])
        kept, counts = np.flatnonzero(is_common[classes]), counts[is_common]
        tried_inputs, tried_labels = tried_inputs[kept], tried_labels[kept]
    folds = min(_FOLDS, int(counts.min()) if classifies else len(labels))
    # The weakest penalties may not converge. They are then judged as they stand.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if folds >= 2 and len(counts) >= 2:
            kind = StratifiedKFold if classifies else KFold
            splits = kind(folds, shuffle=True, random_state=state).split(tried_inputs, tried_labels)
            best = _best(estimator, grid, tried_inputs, tried_labels, list(splits), scoring)
            estimator.set_params(**best)
        return estimator.fit(inputs, labels)


def _best(
    estimator: BaseEstimator,
    grid: Mapping[str, Sequence[float]],
    inputs: np.ndarray | sparse.sparray,
    labels: np.ndarray,
    splits: list[tuple[np.ndarray, np.ndarray]],
    scoring: str,
) -> dict[str, float]:
    """The choice of `GridSearchCV`, made on the same threads that a backend's work spreads over."""
    candidates, scorer = list(ParameterGrid(grid)), get_scorer(scoring)
    trials = list(itertools.product(candidates, splits))

    def score(settings: dict[str, float], rows: tuple[np.ndarray, np.ndarray]) -> float:
        train, test = rows
        fitted = clone(estimator).set_params(**settings).fit(inputs[train], labels[train])
        return scorer(fitted, inputs[test], labels[test])

    with serial_blas():
        parts = spread(
            lambda part: [score(*trial) for trial in trials[part]],
            len(trials),
            _NANOSECONDS * inputs.size,
        )
    means = np.concatenate(parts).reshape(len(candidates), -1).mean(axis=1)
    return candidates[np.argmax(np.nan_to_num(means, nan=-np.inf))]
