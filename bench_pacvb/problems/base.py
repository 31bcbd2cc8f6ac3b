"""What every problem offers, and `problem`, which builds one by name."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from .. import checks
from ..data.dataset import Dataset
from ..data.splits import Rows, prepared
from ..numerics import Array, Seed
from ..registry import PROBLEMS
from .tracing import Traceable

if TYPE_CHECKING:
    from ..posteriors.base import Posterior


class Average(NamedTuple):
    """A mean risk. `draws` counts the fresh independent draws behind it; None if it is exact."""

    value: float
    draws: int | None = None


class Problem(Traceable, ABC):
    """The Gibbs posterior ρ ∝ exp(−λ·risk)·prior, for a risk that is a mean over `size` examples.

    A subclass is built as `Subclass(inputs, labels, **options)`. Its prior has a `dimension` and
    a method `sample(count, seed)`. λ is `size` unless given.
    """

    #: The case that asv tracks, as the keys of a case in a suite file.
    benchmark: ClassVar[Mapping[str, Any] | None] = None
    #: True if the posterior has copies of each mode that a chain cannot be trusted to visit.
    has_symmetries: ClassVar[bool] = False
    #: True if the score at the posterior's mean is the posterior's mean score.
    has_linear_scores: ClassVar[bool] = False

    def __init__(self, *, prior: Any, size: int, lam: float | None = None) -> None:
        self.prior = prior
        self.size = checks.whole_number("size", size)
        self.lam = checks.positive_number("lam (λ)", size if lam is None else lam)

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__}: {self.size} examples, d = {self.dimension}, λ = {self.lam}>"
        )

    @property
    def dimension(self) -> int:
        return self.prior.dimension

    def with_lam(self, lam: float) -> Self:
        changed = copy.copy(self)
        changed.lam = checks.positive_number("lam (λ)", lam)
        return changed

    @abstractmethod
    def risk(self, theta: Array) -> Array:
        """The empirical risk of each θ in an array of shape (..., d), in JAX."""

    def withholds(self, capability: object) -> str | None:
        """Why this instance lacks a capability that its class has, if it does."""
        return None

    @property
    def is_scale_free(self) -> bool:
        """True if the prior is a centred `GaussianPrior` and the risk ignores the length of θ."""
        return False

    def probe_inputs(self, count: int) -> Any:
        """Up to `count` fixed inputs on which to compare predictions, or None."""
        return None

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
        return self.size

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What a certificate on this problem is about, and what it asks of the data."""
        return (f"The {self.size} examples are independent and identically distributed.",)

    def checked_inputs(self, inputs: Any) -> np.ndarray:
        """New inputs as an array with a row an example."""
        return checks.finite_array("X", inputs, ndim=2)

    def scores(self, theta: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The score of each θ (rows) on each checked input (columns)."""
        raise NotImplementedError(f"{type(self).__name__} defines no scores, so it cannot predict.")

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return scores

    @property
    def classes(self) -> np.ndarray | None:
        """The negative and the positive label, where predictions are classes."""
        return None

    @classmethod
    def split(cls, dataset: Dataset, rows: Rows, **options: Any) -> tuple[Self, Self]:
        """The problem on the training rows and on the test rows, prepared on the prior rows."""
        return cls._on_rows(prepared(dataset, rows), dataset, rows, options)

    @classmethod
    def _on_rows(
        cls, table: np.ndarray, dataset: Dataset, rows: Rows, options: Mapping[str, Any]
    ) -> tuple[Self, Self]:
        labels = np.asarray(dataset.labels)
        checks.same_length(inputs=len(table), labels=len(labels))

        def build(part: str, indices: np.ndarray) -> Any:
            try:
                return cls(table[indices], labels[indices], **options)  # type: ignore[call-arg]
            except ValueError as error:
                raise ValueError(f"On the {len(indices)} {part} rows: {error}") from error

        return build("training", rows.train), build("test", rows.test)

    def predictive(self, posterior: "Posterior", inputs: Any) -> np.ndarray:
        """What a posterior predicts, for comparison with the true posterior's prediction."""
        return posterior.decision_function(inputs)

    def test_metrics(self, posterior: "Posterior") -> dict[str, float]:
        """Further columns of the report, for a posterior fitted on other rows than these."""
        return {}


def problem(name: str, inputs: Any, labels: Any, **options: Any) -> Problem:
    """Build the problem of that name. Arrays are used as given: no scaling and no intercept."""
    kind: Any = PROBLEMS.get(name)
    checks.known_keywords(f"{name} option", options, kind, skip=2)
    return kind(inputs, labels, **options)
