"""What every posterior offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from .._support import checks
from .._support.numerics import blocks, full_precision, random_stream, theta_blocks
from ..core.assessment import Assessment
from ..core.capabilities import Average
from ..core.errors import Diverged
from ..core.problem import Problem
from ..data.coefficients import Coefficients
from ..distributions.normal import Normal
from .alarms import from_diagnostics
from .guards import Witness, checked_scores, refuse_nan

if TYPE_CHECKING:
    from ..core.tuning_history import Trial
    from .draw import Draw

KLStatus = Literal["exact", "certified", "estimated", "unknown"]

_STAND_IN_DRAWS = 2000


class Divergence(NamedTuple):
    """The KL from the prior, how far it can be trusted, and a sampler's estimate of log Z."""

    kl: float | None
    status: KLStatus
    log_z: float | None = None
    why_unknown: str = ""
    alarms: tuple[str, ...] = ()


class Posterior(ABC):
    """A distribution over θ. Whatever derives from it is computed on first use, off the clock."""

    #: The posteriors at lower λ that the same run passed through, if it was asked to keep them.
    path: tuple["Posterior", ...] = ()
    #: The values of λ and of the prior variance that `tune` tried, with their scores.
    trials: tuple["Trial", ...] = ()
    #: From θ to the user's own coefficients, if the features were prepared.
    units: Coefficients | None = None

    def __init__(
        self, problem: Problem, alarms: Iterable[str], diagnostics: Mapping[str, float] | None
    ) -> None:
        if not isinstance(problem, Problem):
            raise TypeError(f"A posterior needs its problem first, not {type(problem).__name__}.")
        self.problem = problem
        self._witness = Witness(problem) if problem.has_users_code else None
        self._alarms = (alarms,) if isinstance(alarms, str) else tuple(alarms)
        self._draw_numbers: dict[int, int] = {}
        self._diagnostics = {name: float(value) for name, value in (diagnostics or {}).items()}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} posterior of {self.problem!r}>"

    @property
    @abstractmethod
    def mean(self) -> np.ndarray: ...

    @abstractmethod
    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray: ...

    @abstractmethod
    def _divergence(self) -> Divergence: ...

    @abstractmethod
    def mean_risk(self, problem: Problem, *, certified: bool) -> Average:
        """The mean of `risk` or `certified_risk` of a problem, such as the one on the test rows."""

    @cached_property
    def divergence(self) -> Divergence:
        self._refuse_changed_problem()
        return self._divergence()

    @cached_property
    def risk(self) -> float:
        """The mean empirical risk, in the fitted loss."""
        self._refuse_changed_problem()
        return self.mean_risk(self.problem, certified=False).value

    @cached_property
    def certified_risk(self) -> Average:
        self._refuse_changed_problem()
        return self.mean_risk(self.problem, certified=True)

    def _refuse_changed_problem(self) -> None:
        if self._witness is not None:
            self._witness.refuse_if_changed(self.problem)

    @property
    def kl(self) -> float | None:
        return self.divergence.kl

    @property
    def kl_status(self) -> KLStatus:
        return self.divergence.status

    @property
    def free_energy(self) -> float | None:
        """λ·risk + KL; for a sampler, −log Ẑ. None where the KL is unknown."""
        if self.divergence.log_z is not None:
            return -self.divergence.log_z
        return None if self.kl is None else self.problem.lam * self.risk + self.kl

    @property
    def alarms(self) -> tuple[str, ...]:
        """Signs that the fit is not to be trusted, in words."""
        return (*self._alarms, *from_diagnostics(self._diagnostics), *self.divergence.alarms)

    @property
    def diagnostics(self) -> dict[str, float]:
        return dict(self._diagnostics)

    def assessment(self) -> Assessment:
        """Columns and figures for the report about how the fit went."""
        return Assessment()

    def sample(self, count: int, seed: int = 0) -> np.ndarray:
        """Independent draws of θ, as a (count, d) array."""
        rng = random_stream(checks.whole_number("seed", seed, least=0), "posterior")
        return self._draw(checks.whole_number("count", count), rng)

    def draw(self, seed: int = 0) -> "Draw":
        """One ordinary predictor, which `bp.certify` can certify by itself.

        Parameters
        ----------
        seed
            The same seed gives the same predictor. The certificate of the k-th distinct seed
            spends ε/k(k+1), so that all of them hold at once.

        Returns
        -------
        Draw
            With `theta`, `predict` and `decision_function`. `bp.save` takes it.

        Examples
        --------
        >>> one = posterior.draw(seed=0)
        >>> one.predict(X), bp.certify(one).value
        """
        from .draw import Draw  # which is itself a posterior

        seed = checks.whole_number("seed", seed, least=0)
        number = self._draw_numbers.setdefault(seed, len(self._draw_numbers) + 1)
        return Draw(self, self._draw(1, random_stream(seed, "deployed draw"))[0], number)

    def divergence_at(self, theta: np.ndarray) -> Divergence:
        """What stands for the KL in the certificate of one draw: log ρ(θ)/π(θ)."""
        from .rounding import divergence_from_log_z

        whole = self.divergence
        if whole.log_z is None:
            reason = whole.why_unknown or "this kind of posterior has no density"
            return Divergence(None, "unknown", why_unknown=reason)
        risk = float(risks_of(self.problem, theta[None])[0])
        own = divergence_from_log_z(self.problem, whole.log_z, risk, whole.status, theta[None])
        return own._replace(log_z=None)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A table of the coefficients, by name and in the user's units.

        Parameters
        ----------
        level
            The posterior probability of each central interval.

        Returns
        -------
        pandas.DataFrame
            A row a coefficient, with the columns `mean`, `sd`, `low` and `high`.

        Examples
        --------
        >>> bp.fit(bp.problem("regression", frame, y), "exact").summary(level=0.9)
        """
        if self.problem.has_symmetries:
            raise ValueError(
                "The coordinates of this problem's θ can be swapped or flipped with no change to a "
                "prediction, so they have no intervals. Summarise predictions instead."
            )
        return self._summary(checks.fraction("level", level))

    def _summary(self, level: float) -> pd.DataFrame:
        return self._coefficients.of_points(*self._support(), level)

    def to_arviz(self, draws: int = 4000, seed: int = 0) -> Any:
        """Draws of the coefficients of `summary`, for ArviZ.

        Parameters
        ----------
        draws, seed
            For `sample`. Markov chains are given as they ran instead.

        Returns
        -------
        xarray.DataTree
            Its `posterior` has `theta`, along `chain`, `draw` and `coefficient`.

        Examples
        --------
        >>> arviz.plot_forest(posterior.to_arviz())
        """
        return self._coefficients.for_arviz(self._as_chains(draws, seed))

    def _as_chains(self, draws: int, seed: int) -> np.ndarray:
        return self.sample(draws, seed)[None]

    @property
    def _coefficients(self) -> Coefficients:
        return self.units or Coefficients.plain(self.problem.coefficient_names)

    def _inputs(self, X: Any) -> np.ndarray:
        return self.problem.checked_inputs(self.problem.labelling.arranged(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """The posterior mean of the score."""
        inputs = self._inputs(X)
        if self._scores_at_mean:
            return checked_scores(self.problem, self.mean[None], inputs)[0]
        return self._averaged(inputs, lambda scores: scores)

    def predict(self, X: Any) -> np.ndarray:
        """The mean score as a label; or its value, within the label range if one is declared."""
        return self.problem.predictions(self.decision_function(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """The vote's share for the negative and for the positive class, as two columns."""
        if self.problem.classes is None:
            raise ValueError("This problem does not predict classes: use decision_function.")
        share = self.positive_share(X)
        if share.ndim > 1:
            raise ValueError(
                f"predict_proba needs one score an example, and {type(self.problem).__name__} "
                f"gives scores of shape {share.shape[1:]}: use decision_function."
            )
        return np.column_stack([1 - share, share])

    def positive_share(self, X: Any) -> np.ndarray:
        """The posterior probability of a score that is not negative."""
        inputs = self._inputs(X)
        return self._averaged(inputs, lambda scores: scores >= 0).clip(0, 1)

    def mean_of(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The mean of a batched function of θ; from draws, unless the posterior is on points."""
        theta, weights = self._support()
        return _weighted_mean(weights, function(theta))

    def for_saving(self) -> tuple["Posterior", Any]:
        """What `save` writes, and how the user's inputs become its problem's, if they differ."""
        return self, None

    def as_normal(self) -> Normal:
        """A normal with this posterior's moments, for another fit to start from."""
        return Normal.from_draws(*self._support())

    @property
    def _scores_at_mean(self) -> bool:
        return self.problem.has_linear_scores

    def _support(self) -> tuple[np.ndarray, np.ndarray]:
        """Weighted points that stand for the posterior."""
        return self.sample(_STAND_IN_DRAWS), np.full(_STAND_IN_DRAWS, 1 / _STAND_IN_DRAWS)

    def weighted_points(self) -> tuple[np.ndarray, np.ndarray]:
        """Weighted points that need only get mean scores and votes right."""
        return self._support()

    def _averaged(self, inputs: np.ndarray, of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        theta, weights = self.weighted_points()
        parts = blocks(len(inputs), len(theta))
        scores = (checked_scores(self.problem, theta, inputs[part]) for part in parts)
        return np.concatenate([_weighted_mean(weights, of(part)) for part in scores])


def _weighted_mean(weights: np.ndarray, values: Any) -> np.ndarray:
    """Over the first axis. With three axes, `@` would sum over the second."""
    return np.tensordot(weights, values, axes=1)[()]


def risks_of(problem: Problem, theta: np.ndarray, *, certified: bool = False) -> np.ndarray:
    """In float64 and bounded memory, however plainly a plug-in has written its risk."""
    risk = problem.certified_risk if certified else problem.risk
    with full_precision():
        parts = [np.asarray(risk(theta[part])) for part in theta_blocks(len(theta), problem.size)]
    if np.isnan(joined := np.concatenate(parts)).any():
        refuse_nan(problem, theta)
    risks = fitted_array("risks", joined)
    if certified and not (risks.min() > -1e-9 and risks.max() < 1 + 1e-9):
        raise ValueError(f"{type(problem).__name__}.certified_risk must lie in [0, 1].")
    return risks


def fitted_array(name: str, values: Any) -> np.ndarray:
    """A backend's result as a read-only NumPy copy, which also waits for the device."""
    array = np.array(values, dtype=np.float64)
    if not np.isfinite(array).all():
        raise Diverged(f"There are NaN or infinite values in the {name}.")
    array.flags.writeable = False
    return array
