"""Linear classification: predict the positive class when ⟨θ,x⟩ ≥ 0."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np

from ..._support.magnitudes import near_unit_size
from ..._support.numerics import Array, Seed
from ..._support.tracing import as_rows, random_indices, suits_the_host
from ...core.capabilities import Average, ExpectedRisk, MarginTable
from ...data.scaling import with_ones
from ...data.shares import mean_over_batch, mean_over_rows, with_class_weight
from ...distributions.normal import Normal
from ...losses.margins import MarginSteering, summed_over_rows
from ..linear import LinearProblem
from .error_counts import ErrorCounter

if TYPE_CHECKING:
    from ...posteriors.base import Posterior


class Classification(LinearProblem):
    """Linear classification, with the zero-one or the hinge loss."""

    benchmark: ClassVar[Mapping[str, Any]] = {"data": "breast"}
    #: What the zero-one loss reads in place of the signed rows, if some are far from unit size.
    rescaled_rows: np.ndarray | None = None
    #: Each row's share of the fitted risk, where the classes have weights.
    class_shares: np.ndarray | None = None

    def _store(self, inputs: np.ndarray) -> None:
        inputs.flags.writeable = True
        self.signed_rows = np.multiply(inputs, self._signs[:, None], out=inputs)
        vars(self).pop("rescaled_rows", None)
        if (rescaled := near_unit_size(self.signed_rows)) is not self.signed_rows:
            self.rescaled_rows = rescaled
        self._errors = ErrorCounter(rescaled, ~self.positive)
        if self._class_weight is not None:
            self.class_shares = with_class_weight(
                self.row_shares, self.positive, self._class_weight
            )

    def without_class_weight(self) -> Self:
        changed = copy.copy(self)
        changed._class_weight = None
        vars(changed).pop("class_shares", None)
        return changed

    def _shares(self, *, certified: bool = False) -> np.ndarray | None:
        return self.row_shares if certified or self.class_shares is None else self.class_shares

    def _rows_for(self, loss: str) -> Array:
        is_plain = loss == "hinge" or self.rescaled_rows is None
        return self.signed_rows if is_plain else self.rescaled_rows

    def examples(self) -> tuple[np.ndarray, np.ndarray]:
        return self.signed_rows * self._signs[:, None], self._signs

    def risk(self, theta: Array) -> Array:
        if self.loss == "zero-one" and self.class_shares is None:
            return self.certified_risk(theta)
        if self.loss == "zero-one" and suits_the_host(theta):
            return self._host_error(theta, self.class_shares)
        return super().risk(theta)

    def certified_risk(self, theta: Array) -> Array:
        if not suits_the_host(theta):
            return super().certified_risk(theta)
        return self._host_error(theta, self.row_shares)

    def _host_error(self, theta: Array, shares: np.ndarray | None) -> Array:
        theta = np.asarray(theta, dtype=np.float64)
        errors = self._errors.count(as_rows(self, theta), shares)
        return (errors / self.size if shares is None else errors).reshape(theta.shape[:-1])[()]

    def _mean_loss(self, theta: Array, *, certified: bool) -> Array:
        loss, shares = self._loss_for(certified), self._shares(certified=certified)
        margins = theta @ self._rows_for(loss).T
        if loss == "hinge":
            return mean_over_rows(jnp.maximum(1 - margins, 0), shares)
        wrong = (margins < 0) | ((margins == 0) & ~self.positive)
        if shares is not None:
            return wrong.astype(theta.dtype) @ shares
        return wrong.sum(axis=1, dtype=jnp.int32).astype(theta.dtype) / self.size

    def minibatch_risk(self, theta: Array, key: Array, size: int) -> Array:
        chosen = random_indices(key, size, self.size)
        losses = jnp.maximum(1 - jnp.asarray(self.signed_rows)[chosen] @ theta, 0)
        return mean_over_batch(losses, self._shares(), chosen)

    @property
    def _margin_count(self) -> int:
        return self.size

    def _margin_rows(self, count: int) -> np.ndarray:
        return self.signed_rows[self._evenly_spread(count)]

    def random_margin_rows(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.signed_rows[rng.choice(self.size, count, p=self._shares())]

    def margin_moments(self) -> np.ndarray:
        rows, shares = self.signed_rows, self._shares()
        if shares is None:
            return np.einsum("ij,ij->j", rows, rows) / self.size
        return np.einsum("i,ij,ij->j", shares, rows, rows)

    def margin_table(self) -> MarginTable:
        return MarginTable(self.loss, self._rows_for(self.loss), ~self.positive, self._shares())

    def steering(self, frame: Normal) -> MarginSteering:
        return MarginSteering(self.loss, self._rows_for(self.loss), frame, self._shares())

    def gaussian_objective(self, seed: Seed) -> Callable[[Normal], ExpectedRisk]:
        return self._expected_risk(certified=False)

    def gaussian_risk(self, normal: Normal, *, certified: bool) -> Average:
        return Average(float(self._expected_risk(certified=certified)(normal).value))

    def _expected_risk(self, *, certified: bool) -> Callable[[Normal], ExpectedRisk]:
        loss, shares = self._loss_for(certified), self._shares(certified=certified)
        weight = 1 / self.size if shares is None else shares
        ties = (~self.positive).astype(float)
        return partial(summed_over_rows, loss, self._rows_for(loss), ties, weight=weight)

    @property
    def assumptions(self) -> tuple[str, ...]:
        unweighted = "" if self._class_weight is None else ", without the class weights of the fit"
        return (f"The certified loss is the zero-one loss{unweighted}.", *super().assumptions)

    @property
    def constant_risk(self) -> float:
        share = float(mean_over_rows(self.positive, self.row_shares))
        return max(0.0, min(share, 1 - share))

    @property
    def classes(self) -> np.ndarray:
        return self._classes

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        return self._classes[(scores >= 0).astype(int)]

    @staticmethod
    def _design(table: np.ndarray) -> np.ndarray:
        return with_ones(table)

    def prediction_metrics(self, scores: np.ndarray) -> dict[str, float]:
        wrong = (scores >= 0) != self.positive
        metrics = {"test_error_mean": float(mean_over_rows(wrong, self.row_shares))}
        if self.class_shares is None:
            return metrics
        return {"test_error_weighted": float(wrong @ self.class_shares)} | metrics

    def test_metrics(self, posterior: "Posterior") -> dict[str, float]:
        by_vote = posterior.positive_share(self.examples()[0]) >= 0.5
        vote = {"test_error_vote": float(mean_over_rows(by_vote != self.positive, self.row_shares))}
        return super().test_metrics(posterior) | vote
