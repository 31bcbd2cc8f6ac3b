"""Which rows belong together, as those of one patient, user or query do."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from .._support import checks
from .._support.numerics import random_stream
from ..core.labelling import id_text


@dataclass(frozen=True, eq=False)
class Groups:
    """The group of each row. The ids themselves are not kept."""

    #: Each row's group, numbered from 0.
    codes: np.ndarray
    #: A hash of each group's id, which tells when two problems share a group.
    keys: np.ndarray

    @classmethod
    def of(cls, ids: Any, rows: int) -> Self:
        """From an id for each of so many rows."""
        if not isinstance(ids, cls):
            codes, distinct = _factorized(ids)
            texts = np.array([id_text(each) for each in distinct], dtype=object)
            merged, keys = pd.factorize(pd.util.hash_array(texts, categorize=False))
            ids = cls(merged[codes], keys)
        if len(ids.codes) != rows:
            raise ValueError(f"groups has {len(ids.codes)} ids, but there are {rows} rows.")
        return ids

    @property
    def count(self) -> int:
        return len(self.keys)

    def at(self, rows: np.ndarray) -> Self:
        """The groups of some of the rows."""
        codes, kept = pd.factorize(self.codes[rows])
        return type(self)(codes, self.keys[kept])

    def rows_of(self, chosen: np.ndarray) -> np.ndarray:
        """The rows of the groups with these numbers, in order."""
        return np.flatnonzero(np.isin(self.codes, chosen))

    def one_row_of_each(self, seed: int) -> np.ndarray:
        """Chosen at random, so that the rows which are left are independent. In order."""
        shuffled = random_stream(seed, "one row a group").permutation(len(self.codes))
        return np.sort(shuffled[np.unique(self.codes[shuffled], return_index=True)[1]])

    def having(self, marked: np.ndarray) -> np.ndarray:
        """Whether each group has one of the marked rows."""
        return np.bincount(self.codes[marked], minlength=self.count) > 0

    def are_cut_by(self, rows: np.ndarray) -> bool:
        """True if some group has rows both among these and outside them."""
        inside = np.zeros(len(self.codes), dtype=bool)
        inside[rows] = True
        return bool((self.having(inside) & self.having(~inside)).any())

    def shares(self) -> np.ndarray:
        """Each row's weight in the mean over groups of the mean over their rows."""
        return 1 / (self.count * np.bincount(self.codes)[self.codes])


def _factorized(ids: Any) -> tuple[np.ndarray, list[Any]]:
    if np.ma.is_masked(ids):
        raise ValueError("groups has missing ids, which are masked.")
    if isinstance(ids, str | bytes | set | dict) or not np.iterable(ids):
        raise ValueError(f"groups must hold an id for each row, in order, not {ids!r:.60}.")
    if len(shape := getattr(ids, "shape", ())) > 1:
        if shape[1:] != (1,):
            raise ValueError(f"groups must be 1-dimensional, but its shape is {shape}.")
        ids = np.asarray(ids)[:, 0]
    # A list stays objects, or large whole numbers beside a float would be rounded into one id.
    if not isinstance(ids, np.ndarray | pd.Series) or ids.dtype.kind == "V":
        ids = pd.Series(ids.tolist() if hasattr(ids, "tolist") else list(ids), dtype=object)
    try:
        codes, distinct = pd.factorize(pd.Series(ids))
    except TypeError as error:
        raise ValueError(f"groups must hold ids such as numbers or text: {error}.") from None
    listed = distinct.tolist()
    # The last place is that of the code −1, which marks an id that is missing as a whole.
    has_gap = [isinstance(each, tuple) and any(map(pd.isna, each)) for each in listed] + [True]
    checks.refuse_where(np.array(has_gap)[codes], "groups has missing ids")
    return codes, listed
