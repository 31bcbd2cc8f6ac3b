"""Splits, and scaling that looks at the prior rows alone.

A certificate needs a prior that does not depend on the certified rows. Scaling and imputation
change what the prior means, so they are fitted on rows set aside for that.
"""

from typing import Any, NamedTuple

import numpy as np

from .. import checks
from ..numerics import random_stream
from .dataset import Dataset

# The prior rows know a rare feature's spread poorly, so its scaled values can be huge.
CLIP = 10.0


class Rows(NamedTuple):
    prior: np.ndarray
    train: np.ndarray
    test: np.ndarray


def split_rows(
    count: int, seed: int, test_fraction: float = 0.2, prior_fraction: float = 0.1
) -> Rows:
    """`prior_fraction` is a share of the rows that are not test rows.

    The split is not stratified: that would make the training rows depend on each other.
    """
    tests = round(count * test_fraction)
    priors = round((count - tests) * prior_fraction)
    order = random_stream(seed, "split").permutation(count)
    test, prior, train = np.split(order, [tests, tests + priors])
    rows = Rows(prior, train, test)
    for part, indices in rows._asdict().items():
        if len(indices) == 0 and (part != "prior" or prior_fraction > 0):
            raise ValueError(f"{count} rows are too few: the split leaves no {part} rows.")
    return rows


def leading_rows(count: int, first: int) -> Rows:
    """Train on the `first` rows, and scale on them too. Such a split gives no certificate."""
    if first >= count:
        raise ValueError(f"first_rows = {first} leaves none of the {count} rows to test on.")
    train, test = np.split(np.arange(count), [first])
    return Rows(train, train, test)


def prepared(dataset: Dataset, rows: Rows) -> np.ndarray:
    if dataset.is_prepared:
        return np.asarray(dataset.inputs)
    return standardised(dataset.inputs, rows.prior)


def standardised(inputs: Any, prior_rows: np.ndarray) -> np.ndarray:
    """Centre, scale and clip each column by its prior rows. A missing cell gets their mean."""
    if isinstance(inputs, tuple):
        raise ValueError("This problem needs a table, but the data set is a matrix's entries.")
    table = np.asarray(inputs, dtype=np.float64)
    if table.ndim != 2:
        raise ValueError(f"The inputs must be a table, but their shape is {table.shape}.")
    checks.refuse_where(np.isinf(table), "The inputs have infinite values")
    seen = np.ma.masked_invalid(table[prior_rows])
    varies = (seen.max(axis=0) > seen.min(axis=0)).filled(False)
    spread = np.where(varies, seen.std(axis=0).filled(1.0), 1.0)
    scaled = (table - seen.mean(axis=0).filled(0.0)) / spread
    return np.clip(np.nan_to_num(scaled, nan=0.0), -CLIP, CLIP)
