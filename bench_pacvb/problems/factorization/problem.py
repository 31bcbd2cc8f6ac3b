"""Matrix factorization: entry (i, j) has the score prior_mean + ⟨U_i, V_j⟩ + a_i + b_j."""

import copy
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np

from ..._support import checks
from ..._support.numerics import Array, Seed, blocks, random_stream
from ..._support.tracing import batched, batched_on_host, random_indices, suits_the_host
from ...core.assessment import Assessment, Baseline
from ...core.capabilities import Average, ConjugateBlocks, Continuous, Differentiable
from ...core.labelling import Ids, MatrixPositions, has_ids
from ...core.problem import Problem
from ...core.true_gradient import TrueGradient
from ...data.dataset import Dataset
from ...data.splits import Rows
from ...distributions.normal import Normal
from ...distributions.triangles import Quadratic
from ...outputs.labels import two_classes
from ...outputs.outcomes import Numbers, Signs
from ...posteriors.exact import Exact, Solvable
from ...priors.factor import FactorPrior
from ..solutions import of_two_columns
from .bilinear import SquaredErrors, bilinear_scores, entry_scores, score_moments, whole_matrices
from .entries import Entries, checked_indices, checked_shape, smallest_shape

if TYPE_CHECKING:
    from ...posteriors.base import Posterior

_FEWEST_FRESH_DRAWS = 400_000
_CHARTED_DRAWS = 20
_FEWEST_CHARTED_COLUMNS = 4


class Factorization(Problem, Continuous, Differentiable):
    """Low-rank matrix completion: of numbers by the squared loss, or of signs by the hinge."""

    has_symmetries = True
    file_task = "entries"
    benchmark: ClassVar[Mapping[str, Any]] = {
        "data": "digits",
        "data_options": {"images": 40},
        "lam_per_example": 8.0,
        "options": {"rank": 3, "offsets": True},
    }

    def __init__(
        self,
        positions: Any,
        values: Any,
        *,
        rank: int = 10,
        lam: float | None = None,
        loss: str = "squared",
        shape: tuple[int, int] | None = None,
        offsets: bool = False,
        prior_mean: float = 0.0,
        prior_variance: float | None = None,
        variance_shape: float = 1.0,
        variance_scale: float = 0.1,
        offset_variance: float = 1.0,
        label_range: tuple[float, float] | None = None,
        classes: Any = None,
        groups: Any = None,
        ids: Ids | None = None,
    ) -> None:
        if ids is not None or has_ids(positions):
            if shape is not None:
                raise ValueError("shape goes with positions. A matrix of ids has a line for each.")
            self._labelling = ids = ids or Ids.found_in(positions)
            positions, shape = ids.arranged(positions), ids.shape
        _refuse_groups(groups)
        self.loss = checks.known_name("loss", loss, ["squared", "hinge"])
        if (classes if loss == "squared" else label_range) is not None:
            raise ValueError("label_range goes with the squared loss, and classes with the hinge.")
        shape = None if shape is None else checked_shape(shape)
        indices = checked_indices(positions, shape)
        centre = checks.finite_number("prior_mean", prior_mean)
        self.outcome = (
            Numbers(centre, label_range) if loss == "squared" else Signs(centre, values, classes)
        )
        targets = self.outcome.targets("values", values)
        checks.same_length(rows=len(indices), values=len(targets))
        self.entries = Entries(indices, targets, shape or smallest_shape(indices))
        prior = FactorPrior(
            self.entries.shape,
            rank,
            variance_shape=variance_shape,
            variance_scale=variance_scale,
            column_variance=prior_variance,
            offset_variance=offset_variance if checks.flag("offsets", offsets) else None,
        )
        super().__init__(prior=prior, size=len(targets), lam=lam)

    @property
    def ids(self) -> Ids | None:
        """For a problem on other entries of the same matrix."""
        return self._labelling if isinstance(self._labelling, Ids) else None

    def with_prior(self, variance: float, mean: Any = None) -> Self:
        if mean is not None:
            raise ValueError("The factors' prior is centred.")
        changed = copy.copy(self)
        changed.prior = self.prior.with_column_variance(variance)
        return changed

    def examples(self) -> tuple[Any, np.ndarray]:
        return MatrixPositions(self.entries.indices.T), self.outcome.labels(self.entries.values)

    def _keep(self, whole: Self, indices: np.ndarray) -> None:
        entries = whole.entries
        self.entries = Entries(entries.indices[indices], entries.values[indices], entries.shape)

    @property
    def usual_lam(self) -> float:
        return self.outcome.usual_lam(self.entries.values)

    @property
    def cancelled_in_risk(self) -> float:
        return self.entries.mean_square

    def _centred_scores(self, theta: Array, indices: Array) -> Array:
        rows = self.prior.gathered(theta, indices[:, 0])
        cols = self.prior.gathered(theta, indices[:, 1] + self.entries.shape[0])
        return bilinear_scores(self.prior.rank, rows, cols)

    def _host_scores(self, theta: np.ndarray, indices: np.ndarray) -> np.ndarray:
        prior = self.prior
        vectors = np.reshape(theta, (-1, prior.vectors, prior.width))
        scores = entry_scores(prior.rank, vectors, self.entries.shape[0], indices)
        return scores.reshape(*np.shape(theta)[:-1], len(indices))

    def _host_risk(self, loss: Callable[[Array, Array], Array], theta: Array) -> np.ndarray:
        indices, values = self.entries.indices, self.entries.values
        return batched_on_host(
            self, lambda block: loss(self._host_scores(block, indices), values).mean(axis=1), theta
        )

    def risk(self, theta: Array) -> Array:
        if suits_the_host(theta):
            return self._host_risk(self.outcome.loss, theta)
        return self._device_risk(theta)

    def certified_risk(self, theta: Array) -> Array:
        if suits_the_host(theta):
            return self._host_risk(self.outcome.certified_loss, theta)
        return self._device_certified_risk(theta)

    @batched
    def _device_risk(self, theta: Array) -> Array:
        entries, loss = self.entries, self.outcome.loss
        if not entries.is_dense:
            return loss(self._centred_scores(theta, entries.indices), entries.values).mean(axis=-1)
        scores = whole_matrices(self.prior.rank, *self.prior.blocks(theta))
        if self.loss == "squared":
            terms = scores * (entries.counts * scores - 2 * entries.totals)
            return terms.sum(axis=(1, 2)) / self.size + entries.mean_square
        ups, downs = (entries.counts + entries.totals) / 2, (entries.counts - entries.totals) / 2
        return (ups * loss(scores, 1) + downs * loss(scores, -1)).sum(axis=(1, 2)) / self.size

    @batched
    def _device_certified_risk(self, theta: Array) -> Array:
        scores = self._centred_scores(theta, self.entries.indices)
        return self.outcome.certified_loss(scores, self.entries.values).mean(axis=-1)

    def minibatch_risk(self, theta: Array, key: Array, size: int) -> Array:
        chosen = random_indices(key, size, self.size)
        scores = self._centred_scores(theta, jnp.asarray(self.entries.indices)[chosen])
        return self.outcome.loss(scores, jnp.asarray(self.entries.values)[chosen]).mean()

    def risk_in_block(
        self, side: int, other_mean: Array, other_covariance: Array | None = None
    ) -> Quadratic:
        errors = SquaredErrors(self.entries, self.prior.rank)
        return errors.risk_in_block(side, other_mean, other_covariance)

    def quadratic_bound(self, means: list[Array], covariances: list[Array]) -> SquaredErrors:
        entries, rank = self.entries, self.prior.rank
        if isinstance(self.outcome, Signs):
            moments = score_moments(rank, entries.indices, means, covariances)
            entries = entries.reweighted(*self.outcome.squared_bound(*moments, entries.values))
        return SquaredErrors(entries, rank)

    def risk_of_vectors(
        self, draw: Callable[[int, np.ndarray], np.ndarray], *, certified: bool
    ) -> Average:
        loss = self.outcome.certified_loss if certified else self.outcome.loss
        # Each entry has as many terms. Hoeffding's bound asks only that they be independent.
        count, total = self.size * -(-_FEWEST_FRESH_DRAWS // self.size), 0.0
        for block in blocks(count, self.prior.width**2):
            chosen = np.arange(block.start, block.stop) % self.size
            rows, cols = self.entries.indices[chosen].T
            scores = bilinear_scores(self.prior.rank, draw(0, rows), draw(1, cols))
            total += loss(scores, self.entries.values[chosen]).sum()
        return Average(float(total / count), count)

    def starting_points(self, count: int, seed: Seed) -> np.ndarray:
        """Factors whose products have the data's scale. The prior's tails are too heavy."""
        variance = np.sqrt(self.entries.mean_square / self.prior.rank) or 1.0
        noise = random_stream(seed, "start").standard_normal((count, self.dimension))
        return np.sqrt(variance) * noise

    def withholds(self, capability: object) -> str | None:
        if capability is ConjugateBlocks and self.loss == "hinge":
            return "a matrix has that only under the squared loss"
        is_tiny = self.prior.width == 1 and self.entries.shape[1] == 2 and self.prior.is_fixed.all()
        if capability is Solvable and not (is_tiny and self.loss == "squared"):
            return (
                "a matrix has one only at rank 1, with two columns, no offsets, a fixed γ and the "
                "squared loss"
            )
        return None

    def solve(self) -> Exact:
        return of_two_columns(self)

    def probe_inputs(self, count: int) -> tuple[np.ndarray, ...]:
        return MatrixPositions(self.entries.indices[self._evenly_spread(count)].T)

    def steering(self, frame: Normal) -> TrueGradient:
        return TrueGradient(self, frame)

    @property
    def certificate_refusal(self) -> str | None:
        return self.outcome.certificate_refusal

    @property
    def constant_risk(self) -> float | None:
        return self.outcome.constant_risk(self.entries.values)

    @property
    def assumptions(self) -> tuple[str, ...]:
        rows, cols = self.entries.shape
        return (
            self.outcome.assumption,
            *super().assumptions,
            f"The bound covers only entries of this {rows} × {cols} matrix that are drawn like "
            "the observed ones.",
        )

    def checked_inputs(self, inputs: Any) -> np.ndarray:
        return checked_indices(inputs, self.entries.shape)

    def scores(self, theta: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return self.outcome.centre + self._host_scores(theta, inputs)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return self.outcome.predictions(scores)

    @property
    def classes(self) -> np.ndarray | None:
        return self.outcome.classes

    @classmethod
    def split(cls, dataset: Dataset, rows: Rows, **options: Any) -> tuple[Self, Self]:
        _refuse_groups(dataset.groups)
        indices, values = checked_indices(dataset.inputs), np.asarray(dataset.labels)
        checks.same_length(rows=len(indices), values=len(values))
        defaults: dict[str, Any] = {"shape": smallest_shape(indices)}
        if options.get("loss") == "hinge":
            defaults["classes"] = two_classes(values, options.get("classes"))[0]
        else:
            values = checks.finite_array("values", dataset.labels, ndim=1)
            defaults["prior_mean"] = 0.0 if dataset.is_prepared else values[rows.prior].mean()
            defaults["label_range"] = dataset.label_range
        return (
            cls(tuple(indices[rows.train].T), values[rows.train], **defaults | options),
            cls(tuple(indices[rows.test].T), values[rows.test], **defaults | options),
        )

    def without_examples(self) -> tuple[Any, Any, dict[str, Any]]:
        (labels, options), prior = self.outcome.blank(), self.prior
        options |= {"loss": self.loss, "prior_mean": self.outcome.centre, "shape": prior.shape}
        options |= {"rank": prior.rank, "offsets": prior.width > prior.rank}
        return ([0, 0], [0, 0]), labels, options

    def prediction_metrics(self, scores: np.ndarray) -> dict[str, float]:
        return self.outcome.metrics(scores, self.entries.values)

    def assessment(self, posterior: "Posterior", dataset: Dataset, eps: float) -> Assessment:
        if (rank := self.prior.rank) < _FEWEST_CHARTED_COLUMNS:
            return Assessment()
        rows, cols = self.prior.blocks(posterior.sample(_CHARTED_DRAWS))
        sizes = np.sqrt((rows[:rank] ** 2).mean(axis=-1) * (cols[:rank] ** 2).mean(axis=-1))
        lines = {
            "column, largest first": np.arange(1, rank + 1),
            "root mean square of its term in a draw": np.sort(sizes, axis=0)[::-1].mean(axis=1),
        }
        return Assessment(charts={"Size of each column": lines})

    @classmethod
    def baselines(cls) -> Mapping[str, Baseline]:
        from ...baselines.matrices import MATRIX_BASELINES  # scikit-learn is slow to import

        return MATRIX_BASELINES


def _refuse_groups(groups: Any) -> None:
    if groups is not None:
        raise ValueError(
            "A matrix takes no groups. Each row and column has factors of its own, so a fit says "
            "nothing of a new user or item: it is certified on further entries of this matrix."
        )
