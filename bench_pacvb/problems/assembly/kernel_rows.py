"""A kernel meets the rows that a certificate will count, to which its centres must owe nothing."""

import numpy as np

from ..._support.hashes import input_hashes
from ...models.base import Model
from ...models.kernel import Kernel
from ..overlap import are_among, overlap

_ADVICE = "Take them from other rows, with bp.Kernel(count).learned_from(those)"


def why_centres_void_bounds(kernel: Model, inputs: np.ndarray) -> str | None:
    """Like every check of an overlap, it sees only rows that were prepared alike."""
    if not isinstance(kernel, Kernel) or np.ndim(kernel.centres) == 0:
        return None
    rows = input_hashes(inputs)
    if kernel.teaching_hashes is not None and overlap(kernel.teaching_hashes, rows):
        return f"the kernel's centres were learned from these very examples. {_ADVICE}"
    if are_among(input_hashes(kernel.centres), rows):
        return f"the kernel's centres are some of these very examples. {_ADVICE}"
    return None
