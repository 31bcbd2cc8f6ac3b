"""Score candidates along warm-started paths of λ, by their bound or by cross-validation."""

import inspect
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._support.progress import tracked
from ..bounds.certificate import NoBound
from ..bounds.certify import certify
from ..core.backend import configure
from ..core.errors import Diverged
from ..core.problem import Problem
from ..core.tuning_history import Trial
from ..fitting import fit
from ..posteriors.base import Posterior
from ..priors.informed_factor import InformedFactorPrior
from ..problems.evaluation import metrics_of_mean
from ..problems.examples import with_examples
from .folds import folds_of

# Steps up the default path of λ on which the bound may rise before the path is left.
_PATIENCE = 3


class Found(NamedTuple):
    trials: list[Trial]
    best: Trial
    #: The best candidate's fit, if it was made on all the examples.
    posterior: Posterior | None = None


def with_variance(problem: Problem, variance: float | None) -> Problem:
    return problem if variance is None else problem.with_prior(variance)


class Search:
    """Its fits take their seeds from `rng`, so none shares its noise with the final run."""

    def __init__(
        self, backend: str, effort: float, settings: Mapping[str, Any], rng: np.random.Generator
    ) -> None:
        self._backend, self._effort, self._settings, self._rng = backend, effort, settings, rng
        self._takes_init = "init" in inspect.signature(configure(backend, settings).fit).parameters
        self._failure: ValueError | None = None

    def fit(self, problem: Problem, init: Posterior | None = None) -> Posterior:
        seed = int(self._rng.integers(2**62))
        return fit(
            problem, self._backend, seed=seed, effort=self._effort, init=init, **self._settings
        )

    def start_from(self, earlier: Posterior | None) -> Posterior | None:
        """That fit, if the next can start there. A matrix's shrunken columns never grow back."""
        if earlier is None or earlier.problem.has_symmetries:
            return None
        return earlier if self._takes_init and earlier.is_good_start else None

    def _path(
        self, problem: Problem, lams: Sequence[float]
    ) -> Iterator[tuple[float, Posterior | None]]:
        """A fit at each λ, or None where it diverged."""
        init = None
        for lam in tracked(lams, "values of λ"):
            try:
                posterior = self.fit(problem.with_lam(lam), init)
            except Diverged as error:
                self._failure, init = error, None
                yield lam, None
                continue
            yield lam, posterior
            init = self.start_from(posterior)

    def by_bound(
        self,
        problem: Problem,
        lams: Sequence[float],
        variances: Sequence[float | None],
        bound: str,
        eps: float,
        *,
        stops_early: bool,
    ) -> Found:
        trials: list[Trial] = []
        kept = None
        for variance in tracked(variances, "priors"):
            scores: list[float] = []
            for lam, posterior in self._path(with_variance(problem, variance), lams):
                scores.append(self._bound(posterior, bound, eps))
                trials.append(Trial(lam, variance, scores[-1]))
                if min(trials, key=_score) is trials[-1]:
                    kept = posterior
                if stops_early and _has_turned(scores, problem):
                    break
        return Found(trials, self._best(trials), kept)

    def _bound(self, posterior: Posterior | None, bound: str, eps: float) -> float:
        if posterior is None:
            return math.inf
        try:
            return certify(posterior, bound, eps, allow_estimate=True).value
        except NoBound as error:
            if posterior.kl is not None:  # no other candidate would have a bound either
                raise
            self._failure = error
            return math.inf

    def by_cross_validation(
        self, problem: Problem, lams: Sequence[float], variances: Sequence[float | None], folds: int
    ) -> Found:
        problem = with_examples(problem)
        errors, count = np.zeros((len(variances), len(lams))), problem.example_count
        for held_out in tracked(folds_of(problem, folds, self._rng), "folds"):
            rest = problem.subset(np.setdiff1d(np.arange(problem.size), held_out))
            unseen = problem.subset(held_out)
            scaled_lams = [lam * rest.example_count / count for lam in lams]
            for row, variance in zip(errors, variances, strict=True):
                path = self._path(with_variance(rest, variance), scaled_lams)
                row += [_error(unseen, fitted) * unseen.example_count / count for _, fitted in path]
        trials = [
            Trial(lam, variance, float(error))
            for variance, row in zip(variances, errors, strict=True)
            for lam, error in zip(lams, row, strict=True)
        ]
        return Found(trials, self._best(trials))

    def _best(self, trials: list[Trial]) -> Trial:
        best = min(trials, key=_score)
        if self._failure is not None and best.score == math.inf:
            raise self._failure
        return best


def _score(trial: Trial) -> float:
    """Rounded, so that the earlier of two equal error counts wins whatever their last bits."""
    return round(trial.score, 12)


def _has_turned(scores: list[float], problem: Problem) -> bool:
    """A bound that cannot beat a constant may still do so at a larger λ, past a hump.

    An informed matrix has no hump, and its fits at a large λ are slow.
    """
    best = min(scores)
    is_useful = problem.constant_risk is None or best < problem.constant_risk
    is_useful |= isinstance(problem.prior, InformedFactorPrior)
    return is_useful and len(scores) > _PATIENCE and min(scores[-_PATIENCE:]) > best


def _error(unseen: Problem, posterior: Posterior | None) -> float:
    if posterior is None:
        return math.inf
    if metrics := metrics_of_mean(unseen, posterior):
        return next(iter(metrics.values()))
    return posterior.mean_risk(unseen, certified=False).value
