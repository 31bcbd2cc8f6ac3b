"""What every problem offers, and `problem`, which builds one by name."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from .._support import checks
from .._support.constants import is_bundled, keeping_copies
from .._support.evaluations import counted, note_capability, note_unseen_work, noted, uncounted
from .._support.numerics import Array, Seed
from .._support.tracing import Traceable
from .errors import Unsupported
from .labelling import ColumnNames, Labelling, labelling_of
from .registry import Registry, T, subclass_of
from .tuning_history import TuningHistory

C = TypeVar("C")
_DECLARED: dict[tuple[type, Any], bool] = {}
# The methods through which the harness sees what a backend does with the data.
_WATCHED = {"risk": counted, "certified_risk": counted, "log_posterior": counted, "examples": noted}


class Problem(Traceable, ABC):
    """The Gibbs posterior ρ ∝ exp(−λ·risk)·prior, for a risk that is a mean over examples.

    A subclass is built as `Subclass(inputs, labels, **options)`, and defines `risk`. It may add
    `certified_risk` for certificates, `scores` for predictions and `without_examples` for saving.

    Parameters
    ----------
    prior
        It has a `dimension`, `sample(count, seed)` and, on ℝᵈ, a normalised `log_density(θ)`.
    size
        The number of examples.
    lam
        λ, which is `size` by default.

    Examples
    --------
    >>> class Median(bp.Problem, bp.Continuous):
    ...     def __init__(self, inputs, labels):
    ...         super().__init__(prior=bp.GaussianPrior(1), size=len(labels))
    ...         self.values = np.array(labels)
    ...
    ...     def risk(self, theta):
    ...         return abs(theta - self.values).mean(axis=-1)
    >>> float(Median(None, [1.0, 2.0]).risk(np.zeros(1)))
    1.5
    """

    #: The case that asv tracks, as the keys of a case in a suite file.
    benchmark: ClassVar[Mapping[str, Any] | None] = None

    _tuning_history = TuningHistory()
    _labelling: Labelling = ColumnNames()
    _exact_draw: np.ndarray | None = None

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if not is_bundled(cls) and "__init__" in vars(cls):
            cls.__init__ = keeping_copies(cls.__init__)  # type: ignore[method-assign]
        for name, watched in _WATCHED.items():
            owner = next((each for each in cls.__mro__ if name in vars(each)), Problem)
            is_new = owner is cls or not issubclass(owner, Problem)
            if is_new and _takes_self(method := vars(owner)[name]):
                setattr(cls, name, watched(method))

    def __init__(self, *, prior: Any, size: int, lam: float | None = None) -> None:
        self.prior = prior
        self.size = checks.whole_number("size", size)
        self.lam = checks.positive_number("lam (λ)", self.example_count if lam is None else lam)

    def __repr__(self) -> str:
        held = f"rows in {self.example_count} groups" if self.has_groups else "examples"
        return f"<{type(self).__name__}: {self.size} {held}, d = {self.dimension}, λ = {self.lam}>"

    # The target, which is all that every backend may use.

    @abstractmethod
    def risk(self, theta: Array) -> Array:
        """The empirical risk of each θ in an array of shape (..., d), in JAX."""

    def log_posterior(self, theta: Array, beta: Array = 1.0) -> Array:
        """The unnormalised log density at β·λ, for a problem that is `Continuous`."""
        return self.log_prior(theta) - beta * self.lam * self.risk(theta)  # type: ignore[attr-defined]

    @property
    def dimension(self) -> int:
        return self.prior.dimension

    @property
    def example_count(self) -> int:
        """The rows, or their groups. λ is on this scale."""
        return self.size

    @property
    def has_groups(self) -> bool:
        return False

    @property
    def usual_lam(self) -> float:
        """The scale of λ that suits the loss, whatever λ this problem was given."""
        return float(self.example_count)

    @property
    def has_symmetries(self) -> bool:
        """True if the posterior has copies of each mode that a chain cannot be trusted to visit."""
        return False

    @property
    def is_scale_free(self) -> bool:
        """True if the prior is a centred `GaussianPrior` and the risk ignores the length of θ."""
        return False

    @property
    def has_gaussian_posterior(self) -> bool:
        """True if the prior is Gaussian and the risk quadratic."""
        return False

    @property
    def cancelled_in_risk(self) -> float:
        """The size of any terms that a sampler's form of the risk adds and takes away again."""
        return 0.0

    def starting_points(self, count: int, seed: Seed) -> np.ndarray:
        """Dispersed values of θ for chains and optimisers to start from."""
        return np.asarray(self.prior.sample(count, seed))

    def with_lam(self, lam: float) -> Self:
        """A copy at another λ."""
        return self._changed(lam=checks.positive_number("lam (λ)", lam))

    def with_prior(self, variance: float, mean: Any = None) -> Self:
        """A copy whose prior has another variance and, if given, another mean."""
        if not hasattr(self.prior, "with_variance"):
            raise ValueError(f"The prior of this {type(self).__name__} has no variance to choose.")
        return self._changed(prior=self.prior.with_variance(variance, mean))

    @property
    def exact_draw(self) -> np.ndarray | None:
        """The θ that `bp.plant` drew the labels from. No changed copy has it."""
        return self._exact_draw

    def with_exact_draw(self, theta: np.ndarray) -> Self:
        return self._changed(_exact_draw=theta.copy())

    @property
    def is_sparse(self) -> bool:
        """True if it holds a sparse table, which only a backend that `takes_sparse` is given."""
        return False

    def densified(self, who: str = "This") -> Self:
        """The same problem on a dense table. If that is large, a ValueError names `who`."""
        return self

    def _changed(self, **attributes: Any) -> Self:
        with uncounted():
            changed = copy.copy(self)
        vars(changed).pop("_exact_draw", None)
        vars(changed).update(attributes)
        return changed

    # Capabilities, for the backends that need more.

    def offers(self, capability: Any) -> bool:
        """Whether this instance has a capability of `bench_pacvb.extend`."""
        return self.declares(capability) and self.withholds(capability) is None

    def capability(self, kind: type[C]) -> C:
        """The part of this problem that has the methods of a capability that it offers."""
        if not self.offers(kind):
            raise Unsupported(f"{self!r} does not offer {kind.__name__}.")
        note_capability(kind)
        return next(part for part in self._providers() if _declares(part, kind))

    def declares(self, capability: Any) -> bool:
        """Whether it has that capability's methods, though it may withhold them."""
        return any(_declares(part, capability) for part in self._providers())

    def withholds(self, capability: object) -> str | None:
        """Why this instance lacks a capability that it declares, if it does."""
        return None

    def _providers(self) -> tuple[Any, ...]:
        return (self,)

    # What a certificate needs.

    def certified_risk(self, theta: Array) -> Array:
        """Like `risk`, in the loss with values in [0, 1] that certificates are about."""
        raise NotImplementedError(f"{self.certificate_refusal}.")

    @property
    def certificate_refusal(self) -> str | None:
        """Why no certificate applies to this problem, or None if one does."""
        if type(self).certified_risk is Problem.certified_risk:
            return f"{type(self).__name__} defines no certified_risk, a loss in [0, 1]"
        return None

    @property
    def independent_examples(self) -> int:
        """The N of the bounds."""
        return self.example_count

    @property
    def constant_risk(self) -> float | None:
        """The certified loss of the best constant prediction on these examples, if known."""
        return None

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What a certificate on this problem is about, and what it asks of the data."""
        return (f"The {self.size} examples are independent and identically distributed.",)

    @property
    def tuning_history(self) -> TuningHistory:
        return self._tuning_history

    def with_tuning_history(self, tried: TuningHistory) -> Self:
        """A copy whose certificates also pay for these choices."""
        return self._changed(_tuning_history=self._tuning_history.followed_by(tried))

    # What a prediction needs.

    def scores(self, theta: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The score of each θ (rows) on each checked input (columns), or a vector of scores."""
        raise NotImplementedError(f"{type(self).__name__} defines no scores, so it cannot predict.")

    def checked_inputs(self, inputs: Any) -> np.ndarray:
        """New inputs as an array with a row an example."""
        return checks.finite_array("X", inputs, ndim=2)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """What a user is given for these scores."""
        return scores

    @property
    def classes(self) -> np.ndarray | None:
        """The negative and the positive label, where predictions are classes."""
        return None

    @property
    def has_linear_scores(self) -> bool:
        """True if the score is linear in θ, with a coefficient for each column of the inputs."""
        return False

    @property
    def is_linear_in_theta(self) -> bool:
        """True if the score at the posterior's mean is the posterior's mean score."""
        return self.has_linear_scores

    def linear_design(self, inputs: np.ndarray) -> np.ndarray:
        """Where the score is linear in θ, the rows that θ multiplies, for checked inputs."""
        return inputs

    def probe_inputs(self, count: int) -> Any:
        """Up to `count` fixed inputs on which to compare predictions, or None."""
        return None

    @property
    def labelling(self) -> Labelling:
        """How the user named the inputs, so that later ones are read alike."""
        return self._labelling

    def labelled(self, labelling: Labelling) -> Self:
        """A copy that reads inputs by those names."""
        return self._changed(_labelling=labelling)

    def without_examples(self) -> tuple[Any, Any, dict[str, Any]]:
        """Inputs, labels and options of a problem that predicts alike, with no real example."""
        raise ValueError(f"bp.save needs {type(self).__name__} to define without_examples().")

    @classmethod
    def check_case(cls) -> "Problem | None":
        """An instance for `check` to solve by quadrature: d ≤ 2, and a `GaussianPrior`."""
        return None

    # Guards around a user's code.

    @property
    def has_users_code(self) -> bool:
        """True for a plug-in, or with a user's part. Nothing is known of what those read."""
        return not (is_bundled(type(self)) and is_bundled(type(self.prior)))

    def _programs(self) -> list[tuple[str, tuple[int, ...]]]:
        methods = ("risk", "certified_risk", "log_posterior") if self.has_users_code else ()
        return [(method, (2, self.dimension)) for method in methods]

    def _leaving_python(self) -> None:
        note_unseen_work()

    def __reduce_ex__(self, protocol: Any) -> Any:
        note_unseen_work()  # it may be on its way to another process
        return super().__reduce_ex__(protocol)


def _takes_self(member: object) -> bool:
    """True of a method, plain or compiled."""
    return not isinstance(member, staticmethod) and inspect.isroutine(member) and callable(member)


def _declares(part: object, capability: Any) -> bool:
    """Remembered for our own classes, as checking a protocol takes long beside a small fit."""
    key = type(part), capability
    if key not in _DECLARED and is_bundled(type(part)):
        _DECLARED[key] = isinstance(part, capability)
    return _DECLARED[key] if key in _DECLARED else isinstance(part, capability)


PROBLEMS: Registry[type[Problem]] = Registry(
    "problem", "bench_pacvb.problems", subclass_of(Problem, "Problem")
)


def problem(name: str, inputs: Any, labels: Any, **options: Any) -> Problem:
    """Build a problem from examples. They are used as given: no scaling, and no intercept.

    Parameters
    ----------
    name
        "classification", "ranking", "regression", "factorization", "aggregation", "online", or a
        plug-in's.
    inputs, labels
        A row an example. They are copied, and a DataFrame's column names are kept.
    **options
        The problem's own, such as `loss`, `prior` and `lam`. The API reference lists them on its
        page Problems.

    Returns
    -------
    Problem
        With `risk(θ)`, `prior`, `lam`, `size`, `dimension` and `with_lam(λ)`.

    Examples
    --------
    >>> problem = bp.problem("classification", [[1.0], [-1.0], [2.0]], ["yes", "no", "no"], lam=10)
    >>> problem.risk([[1.0], [-1.0]]).round(2)
    array([0.33, 0.67])
    """
    kind: Any = PROBLEMS.get(name)
    checks.known_keywords(f"{name} option", options, kind, skip=2)
    built = kind(inputs, labels, **options)
    if built.labelling == ColumnNames():
        built._labelling = labelling_of(inputs)
    return built


def register_problem(name: str) -> Callable[[T], T]:
    """Name a subclass of `Problem`, for `bp.problem`, suite files and saving.

    Parameters
    ----------
    name
        What users will call it. A package gives it in the entry points `bench_pacvb.problems`.

    Returns
    -------
    callable
        A decorator of the class.

    Examples
    --------
    >>> @bp.register_problem("mean")
    ... class Mean(bp.Problem, bp.Continuous):
    ...     def __init__(self, inputs, labels):
    ...         super().__init__(prior=bp.GaussianPrior(1), size=len(labels))
    ...         self.values = np.array(labels)
    ...
    ...     def risk(self, theta):
    ...         return ((theta - self.values) ** 2).mean(axis=-1)
    >>> bp.problem("mean", None, [1.0, 2.0, 6.0])
    <Mean: 3 examples, d = 1, λ = 3.0>
    """
    return PROBLEMS.decorator(name)
