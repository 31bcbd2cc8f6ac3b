"""Folds for cross-validation, which share out each class evenly and keep groups whole."""

import numpy as np

from ..problems.examples import OnExamples


def folds_of(problem: OnExamples, folds: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The rows of each fold. A group lies within one."""
    if (grouping := problem.grouping) is None:
        return stratified_folds(problem.strata, folds, rng)
    telling = problem.telling_groups(grouping)
    if telling.sum() < 2:
        raise ValueError("Cross-validation needs at least two groups, and each class in two.")
    parts = _dealt_by_stratum(telling, min(folds, telling.sum()), rng)
    return [grouping.rows_of(part) for part in parts]


def stratified_folds(strata: np.ndarray, folds: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Fewer than `folds` if the two commonest strata cannot both reach them all."""
    folds = min(folds, int(np.sort(np.unique(strata, return_counts=True)[1])[-2:][0]))
    if folds < 2:
        raise ValueError("Cross-validation needs at least two examples, and two of each class.")
    return _dealt_by_stratum(strata, folds, rng)


def _dealt_by_stratum(strata: np.ndarray, folds: int, rng: np.random.Generator) -> list[np.ndarray]:
    shuffled = rng.permutation(len(strata))
    dealt = shuffled[np.argsort(strata[shuffled], kind="stable")]
    return [np.sort(dealt[fold::folds]) for fold in range(folds)]
