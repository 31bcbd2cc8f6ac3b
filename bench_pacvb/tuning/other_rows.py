"""Setting examples aside, and fitting them in a way that owes nothing to the others."""

import math

import numpy as np

from ..core.capabilities import Continuous
from ..core.problem import Problem
from ..core.tuning_history import Forecast, TuningHistory
from ..posteriors.base import Posterior
from ..posteriors.guards import risks_of
from ..problems.examples import OnExamples
from ..problems.overlap import row_hashes
from .search import Search

# At the usual λ a fit leaves such weights at the prior, and its mean predicts worse.
_COLDER_WITH_IDLE_WEIGHTS = 8


def has_idle_weights(problem: Problem) -> bool:
    return bool(getattr(getattr(problem, "model", None), "has_idle_weights", False))


def for_prediction(problem: Problem) -> Problem:
    """At a λ at which its mean predicts well. Its own may have been chosen on other examples."""
    factor = _COLDER_WITH_IDLE_WEIGHTS if has_idle_weights(problem) else 1
    return problem.with_lam(factor * problem.usual_lam)


def predictor_of(fitted: Posterior) -> np.ndarray:
    """One θ. Unless the scores are linear in it, the mean θ may predict far worse than a draw."""
    return fitted.mean if fitted.problem.is_linear_in_theta else fitted.sample(1)[0]


def certified_risk_of(theta: np.ndarray, problem: Problem) -> float:
    return float(risks_of(problem, theta[None], certified=True)[0])


def dealt(problem: OnExamples, cuts: int | list[int], rng: np.random.Generator) -> list[np.ndarray]:
    """The rows of each part of the shuffled examples, which are cut as by `np.array_split`.

    Not stratified: that would make the parts depend on each other.
    """
    parts = np.array_split(rng.permutation(problem.example_count), cuts)
    return [problem.rows_of_examples(part) for part in parts]


def rows_set_aside(
    problem: OnExamples, name: str, share: float, rng: np.random.Generator
) -> list[np.ndarray]:
    """The rows of that share of the examples, and the others."""
    count = round(share * problem.example_count)
    if not 0 < count < problem.example_count:
        raise ValueError(f"{name}={share:g} of {counted(problem)} leaves one part empty.")
    return dealt(problem, [count], rng)


def informed_by(teacher: OnExamples, note: str) -> TuningHistory:
    return TuningHistory(
        notes=(note,),
        informants=(row_hashes(*teacher.examples()),),
        informing_groups=() if teacher.grouping is None else (teacher.grouping.keys,),
    )


def forecast_from(
    teacher: OnExamples, search: Search, eps: float, rng: np.random.Generator
) -> Forecast:
    """By two-fold cross-validation. A poor forecast loosens a bound, and never makes it false."""
    risks = []
    if teacher.example_count > 1 and teacher.offers(Continuous):
        try:
            halves = [teacher.subset(rows) for rows in dealt(teacher, 2, rng)]
        except ValueError:  # a half lacks a class, which ranking needs
            halves = []
        for fitted, unseen in zip(halves, reversed(halves), strict=True):
            theta = predictor_of(search.fit(for_prediction(fitted)))
            risks.append(certified_risk_of(theta, unseen))
    # Laplace's rule, since a few rows with no error promise no risk of 0.
    count = teacher.independent_examples if risks else 0
    return Forecast((count * sum(risks) / 2 + 1) / (count + 2), -math.log(eps))


def counted(problem: Problem, which: str = "") -> str:
    return f"{problem.example_count} {which}{'groups' if problem.has_groups else 'examples'}"
