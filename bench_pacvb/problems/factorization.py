"""Matrix factorization: entry (i, j) is predicted by prior_mean + ⟨U_i, V_j⟩ + a_i + b_j."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np

from .. import checks
from ..data.dataset import Dataset
from ..data.splits import Rows
from ..numerics import Array, Seed, blocks, random_stream
from .base import Problem
from .capabilities import Continuous, Differentiable, Quadratic, Solution, Solvable
from .entries import Entries, checked_indices, smallest_shape
from .factor_prior import FactorPrior
from .normal import Normal
from .solutions import of_two_columns
from .tracing import Traceable, batched, random_indices

if TYPE_CHECKING:
    from ..posteriors.base import Posterior


class Factorization(Problem, Continuous, Differentiable):
    """Low-rank matrix completion, with the squared loss."""

    has_symmetries = True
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
    ) -> None:
        self.loss = checks.known_name("loss", loss, ["squared"])
        if not isinstance(offsets, bool | np.bool_):
            raise ValueError(f"offsets must be True or False, not {offsets!r}.")
        shape = None if shape is None else _checked_shape(shape)
        indices = checked_indices(positions, shape)
        values = checks.finite_array("values", values, ndim=1)
        checks.same_length(rows=len(indices), values=len(values))
        self.offsets = bool(offsets)
        self.centre = checks.finite_number("prior_mean", prior_mean)
        self.label_range = None if label_range is None else _checked_range(label_range, values)
        self.entries = Entries(indices, values - self.centre, shape or smallest_shape(indices))
        prior = FactorPrior(
            self.entries.shape,
            rank,
            variance_shape=variance_shape,
            variance_scale=variance_scale,
            column_variance=prior_variance,
            offset_variance=offset_variance if offsets else None,
        )
        super().__init__(prior=prior, size=len(values), lam=lam)

    def _centred_scores(self, row_vectors: Array, col_vectors: Array) -> Array:
        rank = self.prior.rank
        product = (row_vectors[:rank] * col_vectors[:rank]).sum(axis=0)
        return product + row_vectors[rank] + col_vectors[rank] if self.offsets else product

    def _centred_scores_at(self, theta: Array, indices: Array) -> Array:
        rows, cols = self.prior.blocks(theta)
        return self._centred_scores(rows[..., indices[:, 0]], cols[..., indices[:, 1]])

    def _certified_loss(self, centred_scores: Array, centred_values: Array) -> Array:
        assert self.label_range is not None
        low, high = self.label_range[0] - self.centre, self.label_range[1] - self.centre
        return ((centred_scores.clip(low, high) - centred_values) / (high - low)) ** 2

    @batched
    def risk(self, theta: Array) -> Array:
        if self.entries.is_dense:
            rows, cols = self.prior.blocks(theta)
            return self.risk_in_block(0, cols).at(rows)
        scores = self._centred_scores_at(theta, self.entries.indices)
        return ((scores - self.entries.values) ** 2).mean(axis=-1)

    @batched
    def certified_risk(self, theta: Array) -> Array:
        if self.certificate_refusal is not None:
            raise ValueError(f"There is no certified risk: {self.certificate_refusal}.")
        scores = self._centred_scores_at(theta, self.entries.indices)
        return self._certified_loss(scores, self.entries.values).mean(axis=-1)

    def minibatch_risk(self, theta: Array, key: Array, size: int) -> Array:
        chosen = random_indices(key, size, self.size)
        scores = self._centred_scores_at(theta, jnp.asarray(self.entries.indices)[chosen])
        return ((scores - jnp.asarray(self.entries.values)[chosen]) ** 2).mean()

    def risk_in_block(
        self, side: int, other_mean: Array, other_covariance: Array | None = None
    ) -> Quadratic:
        # With x this side's vector, a score is ⟨x, w⟩ + b: w is the other side's vector with a
        # one in place of its offset, and b is that offset.
        rank, entries = self.prior.rank, self.entries
        other = other_mean
        if self.offsets:
            other = jnp.concatenate([other[:rank], jnp.ones_like(other[:1]), other[rank:]])
        moments = other[:, None] * other[None, :]
        if other_covariance is not None:
            uncertain = np.delete(np.arange(len(other)), [rank] if self.offsets else [])
            moments = moments.at[np.ix_(uncertain, uncertain)].add(other_covariance)
        moments = entries.sums(side, moments)
        linear = entries.sums(side, other, times_value=True)
        constant = (entries.values**2).sum()
        if self.offsets:
            constant += (moments[-1, -1] - 2 * linear[-1]).sum(axis=-1)
            moments, linear = moments[:-1, :-1], linear[:-1] - moments[:-1, -1]
        return Quadratic(moments / self.size, linear / self.size, constant / self.size)

    def certified_risk_of_vectors(
        self, draw: Callable[[int, np.ndarray], np.ndarray], count: int, seed: Seed
    ) -> float:
        chosen = random_stream(seed, "fresh entries").integers(self.size, size=count)
        total = 0.0
        for block in blocks(count, self.prior.width**2):
            rows, cols = self.entries.indices[chosen[block]].T
            scores = self._centred_scores(draw(0, rows), draw(1, cols))
            total += self._certified_loss(scores, self.entries.values[chosen[block]]).sum()
        return float(total / count)

    def starting_points(self, count: int, seed: Seed) -> np.ndarray:
        """Factors whose products have the data's scale. The prior's tails are too heavy."""
        variance = np.sqrt(np.mean(self.entries.values**2) / self.prior.rank) or 1.0
        noise = random_stream(seed, "start").standard_normal((count, self.dimension))
        return np.sqrt(variance) * noise

    def withholds(self, capability: object) -> str | None:
        is_tiny = self.prior.width == 1 and self.entries.shape[1] == 2 and self.prior.is_fixed.all()
        if capability is Solvable and not is_tiny:
            return "a matrix has one only at rank 1, with two columns, no offsets and a fixed γ"
        return None

    def solve(self) -> Solution:
        return of_two_columns(self)

    def probe_inputs(self, count: int) -> tuple[np.ndarray, ...]:
        count = min(count, self.size)
        return tuple(self.entries.indices[np.arange(count) * self.size // count].T)

    def steering(self, frame: Normal) -> "_TrueGradient":
        return _TrueGradient(self, frame)

    @property
    def certificate_refusal(self) -> str | None:
        if self.label_range is None:
            return "the squared loss is unbounded unless label_range=(low, high) is declared"
        return None

    @property
    def assumptions(self) -> tuple[str, ...]:
        assert self.label_range is not None
        (low, high), (rows, cols) = self.label_range, self.entries.shape
        return (
            f"The certified loss is (y − prediction)² / {(high - low) ** 2:g}, with the prediction "
            f"clipped to the label range [{low:g}, {high:g}], which was declared in advance.",
            *super().assumptions,
            f"The bound covers only entries of this {rows} × {cols} matrix that are drawn like "
            "the observed ones.",
        )

    def checked_inputs(self, inputs: Any) -> np.ndarray:
        return checked_indices(inputs, self.entries.shape)

    def scores(self, theta: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        return self.centre + self._centred_scores_at(theta, inputs)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return scores if self.label_range is None else scores.clip(*self.label_range)

    @classmethod
    def split(cls, dataset: Dataset, rows: Rows, **options: Any) -> tuple[Self, Self]:
        indices = checked_indices(dataset.inputs)
        values = checks.finite_array("values", dataset.labels, ndim=1)
        checks.same_length(rows=len(indices), values=len(values))
        options = {
            "shape": smallest_shape(indices),
            "prior_mean": 0.0 if dataset.is_prepared else values[rows.prior].mean(),
            "label_range": dataset.label_range,
            **options,
        }
        return (
            cls(tuple(indices[rows.train].T), values[rows.train], **options),
            cls(tuple(indices[rows.test].T), values[rows.test], **options),
        )

    def test_metrics(self, posterior: "Posterior") -> dict[str, float]:
        predicted = posterior.predict(tuple(self.entries.indices.T))
        error = float(np.mean((predicted - self.centre - self.entries.values) ** 2))
        metrics = {"test_rmse": error**0.5}
        if self.label_range is not None:
            metrics["test_error_mean"] = error / float(np.ptp(self.label_range)) ** 2
        return metrics


class _TrueGradient(Traceable):
    """The squared loss needs no smoothing."""

    def __init__(self, problem: Problem, frame: Normal) -> None:
        self.problem = problem
        self.frame = frame

    def gradient(self, z: Array, width: Array) -> Array:
        return jax.grad(lambda z: self.problem.risk(self.frame.from_white(z)).sum())(z)


def _checked_shape(shape: Any) -> tuple[int, int]:
    if np.shape(shape) != (2,):
        raise ValueError(f"shape must be (rows, columns), not {shape!r}.")
    return checks.whole_number("shape[0]", shape[0]), checks.whole_number("shape[1]", shape[1])


def _checked_range(label_range: Any, values: np.ndarray) -> np.ndarray:
    ends = checks.finite_array("label_range", label_range, ndim=1)
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ValueError(f"label_range must be (low, high) with low < high, not {label_range!r}.")
    outside = (values < ends[0]) | (values > ends[1])
    checks.refuse_where(outside, f"Some values lie outside label_range {tuple(ends.tolist())}")
    return ends
