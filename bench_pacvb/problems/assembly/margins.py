"""Kernels of the linear model with the zero-one or the hinge loss of margins ⟨θ,a⟩."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Self

import jax.numpy as jnp
import numpy as np

from ..._support.magnitudes import near_unit_size
from ..._support.numerics import Array, Seed
from ..._support.tracing import random_indices
from ...core.capabilities import ExpectedRisk, HingeMargins, MarginTable, Steering
from ...data.shares import mean_over_batch, mean_over_rows
from ...distributions.low_rank import AnyNormal
from ...distributions.normal import Normal
from ...losses.base import ExpectedLoss
from ...losses.margins import MarginLoss
from .error_counts import ErrorCounter
from .margin_sums import MarginSteering, summed_over_rows
from .mean_loss import LinearMeanLoss


class Margins(LinearMeanLoss, ABC):
    """Each a is a row times its target, or the difference of a pair of rows."""

    loss: MarginLoss
    _has_closed_form = True

    @property
    @abstractmethod
    def margin_count(self) -> int: ...

    @abstractmethod
    def margin_rows(self, count: int) -> np.ndarray:
        """`count` of the rows a, evenly spread."""

    def loss_of_normal_margins(self, means: np.ndarray, variances: np.ndarray) -> ExpectedLoss:
        return self.loss.of_normal_margins(means, variances, 0.0)

    def in_loss(self, loss: MarginLoss, shares: np.ndarray | None) -> Self:
        """It shares the rows."""
        changed = copy.copy(self)
        changed.loss, changed.shares = loss, shares
        vars(changed).pop("_layout", None)
        return changed

    def withholds(self, capability: object) -> str | None:
        if capability is HingeMargins and not self.loss.is_hinge:
            return "this problem's loss is zero-one"
        return super().withholds(capability)


class RowMargins(Margins):
    overwrites_inputs = True  # a table may be too large to hold twice
    #: What the zero-one loss reads in place of the signed rows, if some are far from unit size.
    rescaled_rows: np.ndarray | None = None

    def _store(self, inputs: np.ndarray) -> None:
        self.signed_rows = np.multiply(inputs, self.targets[:, None], out=inputs)
        if (rescaled := near_unit_size(self.signed_rows)) is not self.signed_rows:
            self.rescaled_rows = rescaled
        self._errors = ErrorCounter(rescaled, self._loses_ties)

    def examples(self) -> tuple[np.ndarray, np.ndarray]:
        return self.signed_rows * self.targets[:, None], self.targets

    def inputs_at(self, indices: np.ndarray) -> np.ndarray:
        rows = self.signed_rows[indices]
        return np.multiply(rows, self.targets[indices, None], out=rows)

    @property
    def _loses_ties(self) -> Array:
        return self.targets < 0

    @property
    def _rows(self) -> Array:
        is_plain = self.loss.is_hinge or self.rescaled_rows is None
        return self.signed_rows if is_plain else self.rescaled_rows

    @property
    def on_host(self) -> Callable[[np.ndarray], np.ndarray] | None:  # type: ignore[override]
        return None if self.loss.is_hinge else self._error_rate

    def _error_rate(self, theta: np.ndarray) -> np.ndarray:
        errors = self._errors.count(theta, self.shares)
        return errors / self.size if self.shares is None else errors

    def in_numpy(self, theta: np.ndarray) -> np.ndarray:
        """Of the hinge loss, as the other has `on_host`."""
        return self._numpy_mean(np.maximum(1.0 - theta.dot(self.signed_rows.T), 0.0))

    def in_jax(self, theta: Array) -> Array:
        margins = theta @ self._rows.T
        if self.loss.is_hinge:
            return mean_over_rows(jnp.maximum(1 - margins, 0), self.shares)
        wrong = (margins < 0) | ((margins == 0) & self._loses_ties)
        if self.shares is not None:
            return wrong.astype(theta.dtype) @ self.shares
        return wrong.sum(axis=1, dtype=jnp.int32).astype(theta.dtype) / self.size

    def minibatch_risk(self, theta: Array, key: Array, size: int) -> Array:
        chosen = random_indices(key, size, self.size)
        losses = self.loss.value(jnp.asarray(self.signed_rows)[chosen] @ theta, 1)
        return mean_over_batch(losses, self.shares, chosen)

    @property
    def margin_count(self) -> int:
        return self.size

    def margin_rows(self, count: int) -> np.ndarray:
        return self.signed_rows[np.arange(count) * self.size // count]

    def random_margin_rows(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.signed_rows[rng.choice(self.size, count, p=self.shares)]

    def margin_moments(self) -> np.ndarray:
        rows = self.signed_rows
        if self.shares is None:
            return np.einsum("ij,ij->j", rows, rows) / self.size
        return np.einsum("i,ij,ij->j", self.shares, rows, rows)

    def margin_table(self) -> MarginTable:
        return MarginTable(self.loss.is_hinge, self._rows, self._loses_ties, self.shares)

    def listed_margins(self) -> MarginTable:
        return self.margin_table()

    def steering(self, whitening: Normal) -> Steering:
        return MarginSteering(self.loss, self._rows, whitening, self.shares)

    def gaussian_objective(self, seed: Seed) -> Callable[[AnyNormal], ExpectedRisk]:
        weight = 1 / self.size if self.shares is None else self.shares
        ties = self._loses_ties.astype(float)
        return partial(summed_over_rows, self.loss, self._rows, ties, weight=weight)
