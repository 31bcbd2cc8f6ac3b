"""The mean loss of a model's scores on some rows: the generic path, in JAX."""

import copy
from collections.abc import Callable, Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from ..._support.constants import is_bundled
from ..._support.numerics import Array, Seed, blocks
from ..._support.placement import risk_of_each
from ..._support.tracing import Traceable, random_indices
from ...core.capabilities import (
    Average,
    Differentiable,
    ExpectedRisk,
    GaussianClosedForm,
    Minibatched,
    Steerable,
    Steering,
)
from ...core.gaussian_capabilities import Curved, LowRankClosedForm, Reparameterised
from ...core.true_gradient import TrueGradient
from ...data.shares import mean_over_batch, mean_over_rows
from ...distributions.low_rank import AnyNormal, no_products, weighted_products, white_rows
from ...distributions.normal import Normal
from ...losses.base import (
    ExpectedLoss,
    Loss,
    UnderNormal,
    closed_form,
    has_closed_form,
    has_smoothed_twin,
)
from ...losses.many_classes import leads
from ...models.base import Model
from ...models.function import is_users
from .curvature import gauss_newton_terms
from .own_draws import can_reparameterise, noisy_risk

_SPREAD_DRAWS = 16
# Rows times coordinates, from which a gradient's arithmetic outweighs the cost of a call.
_LEAST_WORK_IN_FLOAT32 = 20_000


class MeanLoss(Traceable):
    """Any model with any loss. A subclass is a faster kernel for one pair of them.

    A row's score is `centre` plus the model's. `shares` has each row's share of the mean, unless
    they are equal.
    """

    is_differentiable = True  # unless it is withheld
    overwrites_inputs = False
    #: The risk of an array (count, d) in NumPy, where that beats compiled code.
    on_host: Callable[[np.ndarray], np.ndarray] | None = None

    def __init__(
        self,
        model: Model,
        loss: Loss,
        inputs: np.ndarray,
        targets: np.ndarray,
        shares: np.ndarray | None,
        centre: float,
    ) -> None:
        self.model, self.loss, self.targets = model, loss, targets
        self.shares, self.centre = shares, centre
        self.columns = inputs.shape[1]
        self._store(inputs)

    def _store(self, inputs: np.ndarray) -> None:
        if isinstance(inputs, np.ndarray):
            inputs.flags.writeable = False
        self.inputs = inputs

    def examples(self) -> tuple[np.ndarray, np.ndarray]:
        return self.inputs, self.targets

    def inputs_at(self, indices: np.ndarray) -> np.ndarray:
        return self.inputs[indices]

    @property
    def size(self) -> int:
        return len(self.targets)

    @property
    def dimension(self) -> int:
        return self.model.dimension(self.columns)

    @property
    def has_users_code(self) -> bool:
        return is_users(self.model) or not is_bundled(type(self.loss))

    def _programs(self) -> list[tuple[str, tuple[int, ...]]]:
        methods = ("in_jax", "smoothed_risk") if self.has_users_code else ()
        return [(method, (2, self.dimension)) for method in methods]

    def withholds(self, capability: object) -> str | None:
        loss, name = self.loss, type(self.loss).__name__
        if capability in (Differentiable, Minibatched) and not loss.is_differentiable:
            if is_bundled(type(loss)):
                return (
                    "the zero-one loss is flat almost everywhere, so a gradient would see only the "
                    "prior (use the hinge loss or the cross-entropy, or mala or smc)"
                )
            return f"the loss {name} does not set is_differentiable"
        if capability is Curved and not loss.is_smooth:
            if is_bundled(type(loss)):
                return "this loss has a step or a kink (use the cross-entropy or the squared loss)"
            return f"the loss {name} does not set is_smooth"
        if capability is Reparameterised and not can_reparameterise(self):
            return self.withholds(Differentiable)
        if capability is Steerable and not (loss.is_differentiable or has_smoothed_twin(loss)):
            return f"the loss {name} neither sets is_differentiable nor defines smoothed"
        return None

    def risk(self, theta: Array) -> Array:
        cells = self.size * max(self.model.cells_per_row, self.model.outputs)
        in_numpy = None if self.has_users_code else self.in_numpy
        return risk_of_each(theta, self, type(self).in_jax, self.on_host, cells, in_numpy)

    def in_numpy(self, theta: np.ndarray) -> np.ndarray:
        """As `in_jax`, for too few θ to repay a call of compiled code. The parts are bundled."""
        return self._numpy_mean(self.loss._in_numpy(self._numpy_scores(theta), self.targets))

    def _numpy_scores(self, theta: np.ndarray) -> np.ndarray:
        scores = self.model.scores(theta, self.inputs)
        return scores + self.centre if self.centre else scores

    def _numpy_mean(self, losses: np.ndarray) -> np.ndarray:
        if self.shares is not None:
            return losses.dot(self.shares)
        return np.add.reduce(losses, axis=1) / losses.shape[1]  # `mean` takes twice as long

    def in_jax(self, theta: Array) -> Array:
        losses = self.loss.value(self._scores(theta, self.inputs), self.targets)
        return mean_over_rows(losses.astype(theta.dtype), self.shares)

    def _scores(self, theta: Array, inputs: Array) -> Array:
        return self.centre + self.model.scores(theta, inputs)

    def minibatch_risk(self, theta: Array, key: Array, size: int) -> Array:
        chosen = random_indices(key, size, self.size)
        scores = self._scores(theta[None], jnp.asarray(self.inputs)[chosen])[0]
        losses = self.loss.value(scores, jnp.asarray(self.targets)[chosen])
        return mean_over_batch(losses, self.shares, chosen)

    def risk_under_diagonal(self, mean: Array, deviation: Array, key: Array, size: int) -> Array:
        return noisy_risk(self, mean, deviation, key, size)

    def gauss_newton_terms(self, theta: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return gauss_newton_terms(self, theta)

    def smoothed_risk(self, theta: Array, width: Array = 1.0) -> Array:
        losses = self.loss.smoothed(self._scores(theta, self.inputs), self.targets, width)
        return mean_over_rows(losses, self.shares)

    @property
    def steers_in_float32(self) -> bool:
        """A kernel may hold more than the inputs that such a steering rounds."""
        return type(self) is MeanLoss

    def steering(self, whitening: Normal) -> Steering:
        if not self.loss.is_differentiable:
            return _SmoothedGradient(self, whitening)
        if self.size * self.dimension < _LEAST_WORK_IN_FLOAT32 or not self.steers_in_float32:
            return TrueGradient(self, whitening)
        return _GradientInFloat32(self, whitening)

    def under_normal(self, normal: AnyNormal) -> Average | None:
        """The mean risk, unless it takes draws of θ."""
        return None


class _GradientInFloat32(Traceable):
    """Only the model is in float32. A loss of numbers meets its labels in their own precision."""

    def __init__(self, mean_loss: MeanLoss, whitening: Normal) -> None:
        self.mean_loss, self.whitening = copy.copy(mean_loss), whitening
        self.mean_loss.inputs = mean_loss.inputs.astype(np.float32)
        if mean_loss.loss.task == "numbers":
            self.mean_loss.centre = np.float64(mean_loss.centre)  # unlike a float, it promotes

    def gradient(self, z: Array, width: Array) -> Array:
        def total(z: Array) -> Array:
            return self.mean_loss.in_jax(self.whitening.from_white(z).astype(np.float32)).sum()

        return jax.grad(total)(z)


class _SmoothedGradient(Traceable):
    """Each row is blurred in units of its score's deviation, so that one width suits them all."""

    def __init__(self, mean_loss: MeanLoss, whitening: Normal) -> None:
        self.mean_loss, self.whitening = mean_loss, whitening
        scores = mean_loss.model.scores(whitening.sample(_SPREAD_DRAWS), mean_loss.inputs)
        if mean_loss.model.outputs > 1:
            scores = leads(scores, mean_loss.targets)
        deviations = np.asarray(scores).std(axis=0)
        self.deviations = np.where(deviations > 0, deviations, 1.0)

    def gradient(self, z: Array, width: Array) -> Array:
        def total(z: Array) -> Array:
            theta = self.whitening.from_white(z)
            return self.mean_loss.smoothed_risk(theta, width * self.deviations).sum()

        return jax.grad(total)(z)


class LinearMeanLoss(MeanLoss):
    """The linear model with any loss. Under a normal θ, each score is normal."""

    def withholds(self, capability: object) -> str | None:
        if capability is Reparameterised and self._has_closed_form:
            return "this problem has a closed form in its place"
        if capability in (GaussianClosedForm, LowRankClosedForm) and not self._has_closed_form:
            return f"the loss {type(self.loss).__name__} defines no mean_under_normal"
        return super().withholds(capability)

    def _numpy_scores(self, theta: np.ndarray) -> np.ndarray:
        scores = theta.dot(self.inputs.T)  # the model would first size every row, for predictions
        return scores + self.centre if self.centre else scores

    @property
    def _has_closed_form(self) -> bool:
        return has_closed_form(self.loss)

    def gaussian_objective(self, seed: Seed) -> Callable[[AnyNormal], ExpectedRisk]:
        return partial(self._expected_risk, closed_form(self.loss))

    def low_rank_objective(self, seed: Seed) -> Callable[[AnyNormal], ExpectedRisk]:
        return self.gaussian_objective(seed)

    def under_normal(self, normal: AnyNormal) -> Average | None:
        if not self._has_closed_form:
            return None
        return Average(float(self.gaussian_objective(0)(normal).value))

    def _expected_risk(self, row_losses: UnderNormal, normal: AnyNormal) -> ExpectedRisk:
        value, by_mean, by_covariance = 0.0, np.zeros(self.columns), no_products(normal)
        for block in blocks(self.size, self.columns):
            rows = self.inputs[block]
            white = white_rows(normal, rows)
            means, variances = self.centre + rows @ normal.mean, np.einsum("ij,ij->i", white, white)
            expected = row_losses(means, variances, self.targets[block])
            if self.shares is not None:
                expected = ExpectedLoss(*(term * self.shares[block] for term in expected))
            value += expected.value.sum()
            by_mean += expected.by_mean @ rows
            by_covariance += weighted_products(normal, white * expected.by_variance[:, None], white)
        weight = 1 / self.size if self.shares is None else 1.0
        return ExpectedRisk(weight * value, weight * by_mean, weight * by_covariance)
