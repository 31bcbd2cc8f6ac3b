"""The base class of what backends return, and one predictor drawn from it."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .._support import checks
from .._support.numerics import full_precision, random_stream
from ..core.assessment import Assessment
from ..core.capabilities import Average, Continuous
from ..core.problem import Problem
from ..core.tuning_history import Trial
from .alarms import from_diagnostics
from .divergence import Divergence, KLStatus, at_one_draw, checked_claim, from_log_ratios, unknown
from .guards import Witness, checked_shape, fitted_array, risks_of
from .monte_carlo import average_of_rounds
from .predictor import RandomPredictor

FRESH_DRAWS = 10_000
_DRAWS_OF_A_ROUND = 1000
_IDENTIFYING_DRAWS = 8
# Limits on the most that a certificate may take, which depends on the rows and the dimension.
_FEWEST_CERTIFIED_DRAWS, _MOST_CERTIFIED_DRAWS = 20_000, 400_000
_MOST_CERTIFIED_CELLS = 100_000_000


class Posterior(RandomPredictor):
    """A distribution over θ. Whatever derives from it is computed on first use, off the clock.

    A subclass defines `random_draws`, and then has a risk and predicts. With `log_density`, its KL
    is estimated and one draw can be certified. With an exact `kl_from_prior`, the whole of it can.
    With `to_saved` and `register_posterior`, it is saved as itself, and otherwise as its draws.

    Parameters
    ----------
    problem
        The very problem that the backend was given.
    alarms
        Signs that the fit is not to be trusted, in words.
    diagnostics
        Numbers about the fit, by name.

    Examples
    --------
    >>> class Cube(bp.extend.Posterior):
    ...     def random_draws(self, count, rng):
    ...         return rng.random((count, self.problem.dimension))
    ...
    ...     def log_density(self, theta):
    ...         return np.where(((theta >= 0) & (theta <= 1)).all(axis=1), 0.0, -np.inf)
    >>> cube = Cube(bp.problem("classification", [[-1.0], [1.0]], ["no", "yes"]))
    >>> cube.risk, cube.kl_status, bp.certify(cube.draw()).status
    (0.0, 'estimated', 'certified')
    """

    #: True for a sampler's points, which aim at the Gibbs posterior itself and vary with the seed.
    is_sample: ClassVar[bool] = False
    #: True for the result of `draw`.
    is_one_predictor: ClassVar[bool] = False
    #: False if the backend's next fit does better to start afresh than from this.
    is_good_start: ClassVar[bool] = True
    #: The posteriors at lower λ that the same run passed through, if it was asked to keep them.
    path: tuple["Posterior", ...] = ()
    #: The values of λ and of the prior variance that `tune` tried, with their scores.
    trials: tuple[Trial, ...] = ()

    def __init__(
        self,
        problem: Problem,
        alarms: Iterable[str] = (),
        diagnostics: Mapping[str, float] | None = None,
    ) -> None:
        if not isinstance(problem, Problem):
            raise TypeError(f"A posterior needs its problem first, not {type(problem).__name__}.")
        self.problem = problem
        self._witness = Witness(problem) if problem.has_users_code else None
        self._alarms = (alarms,) if isinstance(alarms, str) else tuple(alarms)
        self._diagnostics = {name: float(value) for name, value in (diagnostics or {}).items()}
        self._draw_numbers: dict[int, int] = {}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} posterior of {self.problem!r}>"

    def log_density(self, theta: np.ndarray) -> np.ndarray:
        """The normalised log density of `random_draws`, if a subclass knows it.

        Parameters
        ----------
        theta
            Of shape (count, d).

        Returns
        -------
        numpy.ndarray
            Of shape (count,), with −inf outside the support.
        """
        raise NotImplementedError(f"{type(self).__name__} defines no log_density(theta).")

    @property
    def has_density(self) -> bool:
        return type(self).log_density is not Posterior.log_density

    def kl_from_prior(self) -> Divergence:
        """The KL with its status. By default it is estimated from `log_density`, on fresh draws.

        Returns
        -------
        Divergence
            A subclass with a closed form, or an upper limit, gives `Divergence(value, "exact")`.
        """
        if (reason := self._why_no_ratio("kl_from_prior() or log_density(theta)")) is not None:
            return unknown(reason)
        return from_log_ratios(*self._log_densities(self._draws(FRESH_DRAWS, 0, "fresh draws")))

    def divergence_at(self, theta: np.ndarray) -> Divergence:
        """What stands for the KL in the certificate of one draw: log ρ(θ)/π(θ)."""
        if self.kl is None:
            return self.divergence
        if (reason := self._why_no_ratio("log_density(theta), which one draw needs")) is not None:
            return unknown(reason)
        return at_one_draw(*(float(each[0]) for each in self._log_densities(theta[None])))

    def _why_no_ratio(self, missing: str) -> str | None:
        if not self.has_density:
            return f"{type(self).__name__} defines no {missing}"
        return None if self.problem.offers(Continuous) else "the prior has no density"

    def _log_densities(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Its own and the prior's."""
        name = f"{type(self).__name__}.log_density"
        with full_precision():
            own = checked_shape(name, self.log_density(theta), (len(theta),))
            return own, np.asarray(self.problem.capability(Continuous).log_prior(theta))

    def mean_risk(self, problem: Problem, *, certified: bool) -> Average:
        """The mean of `risk` or `certified_risk` of a problem, such as the one on the test rows.

        By default it is a mean over fresh draws, and a certificate pays for its error. Those of a
        certificate are not those of `risk`, which a backend may have minimised.
        """
        if not certified:
            return mean_over_draws(problem, self._draws(FRESH_DRAWS, 0, "fresh draws"))
        seeds = itertools.count()

        def next_round() -> np.ndarray:
            theta = self._draws(_DRAWS_OF_A_ROUND, next(seeds), "certified draws")
            return risks_of(problem, theta, certified=True)[:, None]

        affordable = _MOST_CERTIFIED_CELLS // (problem.size + problem.dimension)
        most = min(max(affordable, _FEWEST_CERTIFIED_DRAWS), _MOST_CERTIFIED_DRAWS)
        return average_of_rounds(next_round, most, certified=True)

    def to_saved(self) -> dict[str, Any] | None:
        """What `bp.save` keeps of a registered type. It must hold no example.

        Returns
        -------
        dict or None
            The keywords of `from_saved`: arrays, numbers and text, in lists and dicts if need be.
            None, the default, saves weighted draws instead.
        """
        return None

    @classmethod
    def from_saved(cls, problem: Problem, **saved: Any) -> "Posterior":
        """Rebuild a saved posterior. By default this calls the class.

        Parameters
        ----------
        problem
            One that predicts like the fitted problem, but has none of its examples.
        **saved
            What `to_saved` gave.

        Returns
        -------
        Posterior
        """
        return cls(problem, **saved)

    def for_saving(self) -> tuple["Posterior", Any]:
        """What `save` writes, and how the user's inputs become its problem's, if they differ."""
        return self, None

    @cached_property
    def digest(self) -> str:
        """Tells this law from any other, so that a certificate can name what it is about."""
        content = b"".join(np.asarray(each, "<f8").tobytes() for each in self._identifying_arrays())
        return hashlib.sha256(content).hexdigest()[:16]

    def _identifying_arrays(self) -> list[np.ndarray]:
        """Two laws on the same few points may draw alike, so such a law adds its weights."""
        return [self.random_draws(_IDENTIFYING_DRAWS, random_stream(0, "digest"))]

    @cached_property
    def divergence(self) -> Divergence:
        self.refuse_changed_problem()
        with full_precision():
            return checked_claim(type(self).__name__, self.kl_from_prior())

    @cached_property
    def risk(self) -> float:
        """The mean empirical risk, in the fitted loss."""
        self.refuse_changed_problem()
        return self.mean_risk(self.problem, certified=False).value

    @cached_property
    def certified_risk(self) -> Average:
        self.refuse_changed_problem()
        return self.mean_risk(self.problem, certified=True)

    def refuse_changed_problem(self) -> None:
        if self._witness is not None:
            self._witness.refuse_if_changed(self.problem)

    @property
    def kl(self) -> float | None:
        """The KL from the prior, or None where it is unknown."""
        return self.divergence.kl

    @property
    def kl_status(self) -> KLStatus:
        """How far `kl` can be trusted: "exact", "certified", "estimated" or "unknown"."""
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
        """Numbers about the fit, by name."""
        return dict(self._diagnostics)

    def effective_sizes(self, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray | None:
        """The independent draws that each value of `mean_of` is worth, if one run can tell."""
        return None

    def assessment(self) -> Assessment:
        """Columns and figures for the report about how the fit went."""
        return Assessment()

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
        >>> X = np.random.default_rng(0).normal(size=(200, 2))
        >>> one = bp.fit(bp.problem("classification", X, X[:, 0] > 0), "vb-full").draw(seed=0)
        >>> one.theta.shape, bp.certify(one).about
        ((2,), 'the true risk of this predictor')
        """
        seed = checks.whole_number("seed", seed, least=0)
        number = self._draw_numbers.setdefault(seed, len(self._draw_numbers) + 1)
        return Draw(self, self._draws(1, seed, "deployed draw")[0], number)


class Draw(Posterior):
    """An ordinary predictor, from `posterior.draw`. `bp.certify` of it is about this very one.

    Its `kl` is the log density ratio of the posterior to the prior at `theta` (Blanchard and
    Fleuret 2007, Occam's hammer; Catoni 2007, PAC-Bayesian supervised classification).

    Parameters
    ----------
    source, theta
        The posterior, and what was drawn from it.
    number
        Its place among the distinct draws of that posterior, from 1.

    Examples
    --------
    >>> problem = bp.problem("classification", [[-1.0], [1.0]], ["no", "yes"])
    >>> one = bp.Gaussian(problem, [2.0], 0.01).draw()
    >>> one.number, one.predict([[3.0]]).tolist()
    (1, ['yes'])
    """

    is_one_predictor = True

    def __init__(self, source: Posterior, theta: np.ndarray, number: int) -> None:
        super().__init__(source.problem)
        self.theta, self.number = fitted_array("draw", theta), number
        # The problem must be as it was at the fit, not as it is now.
        self._source, self.units, self._witness = source, source.units, source._witness

    def __repr__(self) -> str:
        return f"<Draw {self.number} from {self._source!r}>"

    def random_draws(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return np.tile(self.theta, (count, 1))

    def _support(self) -> tuple[np.ndarray, np.ndarray]:
        return self.theta[None], np.ones(1)

    def mean_risk(self, problem: Problem, *, certified: bool) -> Average:
        return Average(float(risks_of(problem, self.theta[None], certified=certified)[0]))

    def kl_from_prior(self) -> Divergence:
        return self._source.divergence_at(self.theta)

    @property
    def alarms(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self._source.alarms, *self.divergence.alarms]))

    def draw(self, seed: int = 0) -> "Draw":
        return self


def mean_over_draws(problem: Problem, theta: np.ndarray) -> Average:
    """Of the fitted loss, over independent draws."""
    return Average(float(risks_of(problem, theta).mean()), len(theta))
