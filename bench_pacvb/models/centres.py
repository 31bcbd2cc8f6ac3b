"""Centres for a kernel that follow some rows, and give none of them away."""

import heapq

import numpy as np

from .._support.numerics import random_stream

#: A saved model holds its centres, so each is the mean of at least so many distinct rows.
FEWEST_ROWS = 3
_POWER_STEPS = 8


def centres_from(rows: np.ndarray, count: int) -> np.ndarray:
    """Means of clusters of `rows`. Where those are too few, fixed normal draws make up the count.

    The draws have each column's mean and deviation, or 0 and 1 if there are no rows to go by.
    """
    rows = np.unique(rows, axis=0)
    if len(rows) >= FEWEST_ROWS:
        means = [cluster.mean(axis=0) for cluster in _clusters(rows, count)]
        location, spread = rows.mean(axis=0), rows.std(axis=0)
    else:
        means, location, spread = [], 0.0, 1.0
    noise = random_stream(0, "kernel centres").standard_normal((count - len(means), rows.shape[1]))
    return np.vstack([*means, location + noise * spread])


def _clusters(rows: np.ndarray, count: int) -> list[np.ndarray]:
    """Up to `count`, by cutting the most scattered in two. k-means would leave outliers alone."""

    def entry(members: np.ndarray) -> tuple[float, int, np.ndarray]:
        can_be_cut = len(members) >= 2 * FEWEST_ROWS
        scatter = len(members) * rows[members].var(axis=0).sum() if can_be_cut else 0.0
        return -scatter, int(members[0]), members

    heap = [entry(np.arange(len(rows)))]
    while len(heap) < count and heap[0][0] < 0:
        members = heapq.heappop(heap)[-1]
        positions = _along_principal_axis(rows[members])
        cut = np.clip((positions < 0).sum(), FEWEST_ROWS, len(members) - FEWEST_ROWS)
        for half in np.split(members[positions.argsort(kind="stable")], [cut]):
            heapq.heappush(heap, entry(half))
    return [rows[members] for *_, members in sorted(heap, key=lambda each: each[1])]


def _along_principal_axis(rows: np.ndarray) -> np.ndarray:
    """Each row's signed distance from the mean, by power iteration from the farthest row."""
    centred = rows - rows.mean(axis=0)
    centred /= np.abs(centred).max()
    axis = centred[np.einsum("ij,ij->i", centred, centred).argmax()]
    for _ in range(_POWER_STEPS):
        axis = (centred @ axis) @ centred
        axis /= np.linalg.norm(axis)
    return centred @ axis
