"""Which of a file's rows inform the prior, which train and which test."""

import dataclasses

import numpy as np
import pandas as pd
from scipy import sparse

from ..._support import checks
from ...data.dataset import Dataset
from ...data.groups import Groups
from ...data.reading.dependence import group_codes
from ...data.reading.loading import Loaded
from ...data.splits import Rows, split_rows


def split_in_time(loaded: Loaded, seed: int, test_fraction: float, prior_fraction: float) -> Rows:
    """The latest rows test or, with groups, the groups that begin latest."""
    assert loaded.times is not None
    count, groups = len(loaded.times), loaded.dataset.groups
    grouping = Groups.of(np.arange(count) if groups is None else groups, count)
    # A row without a date stands between its neighbours. Rows of one date keep the file's order.
    times = pd.Series(loaded.times).interpolate(limit_direction="both").to_numpy()
    places = np.arange(count) * np.sign(times[-1] - times[0])
    by_start = pd.unique(grouping.codes[np.lexsort((places, times))])
    tests = max(1, round(grouping.count * test_fraction))
    earlier = grouping.rows_of(by_start[:-tests])
    rows = split_rows(len(earlier), seed, 0.0, prior_fraction, grouping.codes[earlier])
    return Rows(earlier[rows.prior], earlier[rows.train], grouping.rows_of(by_start[-tests:]))


def one_row_a_group(dataset: Dataset, rows: Rows, seed: int) -> tuple[Dataset, Rows]:
    kept = Groups.of(dataset.groups, len(dataset.labels)).one_row_of_each(seed)
    parts = (part[np.isin(part, kept)] for part in rows)
    return dataclasses.replace(dataset, groups=None), Rows(*parts)


def with_test_file(
    loaded: Loaded, test: Loaded, seed: int, prior_fraction: float
) -> tuple[Dataset, Rows]:
    """Both files as one data set, with the test file's rows last."""
    first, second = loaded.dataset, test.dataset
    is_matrix = isinstance(first.inputs, tuple)
    if sparse.issparse(first.inputs):
        inputs = sparse.vstack([first.inputs, sparse.csr_array(second.inputs)], format="csr")
    else:
        parts = first.inputs, checks.dense("the test file", second.inputs)
        inputs = np.concatenate(parts, axis=int(is_matrix))
    groups = None
    if loaded.group_keys is not None:
        if test.group_keys is None:
            raise ValueError(f"The test file lacks the group column {loaded.schema.group!r}.")
        groups = group_codes(np.concatenate([loaded.group_keys, test.group_keys]))
    both = dataclasses.replace(
        first,
        inputs=tuple(inputs) if is_matrix else inputs,
        labels=np.concatenate([first.labels, second.labels]),
        groups=groups,
    )
    rows = split_rows(len(first.labels), seed, 0.0, prior_fraction, first.groups)
    tested = np.arange(len(second.labels))
    if groups is None and second.groups is not None:
        tested = Groups.of(second.groups, len(tested)).one_row_of_each(seed)
        loaded.notes.append("Only the test file has groups, so one random row of each is tested.")
    return both, rows._replace(test=len(first.labels) + tested)
