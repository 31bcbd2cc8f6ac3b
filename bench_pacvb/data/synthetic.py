"""Seeded generators."""

import numpy as np

from .._support import checks
from .._support.numerics import random_stream
from .dataset import Dataset

# Of the features of two rows in one group.
_CORRELATION = 0.95


def linear(
    rows: int = 1000,
    features: int = 10,
    flip: float = 0.1,
    blur: float = 0.0,
    seed: int = 0,
    groups: int | None = None,
    positive_share: float | None = None,
) -> Dataset:
    """Normal features, labelled by a random hyperplane; each label flips with chance `flip`.

    `blur` is the deviation of noise added to the distance from the hyperplane. Without it the
    labels have a margin: the chance of a positive one keeps away from ½.

    `groups` deals the rows at random into so many groups, whose rows are near copies that flip
    together. `positive_share` is the chance of a positive label, and leaves each class's law alone.
    """
    shape = checks.whole_number("rows", rows), checks.whole_number("features", features)
    flip, blur = _checked_rate("flip", flip), checks.not_negative("blur", blur)
    rng = random_stream(checks.whole_number("seed", seed, least=0), "synthetic-linear")
    direction = rng.standard_normal(features)
    inputs = rng.standard_normal(shape)
    flipped = rng.random(rows) < flip
    noise = blur * np.linalg.norm(direction) * rng.standard_normal(rows)
    ids = None
    if groups is not None:
        ids = rng.integers(checks.whole_number("groups", groups), size=rows)
        _, first, group = np.unique(ids, return_index=True, return_inverse=True)
        centres = rng.standard_normal((len(first), features))[group]
        inputs = _CORRELATION**0.5 * centres + (1 - _CORRELATION) ** 0.5 * inputs
        flipped = flipped[first][group]
    labels = (inputs @ direction + noise >= 0) != flipped
    if positive_share is not None:
        # Each class is the mirror image of the other.
        wanted = rng.random(rows) < checks.fraction("positive_share", positive_share)
        inputs, labels = np.where(labels == wanted, 1, -1)[:, None] * inputs, wanted

    def cosines(theta: np.ndarray) -> np.ndarray:
        lengths = np.linalg.norm(theta, axis=-1) * np.linalg.norm(direction) * np.hypot(1, blur)
        return np.clip(theta @ direction / np.where(lengths > 0, lengths, 1), -1, 1)

    # Both are orthant probabilities of jointly normal scores.
    signal = (1 - 2 * flip) / np.pi
    true_risks = {
        "classification": lambda theta: 0.5 - signal * np.arcsin(cosines(theta)),
        "ranking": lambda theta: 0.5 - 2 * signal * np.arcsin(cosines(theta) / np.sqrt(2)),
    }
    if groups is not None:
        del true_risks["ranking"]  # that of pairs within a group has no closed form
    return Dataset(
        inputs,
        labels.astype(int),
        groups=ids,
        is_prepared=True,
        true_risks=true_risks,
        # Whether a group has the class depends on its features, unless the labels were dealt anew.
        true_class_risks={"classification": true_risks["classification"]}
        if groups is None or positive_share is not None
        else {},
        true_theta=direction,
    )


def _checked_rate(name: str, rate: float) -> float:
    if not 0 <= checks.finite_number(name, rate) <= 0.5:
        raise ValueError(f"{name} must lie between 0 and 0.5, not {rate}.")
    return rate


def pure_noise(rows: int = 100, features: int = 5, classes: int = 2, seed: int = 0) -> Dataset:
    """Normal features, with classes drawn apart from them: any model's true risk is chance."""
    shape = checks.whole_number("rows", rows), checks.whole_number("features", features)
    chance = 1 - 1 / checks.whole_number("classes", classes, least=2)
    rng = random_stream(checks.whole_number("seed", seed, least=0), "synthetic-noise")

    def true_risk(theta: np.ndarray) -> np.ndarray:
        return np.full(len(theta), chance)

    return Dataset(
        rng.standard_normal(shape),
        rng.integers(classes, size=rows),
        is_prepared=True,
        true_risks=dict.fromkeys(("classification", "ranking"), true_risk),
    )


def ringnorm(rows: int = 7400, features: int = 20, seed: int = 0) -> Dataset:
    """Breiman's ringnorm: 0 is N(0, 4I), and 1 is N(a, I) with every a = 1/√features."""
    shape = checks.whole_number("rows", rows), checks.whole_number("features", features)
    rng = random_stream(checks.whole_number("seed", seed, least=0), "ringnorm")
    labels, noise = rng.integers(2, size=rows), rng.standard_normal(shape)
    inputs = np.where(labels[:, None] == 1, noise + features**-0.5, 2 * noise)
    return Dataset(inputs, labels, credit="simulated, after Breiman (1996)")


def matrix(
    rows: int = 50,
    cols: int = 40,
    rank: int = 3,
    entries: int = 1500,
    noise: float = 0.3,
    signs: bool = False,
    seed: int = 0,
    stars: bool = False,
) -> Dataset:
    """Noisy entries, drawn with replacement, of a low-rank matrix of unit variance, cut at ±5.

    With `signs`, only the sign of each noisy entry is kept. With `stars`, 3 is added, and the entry
    is rounded to a rating from 1 to 5. Signs of rank 0 are tosses of a coin, whose true risk is ½.
    """
    for name, count in {"rows": rows, "cols": cols, "entries": entries}.items():
        checks.whole_number(name, count)
    checks.whole_number("rank", rank, least=0)
    checks.not_negative("noise", noise)
    rng = random_stream(checks.whole_number("seed", seed, least=0), "synthetic-matrix")
    left, right = rng.standard_normal((rows, rank)), rng.standard_normal((cols, rank))
    i, j = rng.integers(rows, size=entries), rng.integers(cols, size=entries)
    signal = (left[i] * right[j]).sum(axis=1) / np.sqrt(max(rank, 1))
    values = np.clip(signal + noise * rng.standard_normal(entries), -5, 5)
    if checks.flag("stars", stars):
        if checks.flag("signs", signs):
            raise ValueError("Choose signs or stars, not both.")
        return Dataset((i, j), np.clip(np.round(3 + values), 1, 5), label_range=(1.0, 5.0))
    if checks.flag("signs", signs):
        are_tosses = rank == 0 and noise > 0
        return Dataset(
            (i, j),
            np.where(values >= 0, 1, -1),
            label_range=(-1.0, 1.0),
            is_prepared=are_tosses,
            true_risks={"factorization": lambda theta: np.full(len(theta), 0.5)}
            if are_tosses
            else {},
        )
    return Dataset((i, j), values, label_range=(-5.0, 5.0))


def regression(
    rows: int = 125,
    features: int = 200,
    nonzero: int = 5,
    coefficient: float = 1.0,
    noise: float = 1.0,
    clip: float | None = None,
    seed: int = 0,
) -> Dataset:
    """Independent normal features, of which the first `nonzero` count, with Gaussian noise.

    `clip` cuts the labels at ± that value, which is then their declared range.
    """
    shape = checks.whole_number("rows", rows), checks.whole_number("features", features)
    if checks.whole_number("nonzero", nonzero, least=0) > features:
        raise ValueError(f"nonzero must be at most features = {features}, not {nonzero}.")
    theta = checks.finite_number("coefficient", coefficient) * (np.arange(features) < nonzero)
    rng = random_stream(checks.whole_number("seed", seed, least=0), "synthetic-regression")
    inputs = rng.standard_normal(shape)
    labels = inputs @ theta + checks.not_negative("noise", noise) * rng.standard_normal(rows)
    if clip is None:
        return Dataset(inputs, labels, is_prepared=True, true_theta=theta, noise_variance=noise**2)
    ends = -checks.positive_number("clip", clip), float(clip)
    return Dataset(inputs, labels.clip(*ends), is_prepared=True, label_range=ends)


def experts(rows: int = 1000, experts: int = 50, best: float = 0.2, seed: int = 0) -> Dataset:
    """Independent guesses of a fair coin, wrong at rates spread evenly from `best` to ½."""
    shape = checks.whole_number("rows", rows), checks.whole_number("experts", experts)
    rates = np.linspace(_checked_rate("best", best), 0.5, experts)
    rng = random_stream(checks.whole_number("seed", seed, least=0), "synthetic-experts")
    labels = rng.integers(2, size=rows)
    return Dataset(
        labels[:, None] ^ (rng.random(shape) < rates),
        labels,
        is_prepared=True,
        true_risks={"aggregation": lambda weights: weights @ rates},
        true_theta=np.arange(experts) == 0,
    )
