"""Linear classification: predict the positive class when ⟨θ,x⟩ ≥ 0."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import jax.numpy as jnp
import numpy as np

from ..data.scaling import with_ones
from ..numerics import Array, Seed
from .base import Average
from .capabilities import ExpectedRisk, MarginTable
from .error_counts import ErrorCounter
from .linear import LinearProblem
from .magnitudes import near_unit_size
from .margins import MarginSteering, summed_over_rows
from .normal import Normal
from .tracing import as_rows, random_indices, suits_the_host

if TYPE_CHECKING:
    from ..posteriors.base import Posterior


class Classification(LinearProblem):
    """Linear classification, with the zero-one or the hinge loss."""

    benchmark: ClassVar[Mapping[str, Any]] = {"data": "breast"}
    #: What the zero-one loss reads in place of the signed rows, if some are far from unit size.
    rescaled_rows: np.ndarray | None = None

    def _store(self, inputs: np.ndarray) -> None:
        inputs.flags.writeable = True
        self.signed_rows = np.multiply(inputs, self._signs[:, None], out=inputs)
        vars(self).pop("rescaled_rows", None)
        if (rescaled := near_unit_size(self.signed_rows)) is not self.signed_rows:
            self.rescaled_rows = rescaled
        self._errors = ErrorCounter(rescaled, ~self.positive)

    def _rows_for(self, loss: str) -> Array:
        is_plain = loss == "hinge" or self.rescaled_rows is None
        return self.signed_rows if is_plain else self.rescaled_rows

    def examples(self) -> tuple[np.ndarray, np.ndarray]:
        return self.signed_rows * self._signs[:, None], self._signs

    def risk(self, theta: Array) -> Array:
        return self.certified_risk(theta) if self.loss == "zero-one" else super().risk(theta)

    def certified_risk(self, theta: Array) -> Array:
        if not suits_the_host(theta):
            return super().certified_risk(theta)
        theta = np.asarray(theta, dtype=np.float64)
        return (self._errors.count(as_rows(self, theta)) / self.size).reshape(theta.shape[:-1])[()]

    def _risk_in(self, loss: str, theta: Array) -> Array:
        margins = theta @ self._rows_for(loss).T
        if loss == "hinge":
            return jnp.maximum(1 - margins, 0).mean(axis=1)
        wrong = (margins < 0) | ((margins == 0) & ~self.positive)
        return wrong.sum(axis=1, dtype=jnp.int32).astype(theta.dtype) / self.size

    def minibatch_risk(self, theta: Array, key: Array, size: int) -> Array:
        rows = jnp.asarray(self.signed_rows)[random_indices(key, size, self.size)]
        return jnp.maximum(1 - rows @ theta, 0).mean()

    @property
    def _margin_count(self) -> int:
        return self.size

    def _margin_rows(self, count: int) -> np.ndarray:
        return self.signed_rows[self._evenly_spread(count)]

    def random_margin_rows(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.signed_rows[rng.integers(self.size, size=count)]

    def margin_moments(self) -> np.ndarray:
        return np.einsum("ij,ij->j", self.signed_rows, self.signed_rows) / self.size

    def margin_table(self) -> MarginTable:
        return MarginTable(self.loss, self._rows_for(self.loss), ~self.positive)

    def steering(self, frame: Normal) -> MarginSteering:
        return MarginSteering(self.loss, self._rows_for(self.loss), frame)

    def gaussian_objective(self, seed: Seed) -> Callable[[Normal], ExpectedRisk]:
        return self._expected_risk(self.loss)

    def gaussian_risk(self, normal: Normal, *, certified: bool) -> Average:
        return Average(float(self._expected_risk(self._loss_for(certified))(normal).value))

    def _expected_risk(self, loss: str) -> Callable[[Normal], ExpectedRisk]:
        ties = (~self.positive).astype(float)
        return partial(summed_over_rows, loss, self._rows_for(loss), ties, weight=1 / self.size)

    @property
    def assumptions(self) -> tuple[str, ...]:
        return ("The certified loss is the zero-one loss.", *super().assumptions)

    @property
    def constant_risk(self) -> float:
        return float(min(self.positive.mean(), 1 - self.positive.mean()))

    @property
    def classes(self) -> np.ndarray:
        return self._classes

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return self._classes[(scores >= 0).astype(int)]

    @staticmethod
    def _design(table: np.ndarray) -> np.ndarray:
        return with_ones(table)

    def prediction_metrics(self, scores: np.ndarray) -> dict[str, float]:
        return {"test_error_mean": float(np.mean((scores >= 0) != self.positive))}

    def test_metrics(self, posterior: "Posterior") -> dict[str, float]:
        by_vote = posterior.positive_share(self.examples()[0]) >= 0.5
        vote = {"test_error_vote": float(np.mean(by_vote != self.positive))}
        return super().test_metrics(posterior) | vote
