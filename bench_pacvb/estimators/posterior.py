"""An estimator's `posterior_`, which takes the user's own rows and is pickled without any."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..bounds.certificate import NoBound
from ..core.capabilities import Average
from ..core.problem import Problem
from ..data.coefficients import Coefficients
from ..data.reading.preparation import Preparation as SavedPreparation
from ..data.reading.schema import Task
from ..posteriors.base import Draw, Posterior
from ..posteriors.divergence import Divergence, unknown
from ..posteriors.gaussian import Gaussian
from ..posteriors.particles import Particles
from ..problems.regression import Regression
from .preparation import Preparation

_PICKLED = "a pickled estimator keeps no rows. It keeps its certificate_"


class EstimatorPosterior(Posterior):
    """The posterior `fitted` on prepared rows. With a `refusal`, it has no PAC-Bayes bound."""

    units: Coefficients

    def __init__(
        self, fitted: Posterior, preparation: Preparation, refusal: str | None = None
    ) -> None:
        super().__init__(fitted.problem, (), None)
        self.fitted, self.preparation, self.refusal = fitted, preparation, refusal
        self.trials, self._mean = fitted.trials, fitted.mean
        centre = fitted.problem.centre if isinstance(fitted.problem, Regression) else 0.0
        self.units = fitted.units = preparation.design.units(centre)
        self._has_rows = True

    def __repr__(self) -> str:
        return f"<An estimator's {type(self.fitted).__name__} posterior, d = {len(self.mean)}>"

    def __getstate__(self) -> dict[str, Any]:
        if not self._has_rows:
            return vars(self)
        fitted = _without_rows(self.fitted)
        fitted.units = self.units
        return vars(self) | {
            "fitted": fitted,
            "problem": fitted.problem,
            "refusal": self.refusal or _PICKLED,
            "risk": self.risk,
            "divergence": self.divergence,
            "_alarms": self.alarms,
            "_diagnostics": self.diagnostics,
            "_has_rows": False,
        }

    @property
    def mean(self) -> np.ndarray:
        return self._mean

    @property
    def covariance(self) -> np.ndarray:
        return self.fitted.covariance  # type: ignore[attr-defined]

    @property
    def alarms(self) -> tuple[str, ...]:
        return self.fitted.alarms if self._has_rows else self._alarms

    @property
    def diagnostics(self) -> dict[str, float]:
        return self.fitted.diagnostics if self._has_rows else dict(self._diagnostics)

    def _inputs(self, X: Any) -> np.ndarray:
        return self.preparation(self.preparation.without_ones(X))

    def positive_share(self, X: Any) -> np.ndarray:
        return self.fitted.positive_share(self._inputs(X))

    def random_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.fitted.random_draws(count, rng)

    def draw(self, seed: int = 0) -> "EstimatorDraw":
        one = super().draw(seed)
        return EstimatorDraw(self, one.theta, one.number)

    def kl_from_prior(self) -> Divergence:
        return self.fitted.divergence

    def divergence_at(self, theta: np.ndarray) -> Divergence:
        if self.refusal is not None:
            return unknown(self.refusal)
        return self.fitted.divergence_at(theta)

    @property
    def certified_risk(self) -> Average:
        return self.mean_risk(self.problem, certified=True)

    def mean_risk(self, problem: Problem, *, certified: bool) -> Average:
        if certified and self.refusal is not None:
            raise NoBound(self.refusal)
        return self.fitted.mean_risk(problem, certified=certified)

    def for_saving(self) -> tuple[Posterior, SavedPreparation]:
        task: Task = "numbers" if isinstance(self.problem, Regression) else "classes"
        return self.fitted, self.preparation.for_saving(task)

    def mean_of(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return self.fitted.mean_of(function)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        return self.fitted.summary(level)

    def to_arviz(self, draws: int = 4000, seed: int = 0) -> Any:
        return self.fitted.to_arviz(draws, seed)


class EstimatorDraw(Draw):
    """A draw that takes the user's own rows."""

    _source: EstimatorPosterior
    units: Coefficients

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return EstimatorDraw, (self._source, self.theta, self.number)

    @property
    def fitted(self) -> Draw:
        """The same predictor, for prepared rows."""
        return Draw(self._source.fitted, self.theta, self.number)

    def _inputs(self, X: Any) -> np.ndarray:
        return self._source._inputs(X)

    def positive_share(self, X: Any) -> np.ndarray:
        return self.fitted.positive_share(self._inputs(X))

    def for_saving(self) -> tuple[Posterior, SavedPreparation]:
        return self.fitted, self._source.for_saving()[1]


def _without_rows(fitted: Posterior) -> Posterior:
    """It predicts and samples alike."""
    whole: Any = fitted.problem
    inputs, labels, options = whole.without_examples()
    blank = type(whole)(inputs, labels, **options)
    blank.prior, blank.lam = whole.prior, whole.lam
    if isinstance(fitted, Gaussian):
        return Gaussian.from_normal(blank, fitted.as_normal())
    theta, weights = fitted.weighted_points()
    return Particles(blank, theta[weights > 0], np.log(weights[weights > 0]))
