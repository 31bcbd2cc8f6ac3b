"""What a registered data set returns."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from .._support import checks
from ..core.registry import Registry, T
from .groups import Groups


@dataclass(frozen=True, eq=False)
class Dataset:
    """Examples before any split or scaling.

    `inputs` is a table with a row an example, where NaN marks a missing cell, or a pair
    (rows, cols) of indices into a matrix. `label_range` is known in advance, not read off the
    labels. The columns at `categorical` hold the numbers of categories. `groups` has an id for each
    row, where rows with one id belong together and only the groups are independent.

    A set that `is_prepared` is used as it is, with no scaling, intercept or prior rows.
    `true_risks` maps a problem's name to the true certified risk of each θ, on such a set, and
    `true_class_risks` to its true error on the positive class. `true_theta` is the best θ.
    `noise_variance` is that of Gaussian noise on real labels.
    """

    inputs: Any
    labels: Any
    _: KW_ONLY
    credit: str = ""
    label_range: tuple[float, float] | None = None
    categorical: tuple[int, ...] = ()
    groups: Any = None
    is_prepared: bool = False
    true_risks: Mapping[str, Callable[[np.ndarray], np.ndarray]] = field(default_factory=dict)
    true_class_risks: Mapping[str, Callable[[np.ndarray], np.ndarray]] = field(default_factory=dict)
    true_theta: Any = None
    noise_variance: float | None = None

    def __post_init__(self) -> None:
        if self.groups is not None:
            Groups.of(self.groups, len(self.labels))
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
    digest.update(b"prepared" * dataset.is_prepared)
    digest.update(",".join(map(str, dataset.categorical)).encode())
    for values in (dataset.inputs, dataset.labels):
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


def _check_dataset(item: Any) -> None:
    if not callable(item):
        raise TypeError(f"{item!r} must be a function that returns a bench_pacvb.Dataset.")


DATASETS: Registry[Callable[..., Any]] = Registry(
    "data set", "bench_pacvb.datasets", _check_dataset
)


def register_dataset(name: str) -> Callable[[T], T]:
    """Decorate a function that returns a `Dataset` or (inputs, labels), to list it as `name`."""
    return DATASETS.decorator(name)
