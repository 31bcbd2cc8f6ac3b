"""What a registered data set returns."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._support import checks
from .._support.sparse_tables import tidy
from ..core.registry import Registry, T
from .groups import Groups


@dataclass(frozen=True, eq=False)
class Dataset:
    """Examples before any split or scaling.

    Parameters
    ----------
    inputs : array of shape (n, d), or a pair of arrays of shape (n,)
        A table with a row an example, where NaN marks a missing cell; or the indices (rows, cols)
        of entries of a matrix.
    labels : array of shape (n,)
        Classes or numbers.
    credit : str
        The source and the licence, which a report shows.
    label_range : (float, float), optional
        Known in advance, not read off the labels. Real labels need it for a certificate.
    categorical : tuple of int
        The columns that hold the numbers of categories.
    groups : array of shape (n,), optional
        An id for each row. Rows with one id belong together, and only the groups are independent.
    is_prepared : bool
        True to use the set as it is, with no scaling, intercept or prior rows. The truths below
        need that, since scaling changes what θ means.
    test_rows : int
        So many of the last rows are a published test set, which every split keeps.
    true_risks : dict of str to function
        By a problem's name, the true certified risk of each θ in an array of shape (m, d).
    true_class_risks : dict of str to function
        In the same way, the true error on the positive class.
    population : (inputs, labels), optional
        Equally likely examples, from which the rows were drawn with replacement. In place of
        `true_risks`, they give the true risk of any model.
    true_theta : array of shape (d,), optional
        The best θ.
    noise_variance : float, optional
        That of Gaussian noise on real labels.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> data = bp.Dataset(X, np.tanh(X[:, 0]), label_range=(-1, 1), credit="simulated")
    >>> data.inputs.shape
    (100, 3)
    """

    inputs: Any
    labels: Any
    _: KW_ONLY
    credit: str = ""
    label_range: tuple[float, float] | None = None
    categorical: tuple[int, ...] = ()
    groups: Any = None
    is_prepared: bool = False
    test_rows: int = 0
    true_risks: Mapping[str, Callable[[np.ndarray], np.ndarray]] = field(default_factory=dict)
    true_class_risks: Mapping[str, Callable[[np.ndarray], np.ndarray]] = field(default_factory=dict)
    population: tuple[Any, Any] | None = None
    true_theta: Any = None
    noise_variance: float | None = None

    def __post_init__(self) -> None:
        for name, values in {"inputs": self.inputs, "labels": self.labels}.items():
            if np.ma.is_masked(values):  # NumPy would read the values under the mask
                raise ValueError(
                    f"The data set's {name} have masked values. Mark a missing input with NaN, "
                    "and remove a row that has no label."
                )
        if self.groups is not None:
            Groups.of(self.groups, len(self.labels))
        is_split = checks.whole_number("test_rows", self.test_rows, least=0) > 0
        if is_split and self.test_rows >= len(self.labels):
            raise ValueError(f"test_rows = {self.test_rows} leaves no rows to train on.")
        knows_truth = self.true_risks or self.true_class_risks or self.true_theta is not None
        if knows_truth and not self.is_prepared:
            raise ValueError(
                "Scaling changes what θ means, so true_theta or true_risks needs is_prepared=True."
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class AbsentData(Dataset):
    """Stands for a data set that this machine lacks. Its cells are skipped, with the reason."""

    inputs: Any = ()
    labels: Any = ()
    reason: str


@dataclass(frozen=True, eq=False, kw_only=True)
class DataInTime(Dataset):
    """A user's file whose rows stand in the order of a date. Its cells get no bounds."""

    why_no_bound: str


def load_dataset(name: str, options: Mapping[str, Any] | None = None) -> Dataset:
    loader = DATASETS.get(name)
    checks.known_keywords(f"{name} option", options or {}, loader)
    loaded = loader(**options or {})
    if isinstance(loaded, tuple) and len(loaded) == 2:
        return Dataset(*loaded)
    if not isinstance(loaded, Dataset):
        raise TypeError(f"The data set {name!r} must return a bp.Dataset or (inputs, labels).")
    return loaded


def content_hash(dataset: Dataset) -> str:
    """Depends on the values alone, not on their dtype, memory layout or byte order."""
    digest = hashlib.sha256(json.dumps(dataset.label_range, default=float).encode())
    digest.update(b"prepared" if dataset.is_prepared else b"")
    digest.update(f"test rows {dataset.test_rows}".encode() if dataset.test_rows else b"")
    digest.update(b"in time" if isinstance(dataset, DataInTime) else b"")
    digest.update(",".join(map(str, dataset.categorical)).encode())
    inputs = _parts_of_sparse(dataset.inputs) if issparse(dataset.inputs) else [dataset.inputs]
    for values in (*inputs, dataset.labels):
        array = np.asarray(values)
        digest.update(str(array.shape).encode())
        if array.dtype.kind in "biuf":
            digest.update(np.ascontiguousarray(array, dtype="<f8").data)
        else:
            digest.update(json.dumps(array.tolist(), default=str).encode())
    if dataset.groups is not None:
        codes = Groups.of(dataset.groups, len(dataset.labels)).codes
        digest.update(b"groups" + codes.astype("<i8").tobytes())
    return digest.hexdigest()[:16]


def _parts_of_sparse(inputs: Any) -> list[Any]:
    table = tidy("inputs", inputs)
    return [table.shape, table.indptr, table.indices, table.data]


def _check_dataset(item: object) -> None:
    if not callable(item):
        raise TypeError(f"{item!r} must be a function that returns a bench_pacvb.Dataset.")


DATASETS: Registry[Callable[..., Any]] = Registry(
    "data set", "bench_pacvb.datasets", _check_dataset
)


def register_dataset(name: str) -> Callable[[T], T]:
    """Register a data set, so that suites can name it.

    Parameters
    ----------
    name : str
        What a case gives as its `data`. Its `data_options` are the function's keyword arguments.

    Returns
    -------
    decorator
        For a function that returns a `Dataset` or a pair (inputs, labels). It leaves the function
        as it is.

    Examples
    --------
    >>> @bp.register_dataset("circle")
    ... def circle(rows=200):
    ...     X = np.random.default_rng(0).normal(size=(rows, 2))
    ...     return bp.Dataset(X, np.hypot(*X.T) < 1, credit="simulated")
    >>> circle(rows=50).inputs.shape
    (50, 2)
    """
    return DATASETS.decorator(name)
