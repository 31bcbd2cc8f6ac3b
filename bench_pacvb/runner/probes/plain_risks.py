"""Each built-in risk on 600 examples, beside the few lines of NumPy that a user would write."""

import re
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ...core.problem import Problem, problem
from ...models.kernel import Kernel
from ...models.network import Network
from ...models.single_index import SingleIndex

ROWS, COLUMNS = 600, 12
_CLASSES, _HIDDEN, _CENTRES, _SIDE, _RANK, _TERMS = 4, 32, 50, 40, 3, 6
_FLOOR, _RANGE, _GAIN = 0.01, (-6.0, 6.0), 10.0
_CALLS, _ROUNDS = 100, 9
#: Starts the name of each metric of `one_theta`. The rest names the risk.
OVER_NUMPY = "over_numpy_"

Risk = Callable[[np.ndarray], float]


class Race(NamedTuple):
    name: str
    problem: Problem
    #: Of one θ. Whatever does not depend on θ has been done beforehand.
    plain: Risk


def _two_classes(y: np.ndarray, scores: Callable[[np.ndarray], np.ndarray]) -> dict[str, Risk]:
    is_positive = y > 0
    return {
        "zero-one": lambda theta: np.mean((scores(theta) >= 0) != is_positive),
        "hinge": lambda theta: np.maximum(1 - y * scores(theta), 0).mean(),
        "cross-entropy": lambda theta: -np.log(_floored(expit(y * scores(theta)))).mean(),
    }


def _many_classes(y: np.ndarray, scores: Callable[[np.ndarray], np.ndarray]) -> dict[str, Risk]:
    rows = np.arange(len(y))

    def cross_entropy(theta: np.ndarray) -> float:
        by_class = scores(theta)
        odds = np.exp(by_class - by_class.max(axis=0))
        return -np.log(_floored(odds[y, rows] / odds.sum(axis=0))).mean()

    return {
        "zero-one": lambda theta: np.mean(scores(theta).argmax(axis=0) != y),
        "cross-entropy": cross_entropy,
    }


def _numbers(y: np.ndarray, scores: Callable[[np.ndarray], np.ndarray]) -> dict[str, Risk]:
    low, high = _RANGE
    return {
        "squared": lambda theta: np.mean((scores(theta) - y) ** 2),
        "clipped": lambda theta: (
            np.mean((scores(theta).clip(low, high) - y) ** 2) / (high - low) ** 2
        ),
    }


def _pairs(y: np.ndarray, scores: Callable[[np.ndarray], np.ndarray]) -> dict[str, Risk]:
    """By sorting, which takes a tenth as long as a table of the pairs."""
    ups, downs = np.flatnonzero(y > 0), np.flatnonzero(y < 0)

    def zero_one(theta: np.ndarray) -> float:
        values = scores(theta)
        return np.searchsorted(np.sort(values[ups]), np.sort(values[downs])).mean() / len(ups)

    def hinge(theta: np.ndarray) -> float:
        values = scores(theta)
        lowered, negatives = np.sort(values[ups]) - 1, np.sort(values[downs])
        below = np.searchsorted(lowered, negatives)
        return (below * negatives - np.append(0, lowered.cumsum())[below]).mean() / len(ups)

    return {"zero-one": zero_one, "hinge": hinge}


def _floored(probabilities: np.ndarray) -> np.ndarray:
    return _FLOOR + (1 - _FLOOR) * probabilities


def _linear(X: np.ndarray, outputs: int) -> Callable[[np.ndarray], np.ndarray]:
    if outputs == 1:
        return lambda theta: X @ theta
    return lambda theta: theta.reshape(outputs, -1) @ X.T


def _network(X: np.ndarray, outputs: int) -> Callable[[np.ndarray], np.ndarray]:
    a, b = _HIDDEN * COLUMNS, _HIDDEN * (COLUMNS + 1)

    def scores(theta: np.ndarray) -> np.ndarray:
        first, last = theta[:b] / COLUMNS**0.5, theta[b:] * (_GAIN / _HIDDEN**0.5)
        hidden = np.maximum(first[:a].reshape(_HIDDEN, -1) @ X.T + first[a:, None], 0)
        if outputs == 1:
            return last[:-1] @ hidden + last[-1]
        return last[:-outputs].reshape(outputs, -1) @ hidden + last[-outputs:, None]

    return scores


def _single_index(X: np.ndarray, model: SingleIndex) -> Callable[[np.ndarray], np.ndarray]:
    gains, frequencies = np.array(model.gains), np.arange(1, model.terms + 1)[:, None]

    def scores(theta: np.ndarray) -> np.ndarray:
        powers, link = theta[:COLUMNS] ** model.sparsity, gains * theta[COLUMNS:]
        index = X @ (powers / np.abs(powers).sum())
        angles = frequencies * (2 * np.arctan(index / 2))
        return link[0] + link[1] * index + link[2::2] @ np.cos(angles) + link[3::2] @ np.sin(angles)

    return scores


def _on_rows(rng: np.random.Generator) -> Iterator[Race]:
    X = rng.normal(size=(ROWS, COLUMNS))
    numbers = (X[:, 0] + rng.normal(size=ROWS)).clip(*_RANGE)
    signs, classes = np.sign(numbers), X[:, :_CLASSES].argmax(axis=1)
    kernel, index = Kernel(rng.normal(size=(_CENTRES, COLUMNS))), SingleIndex(_TERMS)
    features = kernel.features(X)
    tasks = [
        ("two classes", "classification", signs, 1, _two_classes),
        ("many classes", "classification", classes, _CLASSES, _many_classes),
        ("regression", "regression", numbers, 1, _numbers),
        ("ranking", "ranking", signs, 1, _pairs),
    ]
    for task, name, y, outputs, risks in tasks:
        models = {
            "linear": ("linear", _linear(X, outputs)),
            "kernel": (kernel, _linear(features, outputs)),
        }
        if task != "ranking":
            models["network"] = Network((_HIDDEN,), gain=_GAIN), _network(X, outputs)
        if task in ("two classes", "regression"):
            models["single index"] = index, _single_index(X, index)
        options = {"label_range": _RANGE} if task == "regression" else {}
        for label, (model, scores) in models.items():
            for loss, plain in risks(y, scores).items():
                built = problem(name, X, y, model=model, loss=loss, **options)
                yield Race(f"{task}, {label}, {loss}", built, plain)


def _on_a_matrix(rng: np.random.Generator) -> Iterator[Race]:
    rows, cols = rng.integers(_SIDE, size=(2, ROWS))
    y = rng.choice([-1.0, 1.0], ROWS)

    def scores(theta: np.ndarray) -> np.ndarray:
        U, V = theta.reshape(2, _SIDE, _RANK)
        return np.einsum("ij,ij->i", U.take(rows, axis=0), V.take(cols, axis=0))

    risks = _numbers(y, scores) | _two_classes(y, scores)
    for loss in ("squared", "hinge"):
        options = {"loss": loss, "rank": _RANK, "shape": (_SIDE, _SIDE)}
        built = problem("factorization", (rows, cols), y, **options)
        yield Race(f"factorization, {loss}", built, risks[loss])


def races(seed: int) -> Iterator[Race]:
    """Every built-in problem, with each model and loss that it takes."""
    rng = np.random.default_rng(seed)
    yield from _on_rows(rng)
    yield from _on_a_matrix(rng)
    losses = rng.random((ROWS, COLUMNS))
    means = losses.mean(axis=0)
    yield Race("aggregation", problem("aggregation", losses, None), lambda theta: means @ theta)


def one_theta(unused: Problem | None, seed: int) -> dict[str, float]:
    """For each built-in risk of one θ, its time over plain NumPy's. They take turns."""
    metrics = {}
    for race in races(seed):
        theta = np.random.default_rng(seed).normal(size=race.problem.dimension)
        calls = partial(race.problem.risk, theta), partial(race.plain, theta)
        seconds = [[timeit.timeit(call, number=_CALLS) for call in calls] for _ in range(_ROUNDS)]
        ours, plain = np.min(seconds, axis=0)  # a round is so short that any pause swamps it
        metrics[OVER_NUMPY + re.sub(r"\W+", "_", race.name)] = float(ours / plain)
    return metrics
