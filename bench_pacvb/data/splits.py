"""The split of a data set into prior, training and test rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._support.numerics import random_stream
from .groups import Groups


class Rows(NamedTuple):
    prior: np.ndarray
    train: np.ndarray
    test: np.ndarray

    @property
    def fitted(self) -> np.ndarray:
        """Those that have any part in the fit."""
        return np.union1d(self.prior, self.train)

    def training_on_prior(self) -> "Rows":
        """For the fit that informs a prior."""
        return self._replace(train=self.prior)


@dataclass(frozen=True)
class Selection:
    """Rows of a table, gathered when NumPy asks. To copy `table[indices]` would hold them twice."""

    table: np.ndarray
    indices: np.ndarray

    @property
    def dtype(self) -> np.dtype:
        return self.table.dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.table[self.indices], dtype)


def split_rows(
    count: int,
    seed: int,
    test_fraction: float = 0.2,
    prior_fraction: float = 0.1,
    groups: Any = None,
) -> Rows:
    """`prior_fraction` is a share of the rows that are not test rows.

    With `groups`, an id for each row, each group stays whole and the fractions count groups.
    The split is not stratified: that would make the training rows depend on each other.
    """
    if groups is None:
        return _shuffled(count, "rows", seed, test_fraction, prior_fraction)
    grouping = Groups.of(groups, count)
    parts = _shuffled(grouping.count, "groups", seed, test_fraction, prior_fraction)
    return Rows(*map(grouping.rows_of, parts))


def _shuffled(
    count: int, what: str, seed: int, test_fraction: float, prior_fraction: float
) -> Rows:
    tests = round(count * test_fraction)
    priors = round((count - tests) * prior_fraction)
    order = random_stream(seed, "split").permutation(count)
    test, prior, train = np.split(order, [tests, tests + priors])
    asked = ("prior", prior, prior_fraction), ("train", train, 1), ("test", test, test_fraction)
    for part, indices, share in asked:
        if len(indices) == 0 and share > 0:
            raise ValueError(f"{count} {what} are too few: the split leaves no {part} rows.")
    return Rows(prior, train, test)


def published_split(
    count: int, tests: int, seed: int, prior_fraction: float, groups: Any = None
) -> Rows:
    """The last `tests` rows test, and the seed deals out the others."""
    first, test = np.split(np.arange(count), [count - tests])
    ids = None if groups is None else Groups.of(groups, count).codes[first]
    return split_rows(len(first), seed, 0.0, prior_fraction, ids)._replace(test=test)


def leading_rows(count: int, first: int, groups: Any = None) -> Rows:
    """Train on the `first` rows, and scale on them too. Such a split gives no certificate."""
    if first > count:
        raise ValueError(f"first_rows = {first} is more than the {count} rows that there are.")
    train, test = np.split(np.arange(count), [first])
    if groups is not None and Groups.of(groups, count).are_cut_by(train):
        raise ValueError(f"first_rows = {first} puts some rows of a group on each side.")
    return Rows(train, train, test)
