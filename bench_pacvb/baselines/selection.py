"""Cross-validation of a scikit-learn estimator's settings."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, train_test_split

_FOLDS = 5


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
            splits = kind(folds, shuffle=True, random_state=state)
            search = GridSearchCV(estimator, grid, scoring=scoring, cv=splits, refit=False)
            estimator.set_params(**search.fit(tried_inputs, tried_labels).best_params_)
        return estimator.fit(inputs, labels)
