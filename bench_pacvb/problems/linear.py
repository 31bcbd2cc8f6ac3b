"""What classification and ranking share: a score ⟨θ,x⟩, two classes and a Gaussian prior."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._support import checks
from .._support.magnitudes import near_unit_size, row_exponents, swamped_sizes
from .._support.numerics import Array
from .._support.tracing import batched
from ..core.assessment import Baseline
from ..core.capabilities import Continuous, Differentiable, HingeMargins
from ..core.problem import Problem
from ..data.dataset import Dataset
from ..data.scaling import CLIP, prepared
from ..data.shares import checked_class_weight
from ..data.splits import Rows, Selection
from ..losses.margins import LOSSES
from ..outputs.labels import two_classes
from ..posteriors.exact import Exact, Solvable
from ..priors.gaussian import GaussianPrior
from .solutions import by_quadrature, on_arcs

if TYPE_CHECKING:
    from ..posteriors.base import Posterior

# Evaluations of one example's loss, beyond which an exact answer takes minutes.
_MOST_EXACT_WORK = 2e9
_QUADRATURE_NODES = 200_000
# The columns' sizes are read from a sample of the rows.
_FEWEST_GLANCED_ROWS, _MOST_GLANCED_ROWS = 32, 384
_MOST_SIZED_ROWS, _SIZING_WORK = 4096, 10**8
_LARGEST_RATIO = 1e100
_LEAST_SCORE = np.finfo(np.float64).tiny


class LinearProblem(Problem, Continuous, Differentiable):
    has_linear_scores = True
    file_task = "classes"
    #: What the baselines cross-validate, by scikit-learn's name.
    _baseline_scoring = "accuracy"

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        loss: str = "zero-one",
        lam: float | None = None,
        prior_variance: float = 1.0,
        prior_mean: Any = 0.0,
        classes: Any = None,
        input_norm: float | None = None,
        groups: Any = None,
        class_weight: Any = None,
    ) -> None:
        self.loss = checks.known_name("loss", loss, LOSSES)
        inputs = checks.finite_array("X", X, ndim=2)
        self._classes, self.positive = two_classes(y, classes)
        checks.same_length(X=len(inputs), y=len(self.positive))
        prior = GaussianPrior(inputs.shape[1], prior_mean, prior_variance)
        super().__init__(prior=prior, size=len(inputs), lam=lam, groups=groups)
        self._class_weight = checked_class_weight(class_weight, self._classes)
        self._input_norm = None if input_norm is None else _checked_norm(input_norm, inputs)
        self._hold(inputs)

    def _hold(self, inputs: np.ndarray) -> None:
        # Copies at another λ or prior share this, so that a search sizes the columns once.
        self._sizes_by_rows: dict[int, list[tuple[float, float]]] = {}
        self._store(inputs)

    def with_loss(self, loss: str) -> Self:
        changed = copy.copy(self)
        changed.loss = checks.known_name("loss", loss, LOSSES)
        return changed

    def without_class_weight(self) -> Self:
        return self

    def _keep(self, whole: Self, indices: np.ndarray) -> None:
        self.positive = whole.positive[indices]
        self._hold(whole.examples()[0][indices])

    @property
    def strata(self) -> np.ndarray:
        return self.positive

    @property
    def _signs(self) -> np.ndarray:
        return np.where(self.positive, 1.0, -1.0)

    @property
    def margin_norm(self) -> float | None:
        """A limit, known in advance, on the length of any row a of a margin ⟨θ,a⟩."""
        return self._input_norm

    def in_hinge_loss(self) -> Self:
        return self.with_loss("hinge").without_class_weight()

    @classmethod
    def baselines(cls) -> Mapping[str, Baseline]:
        from ..baselines.classifiers import classifiers  # scikit-learn is slow to import

        return classifiers(cls._baseline_scoring)

    @abstractmethod
    def _store(self, inputs: np.ndarray) -> None:
        """Keep the inputs in the form that the risk needs. They are a copy, free to overwrite."""

    @abstractmethod
    def _mean_loss(self, theta: Array, *, certified: bool) -> Array: ...

    @batched
    def risk(self, theta: Array) -> Array:
        return self._mean_loss(theta, certified=False)

    @batched
    def certified_risk(self, theta: Array) -> Array:
        return self._mean_loss(theta, certified=True)

    @abstractmethod
    def _margin_rows(self, count: int) -> np.ndarray:
        """`count` of the rows a whose margins ⟨θ,a⟩ the risk averages, evenly spread."""

    @property
    @abstractmethod
    def _margin_count(self) -> int: ...

    @property
    def is_scale_free(self) -> bool:
        return self.loss == "zero-one" and not self.prior.mean.any()

    def withholds(self, capability: object) -> str | None:
        if capability is Differentiable and self.loss == "zero-one":
            return (
                "the zero-one loss is flat almost everywhere, so a gradient would see only the "
                "prior (use the hinge loss, or mala or smc)"
            )
        if capability is HingeMargins and self.loss != "hinge":
            return f"this problem's loss is {self.loss}"
        return self._why_unsolvable() if capability is Solvable else None

    def convex_twins(self, worth: Callable[[float], bool]) -> Iterator[Self]:
        """The hinge loss, in units that give margins of about 1 to columns that others swamp."""
        if self.loss == "hinge":
            return
        # A glance at a few rows clears most tables. Rare features can mislead it the other way.
        glance = min(4 * self.dimension + _FEWEST_GLANCED_ROWS, _MOST_GLANCED_ROWS)
        if not any(worth(nats) for _, nats in self._swamped_sizes(glance)):
            return
        count = max(glance, _SIZING_WORK // self.dimension**2)
        for size, nats in self._swamped_sizes(min(count, _MOST_SIZED_ROWS)):
            if not worth(nats):
                return
            inputs = self.examples()[0]
            if np.abs(inputs).max() > _LARGEST_RATIO * size:
                raise ValueError(
                    f"Some columns of X are over {_LARGEST_RATIO:g} times smaller than others, "
                    "which is too wide a range to fit. Rescale them."
                )
            twin = self.with_loss("hinge").with_lam(min(self.lam, self.usual_lam))
            twin._hold(inputs / size / self.prior.variance**0.5)
            yield twin

    def _swamped_sizes(self, rows: int) -> list[tuple[float, float]]:
        if rows not in self._sizes_by_rows:
            self._sizes_by_rows[rows] = list(swamped_sizes(self.probe_inputs(rows)))
        return self._sizes_by_rows[rows]

    def _why_unsolvable(self) -> str | None:
        if self.loss == "zero-one" and not (self.dimension == 2 and self.is_scale_free):
            return "the zero-one loss has one only in two dimensions, under a centred prior"
        if self.dimension > 2:
            return f"quadrature is for one or two dimensions, not {self.dimension}"
        nodes = 2 * self._margin_count if self.loss == "zero-one" else _QUADRATURE_NODES
        if nodes * self.size > _MOST_EXACT_WORK:
            return f"{self.size} examples are too many to compute it"
        return None

    def solve(self) -> Exact:
        if self.loss == "zero-one":
            return on_arcs(self, near_unit_size(self._margin_rows(self._margin_count)))
        return by_quadrature(self)

    def probe_inputs(self, count: int) -> np.ndarray:
        return self._margin_rows(min(count, self._margin_count))

    def predictive(self, posterior: "Posterior", inputs: Any) -> np.ndarray:
        return posterior.positive_share(inputs)

    def _loss_for(self, certified: bool) -> str:
        return "zero-one" if certified else self.loss

    def checked_inputs(self, inputs: Any) -> np.ndarray:
        return checks.with_columns("X", inputs, self.dimension)

    def scores(self, theta: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """A score that underflows keeps its sign."""
        exponents = np.minimum(row_exponents(inputs), 0)
        if not exponents.any():
            return theta @ inputs.T
        scores = theta @ np.ldexp(inputs, -exponents[:, None]).T
        return np.sign(scores) * np.maximum(np.ldexp(np.abs(scores), exponents), _LEAST_SCORE)

    @classmethod
    def split(cls, dataset: Dataset, rows: Rows, **options: Any) -> tuple[Self, Self | None]:
        table = prepared(dataset, rows.prior)
        classes, _ = two_classes(dataset.labels, options.get("classes"))
        if not dataset.is_prepared:
            longest = np.linalg.norm(cls._design(np.full((1, table.shape[1]), CLIP)))
            table, options = cls._design(table), {"input_norm": float(longest), **options}
        return cls._on_rows(table, dataset, rows, {**options, "classes": classes})

    @staticmethod
    def _selected(table: np.ndarray, indices: np.ndarray) -> Selection:
        return Selection(table, indices)

    def without_examples(self) -> tuple[Any, Any, dict[str, Any]]:
        return np.zeros((2, self.dimension)), self._classes, {"classes": self._classes}

    @staticmethod
    def _design(table: np.ndarray) -> np.ndarray:
        return table


def _checked_norm(input_norm: float, inputs: np.ndarray) -> float:
    limit = checks.scale("input_norm", input_norm)
    too_long = np.sqrt(np.einsum("ij,ij->i", inputs, inputs)) > limit * (1 + 1e-12)
    checks.refuse_where(too_long, f"X has rows longer than input_norm = {limit:g}")
    return limit
