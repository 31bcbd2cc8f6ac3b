"""LIBSVM files. Their features are read as a sparse table, which a small file then fills in."""

import io

import pandas as pd
from sklearn.datasets import load_svmlight_file

from ..._support import checks
from ..._support.sparse_tables import tidy
from . import limits
from .sparse_columns import SparseColumns
from .table import Table, typed_table


def libsvm_table(source: str, text: str) -> Table:
    """Its cells are the label and any qid."""
    ordered = io.BytesIO()
    ordered.writelines(f"{_with_rising_indices(line)}\n".encode() for line in text.split("\n"))
    ordered.seek(0)
    inputs, labels, queries = load_svmlight_file(ordered, zero_based=True, query_id=True)
    if len(queries) not in (0, len(labels)):
        raise ValueError(f"only {len(queries)} of its {len(labels)} rows have a qid")
    first = int(0 not in inputs.indices)
    limits.check(source, rows=len(labels), columns=inputs.shape[1] - first, cells=inputs.nnz + 1)
    cells = pd.DataFrame({"qid": queries, "label": labels} if len(queries) else {"label": labels})
    features = SparseColumns(tidy(source, inputs), first)
    return typed_table(source, cells, omits_zeros=True, sparse=features)


def with_zeros(table: Table, why: str = "") -> Table:
    """The features become columns like any other."""
    if (features := table.sparse) is None:
        return table
    source, names = table.source, features.names
    limits.check(f"With its zeros{why}, {source}", rows=len(table.cells), columns=len(names))
    values = checks.dense(source, features.values[:, features.first :])
    frame = pd.DataFrame(values, table.cells.index, names, copy=False)
    return typed_table(source, frame.assign(**table.cells), omits_zeros=True)


def _with_rising_indices(line: str) -> str:
    """scikit-learn's reader takes no other order. The label and the qid stay first."""

    def index(pair: str) -> int:
        key, colon, _ = pair.partition(":")
        return int(key) if colon and key != "qid" else -1

    return " ".join(sorted(line.partition("#")[0].split(), key=index))
