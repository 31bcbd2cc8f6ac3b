"""The key of a stored reference. It depends on data and settings, never on a name in the code."""

import hashlib
import json
from typing import Any, Protocol, runtime_checkable

import numpy as np

from .._support.numerics import blocks
from ..core.problem import Problem


@runtime_checkable
class _Defined(Protocol):
    def definition(self) -> dict[str, Any]: ...


def reference_key(problem: Problem) -> str:
    """Of all that defines the posterior, to seven digits: the last bits vary between machines."""
    if not isinstance(problem, _Defined):
        raise ValueError(f"{type(problem).__name__} does not state its data and settings.")
    text = json.dumps(_rounded(problem.definition()), sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _rounded(item: Any) -> Any:
    if isinstance(item, dict):
        return {name: _rounded(value) for name, value in item.items() if value is not None}
    if not isinstance(item, float | np.ndarray) or np.asarray(item).dtype.kind not in "biuf":
        return item
    values = np.asarray(item, dtype=np.float64)
    scale = max(abs(values.min(initial=0.0)), values.max(initial=0.0))
    digest, cells = hashlib.sha256(f"{values.shape} {scale:.6e}".encode()), values.ravel()
    for block in blocks(len(cells), 1):  # a table may be huge
        digits = np.round(cells[block] / (scale or 1.0) * 9_999_991) + 0.0  # turns −0 into 0
        digest.update(digits.astype("<f8").tobytes())
    return digest.hexdigest()
