"""An estimator's `posterior_`, which takes the user's own rows and is pickled without any."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._support.constants import is_bundled
from ..bounds.certificate import NoBound
from ..core.capabilities import Average
from ..core.problem import Problem
from ..core.tuning_history import Trial
from ..data.reading.preparation import Preparation
from ..models.function import Function
from ..posteriors.base import Draw, Posterior
from ..posteriors.divergence import Divergence, unknown
from ..priors.base import PRIORS
from ..problems.assembly.problem import Assembled
from ..saving.archive import description_of, posterior_in
from ..saving.container import packed, unpacked
from .dependence import Dependence
from .tables import TableReader

_PICKLED = "a pickled estimator keeps no rows. It keeps its certificate_"


class EstimatorPosterior(Posterior):
    """The posterior `fitted` on prepared rows. With a `refusal`, it has no PAC-Bayes bound."""

    #: What was found in the rows of the fit. Like them, it is not pickled.
    dependence = Dependence()

    def __init__(self, fitted: Posterior, reader: TableReader, refusal: str | None = None) -> None:
        super().__init__(fitted.problem)
        self.fitted, self.reader, self.refusal = fitted, reader, refusal
        self.trials, self.mean = fitted.trials, fitted.mean
        self.units = fitted.units = reader.preparation.units_for(fitted.problem)

    def __repr__(self) -> str:
        return f"<An estimator's {type(self.fitted).__name__} posterior, d = {len(self.mean)}>"

    def to_plain(self) -> dict[str, Any]:
        """What `Unpickled` takes. It holds no row, and names no class of ours but `Function`."""
        assert isinstance(self.problem, Assembled)
        prior, model = self.problem.prior, self.problem.model
        # A pickle can hold a user's own model, which need not be registered.
        is_users = type(model) is Function or not is_bundled(type(model))
        return {
            "saved": packed(description_of(self.fitted, with_model=not is_users)),
            "model": model if is_users else None,
            "lam": self.problem.lam,
            "prior": prior if self.problem.has_users_code else PRIORS.described(prior),
            "reader": self.reader.to_plain(),
            "refusal": self.refusal or _PICKLED,
            "trials": [trial._asdict() for trial in self.trials],
            "divergence": self.divergence._asdict(),
            "risk": self.risk,
            "digest": self.digest,
            "alarms": self.alarms,
            "diagnostics": self.diagnostics,
        }

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Unpickled, (self.to_plain(),)

    @property
    def covariance(self) -> np.ndarray:
        return self.fitted.covariance  # type: ignore[attr-defined]

    @cached_property
    def alarms(self) -> tuple[str, ...]:
        return self.fitted.alarms

    @cached_property
    def diagnostics(self) -> dict[str, float]:
        return self.fitted.diagnostics

    @cached_property
    def digest(self) -> str:
        return self.fitted.digest

    def _inputs(self, X: Any) -> np.ndarray:
        return self.reader(self.reader.without_ones(X))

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
        return self.fitted.divergence_at(theta) if self.refusal is None else unknown(self.refusal)

    def mean_risk(self, problem: Problem, *, certified: bool) -> Average:
        if certified and self.refusal is not None:
            raise NoBound(self.refusal)
        return self.fitted.mean_risk(problem, certified=certified)

    def for_saving(self) -> tuple[Posterior, Preparation]:
        if self.reader.transformer is not None:
            raise ValueError("bp.save cannot hold a transformer. Keep the estimator with joblib.")
        return self.fitted, self.reader.preparation

    def mean_of(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        return self.fitted.mean_of(function)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        return self.fitted.summary(level)

    def to_arviz(self, draws: int = 4000, seed: int = 0) -> Any:
        return self.fitted.to_arviz(draws, seed)


class Unpickled(EstimatorPosterior):
    """It predicts and samples alike, and remembers what took the rows to compute."""

    def __init__(self, plain: dict[str, Any]) -> None:
        description, members = unpacked(plain["saved"])
        if plain.get("model") is not None:
            description["blank"]["options"]["model"] = plain["model"]
        fitted = posterior_in(description, members, None)
        fitted.problem.lam, fitted.problem.prior = plain["lam"], PRIORS.build(plain["prior"])
        super().__init__(fitted, TableReader.from_plain(**plain["reader"]), plain["refusal"])
        self.trials = tuple(Trial(**fields) for fields in plain["trials"])
        self.risk, self.divergence = plain["risk"], Divergence(**plain["divergence"])
        self.alarms, self.diagnostics = plain["alarms"], plain["diagnostics"]
        if "digest" in plain:  # what was restored may round otherwise, or be draws of the law
            self.digest = plain["digest"]


class EstimatorDraw(Draw):
    """A draw that takes the user's own rows."""

    _source: EstimatorPosterior

    @property
    def fitted(self) -> Draw:
        """The same predictor, for prepared rows."""
        return Draw(self._source.fitted, self.theta, self.number)

    def __reduce__(self) -> tuple[Any, ...]:
        return EstimatorDraw, (self._source, self.theta, self.number), {"risk": self.risk}

    def _inputs(self, X: Any) -> np.ndarray:
        return self._source._inputs(X)

    def for_saving(self) -> tuple[Posterior, Preparation]:
        return self.fitted, self._source.for_saving()[1]
