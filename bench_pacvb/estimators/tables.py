"""From the X that a user passes to the rows that the posterior sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._support import checks
from .._support.sparse_tables import compact, densified, refuse_cells, tidy
from ..data.reading.frames import frame_features, frame_inputs
from ..data.reading.preparation import Preparation
from ..data.reading.schema import Feature, Schema, Task
from ..data.reading.table import unique_names
from ..data.scaling import with_ones
from ..data.splits import Rows
from ..models.base import Model
from ..models.linear import Linear
from ..problems.overlap import row_hashes

_NOT_IMPUTED = "With prior_fraction=0 nothing is imputed, and X has NaN (missing) cells"


def checked_table(X: Any, *, may_hold_text: bool = False) -> Any:
    """A DataFrame as it is, and all else as an array or a sparse matrix. A masked cell is NaN."""
    if isinstance(X, pd.DataFrame):
        return X
    if np.ma.is_masked(X):
        X = X.astype(object if may_hold_text else np.float64).filled(np.nan)
    dtype = object if may_hold_text and not hasattr(X, "toarray") else np.float64
    return check_array(
        X, accept_sparse="csr", dtype=dtype, ensure_all_finite="allow-nan", input_name="X"
    )


def checked_labels(estimator: BaseEstimator, y: Any, *, are_numbers: bool = False) -> np.ndarray:
    if np.ma.is_masked(y):
        raise ValueError("y has masked (missing) labels. Remove those rows first.")
    return validate_data(estimator, y=y, y_numeric=are_numbers)


def layout_of(task: Task, features: list[Feature], columns: list[Any] | None) -> Schema:
    """As that of a file with X's columns, and then the label."""
    given = columns or [feature.name for feature in features]
    names, has_header = unique_names([*map(str, given), "label"]), columns is not None
    return Schema(
        task=task, columns=names, has_header=has_header, features=features, label=names[-1]
    )


@dataclass(frozen=True)
class TableReader:
    """The user's transformer, if any, and then the preparation that a file would get."""

    preparation: Preparation
    #: How many columns X has.
    width: int
    #: Their names, if X was a DataFrame.
    columns: list[Any] | None = None
    transformer: Any = None
    #: False where there were no prior rows to take a mean from.
    imputes: bool = True

    @classmethod
    def fitted(
        cls,
        X: Any,
        y: np.ndarray,
        rows: Rows,
        groups: np.ndarray | None,
        *,
        task: Task,
        transformer: Any,
        model: Model,
        has_intercept: bool,
        left_out: Sequence[Any],
    ) -> tuple[Self, np.ndarray, tuple[str, ...]]:
        """As `Preparation.fitted`. X is from `checked_table`, and `left_out` names columns."""
        columns = list(X.columns) if isinstance(X, pd.DataFrame) else None
        if transformer is not None:
            transformer = clone(transformer)
            transformer.fit(X[rows.prior] if columns is None else X.iloc[rows.prior], y[rows.prior])
            table = _numbers(transformer.transform(X))
            features = _numbered(table, transformer)
        elif columns is None:
            table = X
            features = _numbered(table)
        else:
            features = frame_features(X.drop(columns=list(left_out)))
            table = frame_inputs(X, features)
        table = compact("X", table)
        if type(model) is not Linear:  # the others want centred columns
            table = densified(table, f"The model {type(model).__name__}")
        if not (imputes := len(rows.prior) > 0):
            refuse_cells(table, np.isnan, _NOT_IMPUTED)
        preparation, inputs, assumptions = Preparation.fitted(
            layout_of(task, features, columns), table, rows, groups, has_intercept=has_intercept
        )
        return cls(preparation, X.shape[1], columns, transformer, imputes), inputs, assumptions

    def to_plain(self) -> dict[str, Any]:
        return vars(self) | {"preparation": self.preparation.model_dump(mode="json")}

    @classmethod
    def from_plain(cls, preparation: dict[str, Any], **others: Any) -> Self:
        return cls(Preparation.model_validate(preparation), **others)

    def checked(self, X: Any) -> Any:
        """In the form that the fit got: an array takes the names of a DataFrame, by position."""
        if self.columns is None:
            return checked_table(_numbers(X) if isinstance(X, pd.DataFrame) else X)
        if isinstance(X, pd.DataFrame):
            return X
        table = checks.dense("X", checked_table(X, may_hold_text=True))
        names = self.columns if table.shape[1] == self.width else None
        return pd.DataFrame(table, columns=names).infer_objects()

    def __call__(self, X: Any) -> np.ndarray:
        X = self.checked(X)
        if self.columns is None and X.shape[1] != self.width:
            raise ValueError(f"X has {X.shape[1]} columns, but the fit had {self.width}.")
        table = self.as_numbers(X)
        if not self.imputes:
            refuse_cells(table, np.isnan, _NOT_IMPUTED)
        return self.preparation(table)

    def as_numbers(self, X: Any) -> np.ndarray:
        if self.transformer is not None:
            return _numbers(self.transformer.transform(X))
        if self.columns is None:
            return tidy("X", X) if issparse(X) else X
        return frame_inputs(X, self.preparation.layout.features)

    def without_ones(self, X: Any) -> Any:
        """A problem on the user's rows needs the intercept's column, which this adds by itself."""
        X = np.asarray(X) if isinstance(X, list) and self.columns is None else X
        is_wider = isinstance(X, np.ndarray) and X.shape[1:] == (self.width + 1,)
        has_ones = self.preparation.has_intercept and is_wider and (X[:, 0] == 1).all()
        return X[:, 1:] if has_ones else X

    def hashes_as_given(self, X: Any, targets: np.ndarray, rows: Rows) -> tuple[np.ndarray, ...]:
        """By which the holdout bound knows a problem that was built on the fit's own rows."""
        features = self.preparation.layout.features
        is_plain = self.transformer is None and len(features) == self.width
        if not is_plain or any(feature.categories is not None for feature in features):
            return ()
        table = self.as_numbers(X)
        hashes = row_hashes(with_ones(table) if self.preparation.has_intercept else table, targets)
        return (hashes[rows.fitted],)


def _numbers(table: Any) -> np.ndarray:
    options = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": "allow-nan"}
    table = check_array(table, input_name="X", **options)
    return tidy("X", table) if issparse(table) else table


def _numbered(table: np.ndarray, transformer: Any = None) -> list[Feature]:
    """Named by the transformer that gave the table, if it can."""
    try:
        names = transformer.get_feature_names_out()
    except AttributeError:  # there is none, or it or a step of its Pipeline gives no names
        names = [f"x{index}" for index in range(table.shape[1])]
    return [Feature(name=str(name)) for name in names]
