"""Seeded generators."""

import numpy as np

from .. import checks
from ..numerics import random_stream
from .dataset import Dataset


def linear(rows: int = 1000, features: int = 10, flip: float = 0.1, seed: int = 0) -> Dataset:
    """Normal features, labelled by a random hyperplane; each label flips with chance `flip`."""
    shape = checks.whole_number("rows", rows), checks.whole_number("features", features)
    if not 0 <= checks.finite_number("flip", flip) <= 0.5:
        raise ValueError(f"flip must lie between 0 and 0.5, not {flip}.")
    rng = random_stream(checks.whole_number("seed", seed, least=0), "synthetic-linear")
    direction = rng.standard_normal(features)
    inputs = rng.standard_normal(shape)
    labels = (inputs @ direction >= 0) != (rng.random(rows) < flip)

    def cosines(theta: np.ndarray) -> np.ndarray:
        lengths = np.linalg.norm(theta, axis=-1) * np.linalg.norm(direction)
        return np.clip(theta @ direction / np.where(lengths > 0, lengths, 1), -1, 1)

    # Both are orthant probabilities of jointly normal scores.
    signal = (1 - 2 * flip) / np.pi
    true_risks = {
        "classification": lambda theta: 0.5 - signal * np.arcsin(cosines(theta)),
        "ranking": lambda theta: 0.5 - 2 * signal * np.arcsin(cosines(theta) / np.sqrt(2)),
    }
    return Dataset(inputs, labels.astype(int), is_prepared=True, true_risks=true_risks)


def matrix(
    rows: int = 50,
    cols: int = 40,
    rank: int = 3,
    entries: int = 1500,
    noise: float = 0.3,
    seed: int = 0,
) -> Dataset:
    """Noisy entries, drawn with replacement, of a low-rank matrix of unit variance, cut at ±5."""
    for name, count in {"rows": rows, "cols": cols, "rank": rank, "entries": entries}.items():
        checks.whole_number(name, count)
    if checks.finite_number("noise", noise) < 0:
        raise ValueError(f"noise must not be negative, not {noise}.")
    rng = random_stream(checks.whole_number("seed", seed, least=0), "synthetic-matrix")
    left, right = rng.standard_normal((rows, rank)), rng.standard_normal((cols, rank))
    i, j = rng.integers(rows, size=entries), rng.integers(cols, size=entries)
    signal = (left[i] * right[j]).sum(axis=1) / np.sqrt(rank)
    values = np.clip(signal + noise * rng.standard_normal(entries), -5, 5)
    return Dataset((i, j), values, label_range=(-5.0, 5.0))
