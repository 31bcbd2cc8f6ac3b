"""A bound's coverage on pure noise, where a posterior can only overfit. Nothing is simulated."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy import stats

from ..bounds.bound import lowest_value
from ..bounds.budget import Budget
from ..bounds.certificate import NoBound
from ..bounds.formulas import binary_kl
from ..bounds.progressive import RISK_OF_A_STAGE
from ..bounds.registry import bound_named
from ..bounds.subjects import ERROR_OF_VOTE, HINGE_RISK, RISK_OF_DRAW, RISK_OF_MEAN
from ..core.problem import problem
from .verdict import Verdict

#: From an empirical risk, a KL and ε to the bound, at a fixed n.
Limit = Callable[[float, float, float], float]

_EPS = (0.2, 0.05, 1e-6)
_TRUE_RISKS = np.array([0.001, 0.003, *np.arange(1, 100) / 100])
_ROUNDING = 1e-9


def _luckiest(limit: Limit, n: int, sizes: tuple[float, ...] = (1, 3, 100, 1e10, 1e50)) -> Verdict:
    """Each of M predictors errs independently, at one rate. The posterior is any one of them.

    Its KL is log M, and its errors are binomial, so the chance that one has a false bound is exact.
    """
    errors, worst = np.arange(n + 1), (-1.0, "")
    chances = stats.binom.pmf(errors, n, _TRUE_RISKS[:, None])
    for size, eps in itertools.product(sizes, _EPS):
        limits = np.array([limit(count / n, math.log(size), eps) for count in range(n + 1)])
        of_one = (chances * (limits < _TRUE_RISKS[:, None] - _ROUNDING)).sum(axis=1)
        of_any = -math.expm1(size * math.log1p(-min(of_one.max(), 1 - _ROUNDING)))
        where = f"among {size:g} of true risk {_TRUE_RISKS[of_one.argmax()]:g}"
        detail = f"at worst false with probability {of_any:.3g} at ε = {eps:g}, {where}"
        worst = max(worst, (of_any / eps, detail))
    return Verdict("luckiest predictor", worst[0] <= 1 + _ROUNDING, worst[1])


def _one_predictor(limit: Limit, n: int) -> Verdict:
    return _luckiest(limit, n, sizes=(1,))._replace(claim="one predictor")


def _tilted(limit: Limit, n: int) -> Verdict:
    """The prior errs on each example with chance p, and its Gibbs posterior with chance q < p.

    That posterior has a KL of n·kl(q‖p) and a true risk of p, whatever the data.
    """
    pairs = itertools.product((0.001, 0.01, 0.1, 0.3, 0.5, 0.9), (0, 0.1, 0.5, 0.8, 0.95, 0.99))
    return _always(limit, [(share * p, n * binary_kl(share * p, p), p) for p, share in pairs])


def _tilted_hinge(limit: Limit, n: int) -> Verdict:
    """Each example has a coordinate of its own, in which N(0, 1) is shifted towards its label."""

    def mean_hinge(shift: float) -> float:
        return (1 - shift) * stats.norm.cdf(1 - shift) + stats.norm.pdf(1 - shift)

    shifts = (0.01, 0.1, 0.3, 1.0, 3.0)
    return _always(limit, [(mean_hinge(m), n * m**2 / 2, mean_hinge(0)) for m in shifts])


def _always(limit: Limit, posteriors: list[tuple[float, float, float]]) -> Verdict:
    """Each (risk, KL, true risk) comes about on every data set, so its bound must hold."""
    for (risk, kl, truth), eps in itertools.product(posteriors, _EPS):
        if (value := limit(risk, kl, eps)) < truth - _ROUNDING:
            given = f"risk = {risk:.4g}, kl = {kl:.4g}, eps = {eps:g}"
            detail = f"always false: {value:.9g} at {given}, where the true risk is {truth:.9g}"
            return Verdict("Gibbs posteriors", False, detail)
    return Verdict("Gibbs posteriors", True, f"true for all {len(posteriors)}")


_SMALL, _LARGE = (10, 50, 300), (1000, 100_000)
_ON_A_DRAW = [*itertools.product([_luckiest], _SMALL), *itertools.product([_tilted], _LARGE)]
_EXPERIMENTS: dict[object, list[tuple[Callable[[Limit, int], Verdict], int]]] = {
    RISK_OF_DRAW: [*_ON_A_DRAW],
    ERROR_OF_VOTE: [*_ON_A_DRAW],
    HINGE_RISK: [(_tilted_hinge, n) for n in _SMALL + _LARGE],
    RISK_OF_A_STAGE: [(_one_predictor, n) for n in _SMALL],
    RISK_OF_MEAN: [(_one_predictor, n) for n in _SMALL],
}


def bound_verdicts(name: str) -> Iterator[tuple[str, Verdict]]:
    """Each with the name of its case."""
    kind, refusals = bound_named(name), []
    for experiment, n in (experiments := _EXPERIMENTS[kind.subject]):
        try:
            yield f"noise, n = {n}", experiment(_limit(name, n), n)
        except NoBound as error:
            refusals.append(error.reason)
        except Exception as error:
            yield f"noise, n = {n}", Verdict("runs", False, f"{type(error).__name__}: {error}")
    if len(refusals) == len(experiments):
        raise ValueError(f"{name} applies to no case, so it cannot be checked: {refusals[0]}.")


def _limit(name: str, n: int) -> Limit:
    noise = problem("classification", np.ones((n, 1)), np.arange(n) % 2, input_norm=1)
    bound = bound_named(name)(noise)
    if reason := bound.refusal():
        raise NoBound(reason)

    def limit(risk: float, kl: float, eps: float) -> float:
        value = lowest_value(bound, name, risk, kl, Budget(eps))
        # A vote may err twice as often as a draw, so half of its bound must cover a draw.
        return value / 2 if bound.subject is ERROR_OF_VOTE and value < 1 else value

    return limit
