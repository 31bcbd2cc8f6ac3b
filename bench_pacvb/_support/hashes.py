"""Numbers by which a row is known again."""

from hashlib import blake2b

import numpy as np
from pandas.util import hash_array
from scipy.sparse import issparse

from .numerics import Array, blocks
from .sparse_tables import Rows, with_entries


def cell_hashes(values: np.ndarray, columns: Array) -> np.ndarray:
    """Of values in those columns. Their sum over some columns of a row is a hash of that part."""
    plain = np.where(np.isnan(values), np.nan, values + 0.0)  # one NaN and one zero
    mixed = hash_array(plain.ravel()).reshape(plain.shape) + np.asarray(columns, np.uint64)
    return hash_array(mixed.ravel()).reshape(plain.shape)


def summed_cell_hashes(table: Rows) -> np.ndarray:
    """A hash of each row, which is the same in a table's sparse and dense forms."""
    columns = np.arange(table.shape[1])
    if not issparse(table):
        parts = (cell_hashes(table[block], columns).sum(axis=1) for block in blocks(*table.shape))
        return np.concatenate([np.empty(0, np.uint64), *parts])
    of_zeros = cell_hashes(np.zeros(len(columns)), columns)
    changes = cell_hashes(table.data, table.indices) - of_zeros[table.indices]
    return with_entries(table, changes) @ np.ones(len(columns), np.uint64) + of_zeros.sum()


def input_hashes(table: np.ndarray) -> np.ndarray:
    digests = (blake2b(row + 0.0, digest_size=8).digest() for row in table)  # turns −0 into 0
    return np.frombuffer(b"".join(digests), dtype=np.uint64)
