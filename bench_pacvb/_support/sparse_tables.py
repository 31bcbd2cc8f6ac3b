"""Tables that are mostly zeros: when one stays sparse, and what NumPy and SciPy spell otherwise."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from . import checks

#: An array, or a `csr_array` with rising indices and no duplicate or explicit zero.
Rows = Any

#: Up to so many cells, or from this share of them filled, a sparse table is made dense at once.
FEW_CELLS, FILLED_SHARE = 5_000_000, 0.1


def tidy(name: str, values: Any) -> sparse.csr_array:
    """A float64 copy of a sparse table of any format. Duplicates add up as in `toarray`."""
    if values.ndim != 2:
        raise ValueError(f"{name} must be 2-dimensional, but its shape is {values.shape}.")
    if values.dtype.kind == "c":
        raise ValueError(f"{name} must be an array of real numbers: it has complex ones")
    table = sparse.csr_array(values, copy=True)
    table.sum_duplicates()
    table.eliminate_zeros()
    return table.astype(np.float64, copy=False)


def is_worth_keeping_sparse(table: sparse.csr_array) -> bool:
    cells = math.prod(table.shape)
    return cells > FEW_CELLS and table.nnz < FILLED_SHARE * cells


def compact(name: str, values: Any) -> Any:
    """A sparse table in the form that suits it, and anything else as it is."""
    if not sparse.issparse(values):
        return values
    table = tidy(name, values)
    return table if is_worth_keeping_sparse(table) else checks.dense(name, table)


def finite_table(name: str, values: Any) -> Rows:
    """As `finite_array`, but a sparse table stays so."""
    if not sparse.issparse(values) or 0 in values.shape:
        return checks.finite_array(name, values, ndim=2)
    table, largest = tidy(name, values), checks.LARGEST_VALUE
    refuse_cells(table, np.isnan, f"{name} has NaN (missing) values")
    refuse_cells(table, np.isinf, f"{name} has infinite values")
    refuse_cells(table, lambda v: abs(v) > largest, f"{name} has values beyond ±{largest:g}")
    return table


def densified(table: Rows, who: str, advice: str = "") -> np.ndarray:
    """For `who`, which cannot work on a sparse table."""
    try:
        return checks.dense("X", table)
    except ValueError as error:
        raise ValueError(f"{who} needs a dense table. {advice}{error}") from None


def refuse_cells(table: Rows, is_bad: Callable[[np.ndarray], np.ndarray], complaint: str) -> None:
    """No zero may be bad."""
    if not sparse.issparse(table):
        checks.refuse_where(is_bad(table), complaint)
    elif (bad := is_bad(table.data)).any():
        row, column = cell_of(table, int(bad.argmax()))
        raise ValueError(f"{complaint}: {bad.sum()} in all, the first at index [{row}, {column}].")


def cell_of(table: sparse.csr_array, entry: int) -> tuple[int, int]:
    return int(table.indptr.searchsorted(entry, side="right")) - 1, int(table.indices[entry])


def with_entries(table: sparse.csr_array, entries: np.ndarray) -> sparse.csr_array:
    """Other values in the same cells. It shares the indices."""
    return sparse.csr_array((entries, table.indices, table.indptr), shape=table.shape)


def for_each_entry(table: sparse.csr_array, of_rows: np.ndarray) -> np.ndarray:
    return np.repeat(of_rows, np.diff(table.indptr))


def side_by_side(*tables: Rows) -> Rows:
    """Sparse if any of them is."""
    if not any(map(sparse.issparse, tables)):
        return np.hstack(tables)
    return sparse.hstack([sparse.csr_array(table) for table in tables], format="csr")


def stored_values(table: Any) -> Any:
    return table.data if sparse.issparse(table) else table


def row_count(table: Any) -> int:
    return table.shape[0] if sparse.issparse(table) else len(table)


def cells_per_row(table: Rows) -> int:
    """That are stored, on average, and at least 1."""
    return 1 + table.nnz // table.shape[0] if sparse.issparse(table) else table.shape[1]


def row_lengths(table: Rows) -> np.ndarray:
    if sparse.issparse(table):
        return np.sqrt(table.power(2).sum(axis=1))
    return np.sqrt(np.einsum("ij,ij->i", table, table))
