"""The exact cases, and the statistics by which a posterior is compared with the truth."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from .._support.numerics import full_precision, random_stream
from ..core.problem import PROBLEMS, Problem, problem
from ..posteriors.exact import Solution
from ..posteriors.guards import checked_scores, risks_of
from ..priors.gaussian import GaussianPrior
from ..problems.solutions import by_quadrature
from ..references import design, references
from ..references.truth import is_solvable
from .models import by_prior_draws, kernel_case, network_case, single_index_case
from .three_classes import by_contrasts, three_classes

_TRUE_DRAWS = 100_000
_PLANES = 5
STATISTICS = ("the risk", "the length of θ", "a prediction", "another prediction")


class ExactCase:
    """`solutions` are those of the independent blocks of θ, of which most cases have one."""

    def __init__(self, case: Problem, *solutions: Solution) -> None:
        self.problem, self.log_z = case, sum(each.log_z for each in solutions)
        probes = case.probe_inputs(2)
        self._probes = None if probes is None else case.checked_inputs(probes)
        rng = random_stream(0, "true draws")
        true = self._raw_statistics(np.hstack([each.draw(_TRUE_DRAWS, rng) for each in solutions]))
        self._mean, self._deviation = true.mean(axis=0), true.std(axis=0)
        self._bounded_mean = np.tanh((true - self._mean) / self._deviation).mean(axis=0)
        #: The truth's own standard error, in the units of `statistics`.
        self.error = _TRUE_DRAWS**-0.5

    def _raw_statistics(self, theta: np.ndarray) -> np.ndarray:
        if self._probes is None:
            scores = theta[:, [0, -1]]
        else:  # of a vector of scores, the first
            scores = checked_scores(self.problem, theta, self._probes)
            scores = scores.reshape(*scores.shape[:2], -1)[..., 0]
        return np.column_stack(
            [risks_of(self.problem, theta), np.linalg.norm(theta, axis=1), scores]
        )

    def statistics(self, theta: np.ndarray) -> np.ndarray:
        """A row for each θ. Under the Gibbs posterior each column has mean 0 and deviation 1."""
        return (self._raw_statistics(theta) - self._mean) / self._deviation

    def bounded_statistics(self, theta: np.ndarray) -> np.ndarray:
        """Also of mean 0, with tails that cannot spoil a standard error."""
        return np.tanh(self.statistics(theta)) - self._bounded_mean


class Candidate(NamedTuple):
    """A case that is solved only once a check reaches it."""

    name: str
    problem: Problem
    solved: Callable[[], ExactCase]


def _candidate(
    name: str, case: Problem, solve: Callable[[Problem], Solution], blocks: list[Problem]
) -> Candidate:
    @cache
    def solved() -> ExactCase:
        with full_precision():
            return ExactCase(case, *map(solve, blocks))

    return Candidate(name, case, solved)


def _own_solution(case: Problem) -> Solution:
    return case.solve().solution  # type: ignore[attr-defined]


def _five_planes() -> Candidate:
    """Ten dimensions that split into independent planes. Adaptation's bias hides in just two."""
    inputs, labels = design("plane")
    parts, lam = np.array_split(np.arange(len(labels)), _PLANES), 5.0
    planes = [problem("classification", inputs[p], labels[p], loss="hinge", lam=lam) for p in parts]
    table = block_diag(*(inputs[part] for part in parts))
    whole = problem("classification", table, labels, loss="hinge", lam=_PLANES * lam)
    return _candidate("five-planes/classification/hinge", whole, _own_solution, planes)


def exact_cases() -> list[Candidate]:
    own = (_own_case(name, kind) for name, kind in PROBLEMS.working().items())
    return [*_bundled_cases(), *filter(None, own)]


@cache
def _own_case(name: str, kind: type[Problem]) -> Candidate | None:
    if (case := kind.check_case()) is None:
        return None
    if case.dimension > 2 or not isinstance(case.prior, GaussianPrior):
        raise ValueError(f"The check_case of {name} must have a GaussianPrior, with d ≤ 2.")
    return _candidate(name, case, lambda block: by_quadrature(block).solution, [case])


@cache
def _bundled_cases() -> list[Candidate]:
    with full_precision():
        cases = [_five_planes()]
        for name, reference in references().items():
            if is_solvable(built := reference.build()):
                cases.append(_candidate(name, built, _own_solution, [built]))
        name, case = "three-classes/classification/cross-entropy", three_classes()
        cases.append(_candidate(name, case, by_contrasts, [case]))
        for name, case, solve in [
            ("kernel/classification/hinge", kernel_case(), _own_solution),
            ("network/classification/cross-entropy", network_case(), by_prior_draws),
            ("single-index/regression/squared", single_index_case(), by_prior_draws),
        ]:
            cases.append(_candidate(name, case, solve, [case]))
    return cases
