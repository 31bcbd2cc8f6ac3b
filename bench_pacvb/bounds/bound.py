"""`Bound`: what a bound must give. `certify` does the rest, and keeps the account of ε."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from ..core.problem import Problem
from .budget import Budget
from .subjects import RISK_OF_DRAW, Subject


class Bound(ABC):
    """A bound on the true risk of a draw, for when a formula of four numbers is not enough.

    Subclass it for a bound that has a temperature, or that holds on some problems only.

    Parameters
    ----------
    problem
        The examples that are being certified. `certify` passes it, and it is kept as `problem`.

    Examples
    --------
    >>> @bp.register_bound("linear")
    ... class Linear(bp.extend.Bound):
    ...     def temperatures(self, n):
    ...         return [n / 4**k for k in range(4)]
    ...     def value(self, risk, kl, n, eps, t):
    ...         return risk + t / (8 * n) + (kl - np.log(eps)) / t
    >>> all(finding.passed for finding in bp.check("linear"))
    True
    """

    subject: ClassVar[Subject] = RISK_OF_DRAW
    uses_kl: ClassVar[bool] = True

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def value(self, risk: float, kl: float, n: int, eps: float, t: Any) -> float:
        """The formula.

        Parameters
        ----------
        risk, kl, n, eps
            As for `register_bound`.
        t
            One of `temperatures`, or the `t` given to `certify`. None if there are none.

        Returns
        -------
        float
            At least the true risk, with probability 1 − eps.

        Examples
        --------
        >>> class Linear(bp.extend.Bound):
        ...     def value(self, risk, kl, n, eps, t):
        ...         return risk + 1 / (8 * n**0.5) + (kl - np.log(eps)) / n**0.5
        >>> problem = bp.problem("classification", [[1.0], [-1.0]] * 50, [1, 0] * 50)
        >>> print(round(Linear(problem).value(0.1, 2.0, 100, 0.05, None), 3))
        0.612
        """

    def temperatures(self, n: int) -> Sequence[float]:
        """The values of t to try. They share ε equally, and must not depend on the data.

        Parameters
        ----------
        n
            The number of independent examples.

        Returns
        -------
        sequence of float
            Empty by default, for a bound with no temperature.

        Examples
        --------
        >>> @bp.register_bound("two temperatures")
        ... class Linear(bp.extend.Bound):
        ...     def temperatures(self, n):
        ...         return [n**0.5, n]
        ...     def value(self, risk, kl, n, eps, t):
        ...         return risk + t / (8 * n) + (kl - np.log(eps)) / t
        >>> problem = bp.problem("classification", [[1.0], [-1.0]] * 50, [1, 0] * 50)
        >>> bp.certify(bp.Gaussian(problem, [2.0], 0.5), "two temperatures").spent
        {'the choice among 2 values of t': 0.025, 'the bound itself': 0.025}
        """
        return ()

    def refusal(self) -> str | None:
        """Why the bound does not apply to its problem.

        Returns
        -------
        str or None
            The end of the sentence "No bound applies: ...", or None if it applies.

        Examples
        --------
        >>> class ForMany(bp.extend.Bound):
        ...     def refusal(self):
        ...         return "it needs 8 examples" if self.problem.independent_examples < 8 else None
        ...     def value(self, risk, kl, n, eps, t):
        ...         return risk + np.sqrt((kl + np.log(2 * n**0.5 / eps)) / (2 * n))
        >>> ForMany(bp.problem("classification", [[1.0], [-1.0]], [1, 0])).refusal()
        'it needs 8 examples'
        """
        return None

    def is_tried_in_suites(self) -> bool:
        """Whether a suite tries the bound on its problem, and notes any refusal.

        Returns
        -------
        bool
            True by default. `certify` does not ask.

        Examples
        --------
        >>> class ForClassifiers(bp.extend.Bound):
        ...     def is_tried_in_suites(self):
        ...         return self.problem.classes is not None
        ...     def value(self, risk, kl, n, eps, t):
        ...         return risk + np.sqrt((kl + np.log(2 * n**0.5 / eps)) / (2 * n))
        >>> ForClassifiers(bp.problem("ranking", [[1.0], [-1.0]], [1, 0])).is_tried_in_suites()
        False
        """
        return True


def lowest_value(
    bound: Bound, name: str, risk: float, kl: float, budget: Budget, t: float | None = None
) -> float:
    """The bound at `t`, or at the best of its temperatures, which `budget` then pays for."""
    n = bound.problem.independent_examples
    grid: list[float | None] = list(bound.temperatures(n))
    if t is not None:
        if not grid:
            raise ValueError(f"The {name} bound has no temperature t.")
        budget.assume(f"t = {t:g} was fixed before the data were seen.")
        grid = [t]
    elif len(grid) == 1:
        budget.assume(f"t = {grid[0]:g} was set without looking at these examples.")
    elif grid:
        budget.split_among(len(grid), "values of t")
        budget.assume(f"t is the best of {len(grid)} values set by N, which share ε equally.")
    values = [bound.value(risk, kl, n, budget.remaining, each) for each in grid or [None]]
    for value in values:
        number = np.asarray(value)
        if number.shape or number.dtype.kind not in "fiu" or not number >= 0:
            raise ValueError(
                f"The bound {name!r} must return a number of at least 0, but gave {value!r} at "
                f"risk = {risk:g}, kl = {kl:g}, n = {n}, eps = {budget.remaining:g}."
            )
    return float(min(bound.subject.ceiling, *values))
