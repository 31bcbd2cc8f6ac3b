"""Numbers by which a row is known again."""

from hashlib import blake2b

import numpy as np


def input_hashes(table: np.ndarray) -> np.ndarray:
    digests = (blake2b(row + 0.0, digest_size=8).digest() for row in table)  # turns −0 into 0
    return np.frombuffer(b"".join(digests), dtype=np.uint64)
