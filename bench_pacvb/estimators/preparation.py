"""From the X that a user passes to the rows that the posterior sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._support import checks
from ..data.reading.design import Design, assumptions_on_categories, with_shared_categories
from ..data.reading.frames import frame_features, frame_inputs
from ..data.reading.preparation import Preparation as SavedPreparation
from ..data.reading.schema import Feature, Schema, Task
from ..data.reading.table import unique_names
from ..data.scaling import with_ones
from ..data.splits import Rows
from ..problems.overlap import row_hashes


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


class Prepared(NamedTuple):
    preparation: "Preparation"
    inputs: np.ndarray
    #: What a certificate on these inputs must add.
    assumptions: tuple[str, ...]


@dataclass(frozen=True)
class Preparation:
    """The user's transformer, if any, and then the design."""

    design: Design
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
        transformer: Any,
        has_intercept: bool,
        left_out: Sequence[Any] = (),
    ) -> Prepared:
        """On the prior rows. X is from `checked_table`, and the columns `left_out` are not used."""
        columns = list(X.columns) if isinstance(X, pd.DataFrame) else None
        if transformer is not None:
            transformer = clone(transformer)
            transformer.fit(X[rows.prior] if columns is None else X.iloc[rows.prior], y[rows.prior])
            table = _numbers(transformer.transform(X))
            features = _numbered(table, _output_names(transformer))
        elif columns is None:
            table = checks.dense("X", X)
            features = _numbered(table)
        else:
            features = frame_features(X.drop(columns=list(left_out)))
            table = frame_inputs(X, features)
        fitting = np.union1d(rows.prior, rows.train)
        features, table = with_shared_categories(features, table, fitting, groups)
        design = Design.fitted(features, table[rows.prior], has_intercept=has_intercept)
        assumptions = assumptions_on_categories(features, table, rows.prior, groups)
        preparation = cls(design, X.shape[1], columns, transformer, len(rows.prior) > 0)
        return Prepared(preparation, preparation._designed(table), assumptions)

    def to_plain(self) -> dict[str, Any]:
        return vars(self) | {"design": self.design.model_dump(mode="json")}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Preparation":
        return replace(cls(**plain), design=Design.model_validate(plain["design"]))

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
        if self.transformer is not None:
            return self._designed(_numbers(self.transformer.transform(X)))
        if self.columns is None:
            return self._designed(checks.dense("X", X))
        return self._designed(frame_inputs(X, self.design.features))

    def _designed(self, table: np.ndarray) -> np.ndarray:
        if not self.imputes:
            complaint = "With prior_fraction=0 nothing is imputed, and X has NaN (missing) cells"
            checks.refuse_where(np.isnan(table), complaint)
        return self.design(table)

    def for_saving(self, task: Task) -> SavedPreparation:
        """As that of a file with these columns, and then the label."""
        if self.transformer is not None:
            raise ValueError("bp.save cannot hold a transformer. Keep the estimator with joblib.")
        design = self.design
        given = self.columns or [feature.name for feature in design.features]
        columns = unique_names([*map(str, given), "label"])
        layout = Schema(
            task=task,
            columns=columns,
            has_header=self.columns is not None,
            features=design.features,
            label=columns[-1],
        )
        return SavedPreparation(
            layout=layout, scaling=design.scaling, has_intercept=design.has_intercept
        )

    def without_ones(self, X: Any) -> Any:
        """A problem on the user's rows needs the intercept's column, which this adds by itself."""
        X = np.asarray(X) if isinstance(X, list) and self.columns is None else X
        has_ones = (
            self.design.has_intercept
            and isinstance(X, np.ndarray)
            and X.shape[1:] == (self.width + 1,)
            and (X[:, 0] == 1).all()
        )
        return X[:, 1:] if has_ones else X

    def hashes_as_given(self, X: Any, targets: np.ndarray, rows: Rows) -> tuple[np.ndarray, ...]:
        """By which the holdout bound knows a problem that was built on the fit's own rows."""
        features = self.design.features
        is_plain = self.transformer is None and len(features) == self.width
        if not is_plain or any(feature.categories is not None for feature in features):
            return ()
        table = checks.dense("X", X) if self.columns is None else frame_inputs(X, features)
        hashes = row_hashes(with_ones(table) if self.design.has_intercept else table, targets)
        return (hashes[np.union1d(rows.prior, rows.train)],)


def _numbers(table: Any) -> np.ndarray:
    options = {"accept_sparse": "csr", "dtype": np.float64, "ensure_all_finite": "allow-nan"}
    return checks.dense("X", check_array(table, input_name="X", **options))


def _numbered(table: np.ndarray, names: Sequence[str] | None = None) -> list[Feature]:
    names = [f"x{index}" for index in range(table.shape[1])] if names is None else names
    return [Feature(name=str(name)) for name in names]


def _output_names(transformer: Any) -> Sequence[str] | None:
    try:
        return transformer.get_feature_names_out()
    except AttributeError:  # it has none, or a step of its Pipeline has none
        return None
