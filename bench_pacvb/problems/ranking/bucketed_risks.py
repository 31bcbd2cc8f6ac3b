"""Pairwise ranking risks on the host, in linear time, without the pairs or a full sort.

The positives' scores are dealt into buckets of equal width. A negative's loss against the lower
buckets comes from running sums, and against its own bucket from direct comparisons, so it is exact.
"""

import numpy as np

from ..._support.native import native
from ...losses.margins import MarginLoss

_BUCKETS_PER_POSITIVE = 2
# Nearly every bucket fits in this many places, and a loop of fixed length is never mispredicted.
_WINDOW = 4
# Beyond this many comparisons an example, ties or outliers have crowded the buckets.
_MOST_COMPARISONS = 100


def summed_pair_losses(
    loss: MarginLoss, scores: np.ndarray, columns: np.ndarray, positives: int
) -> np.ndarray:
    """For each row of scores, the zero-one loss (ties ½) or the hinge loss over all pairs.

    `columns` says where each example's score is. The first `positives` of them are positive.
    """
    totals = _by_buckets(scores, columns, positives, loss.is_hinge)
    for row in np.flatnonzero(np.isnan(totals)):
        totals[row] = _by_sorting(loss, *np.split(scores[row, columns], [positives]))
    return totals


def _by_sorting(loss: MarginLoss, positives: np.ndarray, negatives: np.ndarray) -> float:
    lowered, negatives = np.sort(positives) - loss.is_hinge, np.sort(negatives)
    below = np.searchsorted(lowered, negatives)
    if loss.is_hinge:
        return float((below * negatives - np.append(0, lowered.cumsum())[below]).sum())
    return float((below + np.searchsorted(lowered, negatives, side="right")).sum() / 2)


@native
def _by_buckets(
    scores: np.ndarray, columns: np.ndarray, positives: int, is_hinge: bool
) -> np.ndarray:
    """NaN for a row that buckets do not suit. Unsigned indices spare a test of their sign."""
    size, top, one = len(columns), _BUCKETS_PER_POSITIVE * positives, np.uint64(1)
    totals, values, buckets = np.empty(len(scores)), np.empty(size), np.empty(size, np.uint32)
    starts = np.empty(top + 2, np.uint32)
    dealt, sums = np.empty(positives + _WINDOW), np.empty(positives + 1)
    for i in range(len(dealt)):
        dealt[i] = np.inf
    for row in range(len(scores)):
        low, high, checksum = np.inf, -np.inf, 0.0
        for i in range(size):
            values[i] = scores[row, columns[i]]
        for i in range(positives):
            values[i] -= is_hinge
            low, high = min(low, values[i]), max(high, values[i])
        for i in range(size):
            checksum += values[i]
        totals[row], scale = np.nan, top / (high - low)
        if not (0 < scale < np.inf and abs(checksum) < np.inf):
            continue
        for i in range(size):
            buckets[i] = np.int32(min(max((values[i] - low) * scale, 0.0), top))

        for bucket in range(len(starts)):
            starts[bucket] = 0
        for i in range(positives):
            starts[buckets[i]] += 1
        running = 0
        for bucket in range(len(starts)):
            running += starts[bucket]
            starts[bucket] = running
        for i in range(positives):
            starts[buckets[i]] -= 1
            dealt[starts[buckets[i]]] = values[i]
        sums[0] = height = 0.0
        for i in range(positives * is_hinge):
            height += dealt[i] - low
            sums[i + 1] = height

        total, doubled, comparisons = 0.0, 0, 0
        for i in range(np.uint64(positives), np.uint64(size)):
            value, first = values[i], np.uint64(starts[buckets[i]])
            # Places beyond the bucket's end hold higher scores, which add nothing.
            place, end = first, starts[buckets[i] + one]
            while True:
                for step in range(_WINDOW):
                    other = dealt[place + np.uint64(step)]
                    if is_hinge:
                        total += max(value - other, 0.0)
                    else:
                        doubled += (other < value) + (other <= value)
                place += np.uint64(_WINDOW)
                if place >= end:
                    break
                comparisons += _WINDOW
            if is_hinge:
                total += first * (value - low) - sums[first]
            else:
                doubled += 2 * int(starts[buckets[i]])
            if comparisons > _MOST_COMPARISONS * size:
                total = np.nan
                break
        totals[row] = total + doubled / 2
    return totals
