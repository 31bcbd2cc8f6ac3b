"""Users' scores of a fitted model, by name."""

from collections.abc import Callable
from typing import Any

from .._support import checks
from .registry import Registry, T


def _check(item: Any) -> None:
    checks.function_of("A metric", item, "model", "X", "y")


METRICS: Registry[Callable[..., Any]] = Registry("metric", "bench_pacvb.metrics", _check)


def register_metric(name: str) -> Callable[[T], T]:
    """Decorate a function of `(model, X, y)`, to score every cell of a suite on its test rows.

    `model` is the posterior, or a baseline, which has only `predict` and `decision_function`.
    The function returns a number, or None where it does not apply. If it raises, or its number
    is not finite, the cell gets a note and keeps its other scores.

    Parameters
    ----------
    name
        Its column in results is `metric_NAME`, so it cannot clash with another score.

    Returns
    -------
    callable
        A decorator, which leaves the function as it is.

    Examples
    --------
    >>> @bp.register_metric("accuracy")
    ... def accuracy(model, X, y):
    ...     return np.mean(model.predict(X) == y)
    >>> X, y = np.array([[1.0], [-2.0]]), np.array(["up", "down"])
    >>> print(accuracy(bp.Gaussian(bp.problem("classification", X, y), [3.0], 0.1), X, y))
    1.0
    """
    return METRICS.decorator(name)
