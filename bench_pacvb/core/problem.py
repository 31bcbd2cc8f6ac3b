"""What every problem offers, and `problem`, which builds one by name."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar

import numpy as np

from .._support import checks
from .._support.constants import is_bundled, keeping_copies
from .._support.numerics import Array, Seed
from .._support.tracing import Traceable
from ..data.dataset import Dataset
from ..data.groups import Groups
from ..data.scaling import prepared
from ..data.splits import Rows
from ..priors.gaussian import GaussianPrior
from ..problems.grouping import group_option, independence
from ..problems.overlap import overlap, refuse_shared_groups, row_hashes
from .assessment import Assessment, Baseline, Predictor
from .errors import Unsupported
from .labelling import Labelling, Positions, labelling_of
from .registry import Registry, T
from .tuning_history import TuningHistory

if TYPE_CHECKING:
    from ..posteriors.base import Posterior

C = TypeVar("C")
_DECLARED: dict[tuple[type, Any], bool] = {}


class Problem(Traceable, ABC):
    """The Gibbs posterior ρ ∝ exp(−λ·risk)·prior, for a risk that is a mean over `size` examples.

    A subclass is built as `Subclass(inputs, labels, **options)`. Its prior has a `dimension` and
    a method `sample(count, seed)`. λ is `size` unless given.
    """

    #: The case that asv tracks, as the keys of a case in a suite file.
    benchmark: ClassVar[Mapping[str, Any] | None] = None
    #: How a file is read for it: as "classes", "numbers" or "entries", or as its labels suggest.
    file_task: ClassVar[Literal["classes", "numbers", "entries"] | None] = None
    #: The scores that asv tracks on that case: that of the fit, and its bound.
    tracked_scores: ClassVar[tuple[str, str]] = ("test_risk", "bound_kl")
    #: True if the posterior has copies of each mode that a chain cannot be trusted to visit.
    has_symmetries: ClassVar[bool] = False
    #: True if the score at the posterior's mean is the posterior's mean score.
    has_linear_scores: ClassVar[bool] = False

    #: Each row's share of the certified risk, where groups make the shares differ.
    row_shares: np.ndarray | None = None

    _tuning_history = TuningHistory()
    _labelling: Labelling = Positions()
    _grouping: Groups | None = None
    _only_class: str | None = None

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if not is_bundled(cls) and "__init__" in vars(cls):
            cls.__init__ = keeping_copies(cls.__init__)  # type: ignore[method-assign]

    def __init__(
        self, *, prior: Any, size: int, lam: float | None = None, groups: Any = None
    ) -> None:
        self.prior = prior
        self.size = checks.whole_number("size", size)
        if groups is not None:
            self._group(Groups.of(groups, size))
        usual = size if groups is None else self.example_count
        self.lam = checks.positive_number("lam (λ)", usual if lam is None else lam)

    def _group(self, grouping: Groups) -> None:
        self._grouping, self.row_shares = grouping, grouping.shares()

    @property
    def grouping(self) -> Groups | None:
        return self._grouping

    @property
    def example_count(self) -> int:
        """The rows, or their groups. λ is on this scale."""
        return self.size if self._grouping is None else self._grouping.count

    def __repr__(self) -> str:
        held = "examples" if self._grouping is None else f"rows in {self._grouping.count} groups"
        return f"<{type(self).__name__}: {self.size} {held}, d = {self.dimension}, λ = {self.lam}>"

    @property
    def has_users_code(self) -> bool:
        """True for a plug-in, or with a user's prior. Nothing is known of what those read."""
        return not (is_bundled(type(self)) and is_bundled(type(self.prior)))

    def _programs(self) -> list[tuple[str, tuple[int, ...]]]:
        methods = ("risk", "certified_risk", "log_posterior") if self.has_users_code else ()
        return [(method, (2, self.dimension)) for method in methods]

    @property
    def dimension(self) -> int:
        return self.prior.dimension

    def with_lam(self, lam: float) -> Self:
        changed = copy.copy(self)
        changed.lam = checks.positive_number("lam (λ)", lam)
        return changed

    def with_prior(self, variance: float, mean: Any = None) -> Self:
        if not isinstance(self.prior, GaussianPrior):
            raise ValueError(f"The prior of this {type(self).__name__} has no variance to choose.")
        changed = copy.copy(self)
        centre = self.prior.mean if mean is None else mean
        changed.prior = GaussianPrior(self.dimension, centre, variance)
        return changed

    def as_in_theory(self) -> Self:
        """With the λ and the prior that the oracle inequality suggests."""
        if not isinstance(self.prior, GaussianPrior):
            raise Unsupported("The theory's λ = √(nd) and v = 1/√d are for a Gaussian prior on θ.")
        n, d = self.independent_examples, self.dimension
        return self.with_prior(1 / math.sqrt(d)).with_lam(math.sqrt(n * d))

    @property
    def tuning_history(self) -> TuningHistory:
        return self._tuning_history

    def with_tuning_history(self, choices: TuningHistory) -> Self:
        changed, earlier = copy.copy(self), self._tuning_history
        changed._tuning_history = TuningHistory(
            earlier.priors * choices.priors,
            earlier.candidates * choices.candidates,
            earlier.notes + choices.notes,
            earlier.informants + choices.informants,
            earlier.informing_groups + choices.informing_groups,
        )
        return changed

    @property
    def labelling(self) -> Labelling:
        """How the user named the inputs, so that later ones are read alike."""
        return self._labelling

    def labelled(self, labelling: Labelling) -> Self:
        changed = copy.copy(self)
        changed._labelling = labelling
        return changed

    @property
    def coefficient_names(self) -> list[str]:
        names = self._labelling.columns
        is_named = self.has_linear_scores and len(names) == self.dimension
        return list(names) if is_named else [f"theta[{j}]" for j in range(self.dimension)]

    def examples(self) -> tuple[Any, np.ndarray]:
        """The inputs, and the labels as numbers: ±1 for two classes."""
        raise ValueError(f"{type(self).__name__} does not give out its examples.")

    def refuse_as_other_rows(self, name: str, other: Self) -> None:
        """Catches an overlap of some thirty rows or more, if they were prepared alike."""
        own = () if self._grouping is None else (self._grouping.keys,)
        if keys := own + self.tuning_history.informing_groups:
            refuse_shared_groups(name, other.grouping, np.concatenate(keys))
        self._labelling.refuse_other(name, other.labelling)
        theirs = row_hashes(*other.examples())
        used = row_hashes(*self.examples()), *self.tuning_history.informants
        if any(overlap(ours, theirs) for ours in used):
            raise ValueError(
                f"{name} must be built on other examples than those that the fit or its prior uses."
            )
        if not np.array_equal(self.classes, other.classes):  # type: ignore[arg-type]
            raise ValueError(f"{name} has the classes {other.classes}, not {self.classes}.")

    def subset(self, indices: np.ndarray) -> Self:
        """The problem on some of its rows, with the same prior and λ per example."""
        if self._grouping is not None and self._grouping.are_cut_by(indices):
            raise ValueError("A subset must have all the rows of a group, or none.")
        return self._at_rows(indices)

    def of_one_class(self, label: str, has_label: np.ndarray) -> Self:
        """The problem on the rows with that label, which may be part of a group."""
        changed = self._at_rows(np.flatnonzero(has_label))
        changed._only_class = label
        return changed

    @property
    def only_class(self) -> str | None:
        return self._only_class

    def _at_rows(self, indices: np.ndarray) -> Self:
        changed = copy.copy(self)
        changed.size = len(indices)
        if self._grouping is not None:
            changed._group(self._grouping.at(indices))
        changed._keep(self, indices)
        changed.lam = self.lam * changed.example_count / self.example_count
        return changed

    def _keep(self, whole: Self, indices: np.ndarray) -> None:
        """Replace the stored examples by those of `whole` at `indices`."""
        raise ValueError(f"{type(self).__name__} cannot be cut into folds or prior rows.")

    @property
    def strata(self) -> np.ndarray:
        """A stratum for each row. Folds for cross-validation share out each stratum evenly."""
        return np.zeros(self.size, dtype=bool)

    def telling_groups(self, grouping: Groups) -> np.ndarray:
        """Whether each group is of the kind that every fold needs: it has the rarest stratum."""
        strata, counts = np.unique(self.strata, return_counts=True)
        return grouping.having(self.strata == strata[counts.argmin()])

    @property
    def usual_lam(self) -> float:
        """The scale of λ that suits the loss, whatever λ this problem was given."""
        return float(self.example_count)

    @abstractmethod
    def risk(self, theta: Array) -> Array:
        """The empirical risk of each θ in an array of shape (..., d), in JAX."""

    def log_posterior(self, theta: Array, beta: Array = 1.0) -> Array:
        """The unnormalised log density at β·λ, for a problem that is `Continuous`."""
        return self.log_prior(theta) - beta * self.lam * self.risk(theta)  # type: ignore[attr-defined]

    def withholds(self, capability: object) -> str | None:
        """Why this instance lacks a capability that its class has, if it does."""
        return None

    def capability(self, kind: type[C]) -> C:
        """The part of this problem that has the methods of a capability that it offers."""
        if not self.offers(kind):
            raise Unsupported(f"{self!r} does not offer {kind.__name__}.")
        return self  # type: ignore[return-value]

    def offers(self, capability: Any) -> bool:
        return self.declares(capability) and self.withholds(capability) is None

    def declares(self, capability: Any) -> bool:
        """Remembered for our own classes, as checking a protocol takes long beside a small fit."""
        key = type(self), capability
        if key not in _DECLARED or not is_bundled(type(self)):
            _DECLARED[key] = isinstance(self, capability)
        return _DECLARED[key]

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

    def probe_inputs(self, count: int) -> Any:
        """Up to `count` fixed inputs on which to compare predictions, or None."""
        return None

    def _evenly_spread(self, count: int) -> np.ndarray:
        """The indices of up to `count` examples."""
        count = min(count, self.size)
        return np.arange(count) * self.size // count

    def starting_points(self, count: int, seed: Seed) -> np.ndarray:
        """Dispersed values of θ for chains and optimisers to start from."""
        return np.asarray(self.prior.sample(count, seed))

    def certified_risk(self, theta: Array) -> Array:
        """Like `risk`, in the loss with values in [0, 1] that certificates are about."""
        raise NotImplementedError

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
        return independence(self.size, self._grouping, self._only_class)

    def checked_inputs(self, inputs: Any) -> np.ndarray:
        """New inputs as an array with a row an example."""
        return checks.finite_array("X", inputs, ndim=2)

    def scores(self, theta: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The score of each θ (rows) on each checked input (columns), or a vector of scores."""
        raise NotImplementedError(f"{type(self).__name__} defines no scores, so it cannot predict.")

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return scores

    @property
    def classes(self) -> np.ndarray | None:
        """The negative and the positive label, where predictions are classes."""
        return None

    @classmethod
    def split(cls, dataset: Dataset, rows: Rows, **options: Any) -> tuple[Self, Self | None]:
        """The problem on the training rows and on any test rows, prepared on the prior rows."""
        return cls._on_rows(prepared(dataset, rows.prior), dataset, rows, options)

    @classmethod
    def _on_rows(
        cls, table: np.ndarray, dataset: Dataset, rows: Rows, options: Mapping[str, Any]
    ) -> tuple[Self, Self | None]:
        labels = np.asarray(dataset.labels)
        checks.same_length(inputs=len(table), labels=len(labels))
        groups = group_option(cls, dataset, rows, options)

        def build(part: str, indices: np.ndarray) -> Any:
            try:
                inputs = cls._selected(table, indices)
                return cls(inputs, labels[indices], **options, **groups(indices))  # type: ignore[call-arg]
            except ValueError as error:
                raise ValueError(f"On the {len(indices)} {part} rows: {error}") from error

        return build("training", rows.train), build("test", rows.test) if len(rows.test) else None

    @staticmethod
    def _selected(table: np.ndarray, indices: np.ndarray) -> Any:
        return table[indices]

    def without_examples(self) -> tuple[Any, Any, dict[str, Any]]:
        """Inputs, labels and options of a problem that predicts alike, with no real example."""
        raise ValueError(f"bp.save needs {type(self).__name__} to define without_examples().")

    @classmethod
    def check_case(cls) -> "Problem | None":
        """An instance for `check` to solve by quadrature: d ≤ 2, and a `GaussianPrior`."""
        return None

    def predictive(self, posterior: "Posterior", inputs: Any) -> np.ndarray:
        """What a posterior predicts, for comparison with the true posterior's prediction."""
        return posterior.decision_function(inputs)

    def prediction_metrics(self, scores: np.ndarray) -> dict[str, float]:
        """How well one predictor's scores fit these examples, which it has not seen.

        `test_error_mean` is in the certified loss. The first metric is what tuning minimises.
        """
        raise NotImplementedError

    @property
    def judges_predictions(self) -> bool:
        return type(self).prediction_metrics is not Problem.prediction_metrics

    def metrics_of_mean(self, posterior: "Posterior") -> dict[str, float]:
        if not self.judges_predictions:
            return {}
        return self.prediction_metrics(posterior.decision_function(self.examples()[0]))

    def test_metrics(self, posterior: "Posterior") -> dict[str, float]:
        """Further columns of the report, for a posterior fitted on other rows than these."""
        return self.metrics_of_mean(posterior)

    def truth_metrics(self, predictor: Predictor, dataset: Dataset) -> dict[str, float]:
        """How far a posterior's mean, or a baseline, is from what generated a synthetic set."""
        return {}

    def assessment(self, posterior: "Posterior", dataset: Dataset, eps: float) -> Assessment:
        """Further columns and figures, for a posterior fitted on these rows."""
        return Assessment()

    @classmethod
    def baselines(cls) -> Mapping[str, Baseline]:
        """Ordinary predictors to show beside the posteriors."""
        return {}


def problem(name: str, inputs: Any, labels: Any, **options: Any) -> Problem:
    """Build the problem of that name. Arrays are used as given: no scaling and no intercept."""
    kind: Any = PROBLEMS.get(name)
    checks.known_keywords(f"{name} option", options, kind, skip=2)
    built = kind(inputs, labels, **options)
    if isinstance(built.labelling, Positions):
        built._labelling = labelling_of(inputs)
    return built


def _check_problem(item: Any) -> None:
    if not (isinstance(item, type) and issubclass(item, Problem)):
        raise TypeError(f"{item!r} must be a subclass of bench_pacvb.Problem.")


PROBLEMS: "Registry[type[Problem]]" = Registry("problem", "bench_pacvb.problems", _check_problem)


def register_problem(name: str) -> Callable[[T], T]:
    """Decorate a subclass of `Problem`, to make it available as `name`."""
    return PROBLEMS.decorator(name)
