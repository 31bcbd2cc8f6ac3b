"""The numbered features of a file that leaves out its zeros."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..._support.sparse_tables import cell_of

_NAME = re.compile(r"feature (\d+)")


def feature_number(name: str) -> int | None:
    return int(found[1]) if (found := _NAME.fullmatch(name)) else None


@dataclass
class SparseColumns:
    #: Column j is "feature j".
    values: sparse.csr_array
    #: The number of the file's first feature, 0 or 1.
    first: int

    @cached_property
    def names(self) -> list[str]:
        return [f"feature {number}" for number in range(self.first, self.values.shape[1])]

    def named(self, source: str, names: Sequence[str]) -> sparse.csr_array:
        """A feature beyond the file's last is zero."""
        numbers, values = np.array([feature_number(name) for name in names]), self.values
        shape = values.shape[0], max(values.shape[1], numbers.max() + 1)
        chosen = sparse.csr_array((values.data, values.indices, values.indptr), shape)[:, numbers]
        if (is_infinite := np.isinf(chosen.data)).any():
            row, column = cell_of(chosen, entry := int(is_infinite.argmax()))
            raise ValueError(
                f"In {source}, line {row + 1} has {chosen.data[entry]} in the column "
                f"{names[column]!r}: values must be finite."
            )
        return chosen
