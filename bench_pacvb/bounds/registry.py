"""Bounds by name: ours, and those that users register."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from .._support import checks
from ..core.registry import Registry, T
from .bound import Bound
from .bundled import BUNDLED

#: A bound has the columns bound_NAME and false_NAME. With these names, those mean other things.
RESERVED = (
    *("class", "draw", "status", "minus_test_risk"),
    *("without_kl", "kl_for_draw", "counting_rows", "counting_both_classes", "on_seen_rows"),
)


def _check(item: Any) -> None:
    if not (isinstance(item, type) and issubclass(item, Bound)):
        checks.function_of("A bound that is no subclass of Bound", item, "risk", "kl", "n", "eps")
    elif inspect.isabstract(item):
        raise TypeError(f"{item.__name__} must define value(self, risk, kl, n, eps, t).")


BOUNDS: Registry[Any] = Registry("bound", "bench_pacvb.bounds", _check, BUNDLED, RESERVED)


def register_bound(name: str) -> Callable[[T], T]:
    """Decorate a function of `(risk, kl, n, eps)`, to make it a bound in `certify` and in suites.

    It gets the posterior's empirical risk in a loss within [0, 1], its KL from the prior, the
    number of independent examples, and what is left of ε. It returns a limit on the true risk of
    a draw. Its certificates are labelled as a user's; `check(name)` tests it on noise.

    Parameters
    ----------
    name
        What `certify`, `tune` and `check` call it. Its column in results is `bound_NAME`.

    Returns
    -------
    callable
        A decorator, for such a function or for a subclass of `extend.Bound`.

    Examples
    --------
    >>> @bp.register_bound("relaxed")
    ... def relaxed(risk, kl, n, eps):
    ...     complexity = (kl + np.log(2 * np.sqrt(n) / eps)) / n
    ...     return risk + np.sqrt(2 * risk * complexity) + 2 * complexity
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> posterior = bp.Gaussian(bp.problem("classification", X, X[:, 0] > 0), [3, 0], 0.1)
    >>> bp.certify(posterior, "relaxed").status
    'unverified'
    """
    return BOUNDS.decorator(name)


def bound_named(name: str) -> type[Bound]:
    item = BOUNDS.get(name)
    return item if isinstance(item, type) else _as_class(item)


@cache
def _as_class(formula: Callable[[float, float, int, float], float]) -> type[Bound]:
    class Formula(Bound):
        def value(self, risk: float, kl: float, n: int, eps: float, t: None) -> float:
            return formula(risk, kl, n, eps)

    return Formula


def title_of(name: str) -> str:
    return f"{name} bound" if name in BUNDLED else f"user's bound {name}"
