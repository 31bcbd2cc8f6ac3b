"""`MarginSteering` for pairs, on the host. It scores each row once, however many pairs use it."""

from typing import NamedTuple

import numpy as np

from ..._support.native import native
from ..._support.numerics import blocks
from ...distributions.normal import Normal
from ...losses.margins import MarginLoss
from .pairs import Pairs, balanced_indices

# Pairs stay within groups of about this many rows, whose scores fit in the cache.
_GROUP_ROWS = 512
_TEMPORARIES = 8
# Float32 cannot tell rows apart that are closer than this share of their length.
_CLOSEST = 1e-4


class _Group(NamedTuple):
    rows: np.ndarray
    #: For each pair, the places of its positive and its negative in `rows`.
    ends: np.ndarray
    #: For each pair, a factor and an offset that give its margin in deviations, and its weight.
    terms: np.ndarray


class PairSteering:
    def __init__(
        self,
        loss: MarginLoss,
        pairs: Pairs,
        per_row: int,
        whitening: Normal,
        rng: np.random.Generator,
    ) -> None:
        self._is_hinge = loss.is_hinge
        centre = pairs.negatives.mean(axis=0)
        classes = [rng.permutation(part) - centre for part in (pairs.positives, pairs.negatives)]
        # Lengths are in this unit, which keeps float32 safe whatever the units of the data.
        self._unit = float(np.abs(whitening.whitened_rows(np.concatenate(classes))).max()) or 1.0
        count = min(-(-sum(map(len, classes)) // _GROUP_ROWS), *map(len, classes))
        parts = zip(*(np.array_split(part, count) for part in classes), strict=True)
        self._groups = [self._group(upper, lower, per_row, whitening) for upper, lower in parts]
        self._pair_count = sum(len(group.ends) for group in self._groups)

    def _group(
        self, upper: np.ndarray, lower: np.ndarray, per_row: int, whitening: Normal
    ) -> _Group:
        rows = np.concatenate([upper, lower])
        count = min(per_row * len(rows), len(upper) * len(lower))
        i, j = balanced_indices(count, len(upper), len(lower))
        j += len(upper)
        white, scores = whitening.whitened_rows(rows) / self._unit, rows @ whitening.mean
        deviation = np.linalg.norm(white[i] - white[j], axis=1)
        is_apart = deviation > _CLOSEST * np.linalg.norm(white, axis=1)[i] + 1e-15
        factor = is_apart / np.where(is_apart, deviation, 1.0)
        offset = ((scores[i] - scores[j] - self._is_hinge) / self._unit * factor).clip(-1e30, 1e30)
        terms = np.column_stack([factor, offset, is_apart if self._is_hinge else factor])
        ends = np.column_stack([i, j]).astype(np.uint32)
        return _Group(white.astype(np.float32), ends, terms.astype(np.float32))

    def gradient(self, z: np.ndarray, width: np.ndarray) -> np.ndarray:
        total = np.zeros(z.shape)
        single, sharpness = z.astype(np.float32), (1 / width[:, 0]).astype(np.float32)
        for rows, ends, terms in self._groups:
            for part in blocks(len(z), _TEMPORARIES * len(rows)):
                scores = rows @ single[part].T
                slopes = np.zeros_like(scores)
                _add_slopes(self._is_hinge, ends, terms, sharpness[part], scores, slopes)
                total[part] += slopes.T @ rows
        return total * ((self._unit if self._is_hinge else 1.0) / self._pair_count)


@native
def _add_slopes(
    is_hinge: bool,
    ends: np.ndarray,
    terms: np.ndarray,
    sharpness: np.ndarray,
    scores: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """Scores and slopes have a row an example and a column a particle."""
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    for pair in range(len(ends)):
        i, j = ends[pair, 0], ends[pair, 1]
        factor, offset, weight = terms[pair, 0], terms[pair, 1], terms[pair, 2]
        for n in range(len(sharpness)):
            excess = ((scores[i, n] - scores[j, n]) * factor + offset) * sharpness[n]
            if is_hinge:
                descent = min(max(half - half * excess, zero), one)
            else:
                descent = max(one - abs(excess), zero) * sharpness[n]
            slopes[i, n] -= weight * descent
            slopes[j, n] += weight * descent
