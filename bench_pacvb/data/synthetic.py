"""Seeded generators."""

import numpy as np

from .. import checks
from ..numerics import random_stream
from .dataset import Dataset


def linear(
    rows: int = 1000, features: int = 10, flip: float = 0.1, blur: float = 0.0, seed: int = 0
) -> Dataset:
    """Normal features, labelled by a random hyperplane; each label flips with chance `flip`.

    `blur` is the deviation of noise added to the distance from the hyperplane. Without it the
    labels have a margin: the chance of a positive one keeps away from ½.
    """
    shape = checks.whole_number("rows", rows), checks.whole_number("features", features)
    flip, blur = _checked_flip(flip), checks.not_negative("blur", blur)
    rng = random_stream(checks.whole_number("seed", seed, least=0), "synthetic-linear")
    direction = rng.standard_normal(features)
    inputs = rng.standard_normal(shape)
    flipped = rng.random(rows) < flip
    noise = blur * np.linalg.norm(direction) * rng.standard_normal(rows)
    labels = (inputs @ direction + noise >= 0) != flipped

    def cosines(theta: np.ndarray) -> np.ndarray:
        lengths = np.linalg.norm(theta, axis=-1) * np.linalg.norm(direction) * np.hypot(1, blur)
        return np.clip(theta @ direction / np.where(lengths > 0, lengths, 1), -1, 1)

    # Both are orthant probabilities of jointly normal scores.
    signal = (1 - 2 * flip) / np.pi
    true_risks = {
        "classification": lambda theta: 0.5 - signal * np.arcsin(cosines(theta)),
        "ranking": lambda theta: 0.5 - 2 * signal * np.arcsin(cosines(theta) / np.sqrt(2)),
    }
    return Dataset(
        inputs, labels.astype(int), is_prepared=True, true_risks=true_risks, true_theta=direction
    )


def _checked_flip(flip: float) -> float:
    if not 0 <= checks.finite_number("flip", flip) <= 0.5:
        raise ValueError(f"flip must lie between 0 and 0.5, not {flip}.")
    return flip


def matrix(
    rows: int = 50,
    cols: int = 40,
    rank: int = 3,
    entries: int = 1500,
    noise: float = 0.3,
    signs: bool = False,
    seed: int = 0,
) -> Dataset:
    """Noisy entries, drawn with replacement, of a low-rank matrix of unit variance, cut at ±5.

    With `signs`, only the sign of each noisy entry is kept.
    """
    for name, count in {"rows": rows, "cols": cols, "rank": rank, "entries": entries}.items():
        checks.whole_number(name, count)
    checks.not_negative("noise", noise)
    rng = random_stream(checks.whole_number("seed", seed, least=0), "synthetic-matrix")
    left, right = rng.standard_normal((rows, rank)), rng.standard_normal((cols, rank))
    i, j = rng.integers(rows, size=entries), rng.integers(cols, size=entries)
    signal = (left[i] * right[j]).sum(axis=1) / np.sqrt(rank)
    values = np.clip(signal + noise * rng.standard_normal(entries), -5, 5)
    if checks.flag("signs", signs):
        return Dataset((i, j), np.where(values >= 0, 1, -1), label_range=(-1.0, 1.0))
    return Dataset((i, j), values, label_range=(-5.0, 5.0))
