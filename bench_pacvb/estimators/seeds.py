"""The seeds of an estimator's fit and of its draw."""

import hashlib

import numpy as np
from scipy.sparse import issparse

from .._support.numerics import Array, random_stream
from ..data.splits import Rows


def seeds_from(seed: int, inputs: Array, labels: np.ndarray, rows: Rows) -> list[int]:
    """From the data too, so that the folds of an outside search share no noise with its last fit.

    Only the prior rows count, where there are some, since the fit that informs the prior may not
    depend on the others. Only their ups and downs count, which no change of units alters.
    """
    own = rows.prior if len(rows.prior) else rows.train
    digest = hashlib.sha256(f"{seed} {len(own)}".encode())
    for values in (inputs[own], labels[own]):
        rises = values[1:] > values[:-1]
        marks = np.array(rises.nonzero(), np.int64) if issparse(rises) else np.packbits(rises)
        digest.update(marks.tobytes())
    entropy = int.from_bytes(digest.digest())
    return [int(random_stream(entropy, use).integers(2**31)) for use in ("fit", "draw")]
