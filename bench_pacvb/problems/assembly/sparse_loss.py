"""The linear model on sparse rows, for the losses whose mean under a normal has a closed form."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NoReturn, get_args

import numpy as np
from scipy import sparse

from ..._support.magnitudes import near_unit_size
from ..._support.numerics import Array, Seed
from ..._support.placement import in_host_blocks, risk_of_each
from ...core.capabilities import ExpectedRisk, GaussianClosedForm
from ...core.errors import Unsupported
from ...core.gaussian_capabilities import LowRankClosedForm
from ...distributions.low_rank import AnyNormal
from ...distributions.sparse_scores import score_variances, weighted_squares
from ...losses.base import ExpectedLoss, Loss, closed_form
from ...losses.clipped import Clipped
from ...losses.margins import Hinge, MarginLoss, ZeroOne
from ...losses.squared import Squared
from ...models.base import Model
from ...models.linear import Linear
from .mean_loss import LinearMeanLoss

#: From the means and the variances of the rows' scores.
OfMoments = Callable[[np.ndarray, np.ndarray], ExpectedLoss]

_ON_SPARSE_ROWS = {GaussianClosedForm, LowRankClosedForm}


def who_needs_dense_rows(model: Model, loss: Loss) -> str | None:
    """By exact type, as for every kernel."""
    if type(model) is not Linear:
        return f"The model {type(model).__name__}"
    if model.outputs > 1:
        return "A fit of three classes or more"
    has_kernel = type(loss) in (ZeroOne, Hinge, Squared, Clipped)
    return None if has_kernel else f"The loss {type(loss).__name__}"


def summed_over_sparse_rows(
    rows: sparse.csr_array, losses: OfMoments, weights: Array, normal: AnyNormal
) -> ExpectedRisk:
    expected = losses(rows @ normal.mean, score_variances(normal, rows))
    value, by_mean, by_variance = (term * weights for term in expected)
    return ExpectedRisk(value.sum(), by_mean @ rows, weighted_squares(normal, rows, by_variance))


class SparseLoss(LinearMeanLoss):
    """It lives on the host. A backend that needs more than closed forms gets a dense copy."""

    inputs: Any
    _has_closed_form = True

    @cached_property
    def _rows(self) -> sparse.csr_array:
        return near_unit_size(self.inputs) if type(self.loss) is ZeroOne else self.inputs

    def withholds(self, capability: Any) -> str | None:
        if _ON_SPARSE_ROWS.intersection(get_args(capability) or [capability]):
            return None
        return "this problem's table is sparse" if isinstance(self, capability) else None

    def risk(self, theta: Array) -> Array:
        in_blocks = partial(in_host_blocks, self.in_numpy, examples=self.size)
        return risk_of_each(
            theta, self, SparseLoss.in_jax, in_blocks, self.size, stays_on_host=True
        )

    def _numpy_scores(self, theta: np.ndarray) -> np.ndarray:
        return self.centre + theta @ self._rows.T

    def in_jax(self, theta: Array) -> NoReturn:
        self._leaving_python()

    def _leaving_python(self) -> NoReturn:
        raise Unsupported("JAX cannot trace the risk of a sparse table: use problem.densified().")

    def gaussian_objective(self, seed: Seed) -> Callable[[AnyNormal], ExpectedRisk]:
        weights = 1 / self.size if self.shares is None else self.shares
        return partial(summed_over_sparse_rows, self._rows, self._of_moments, weights)

    def _of_moments(self, means: np.ndarray, variances: np.ndarray) -> ExpectedLoss:
        loss, targets = self.loss, self.targets
        if isinstance(loss, MarginLoss):
            of_margins = loss.of_normal_margins(targets * means, variances, (targets < 0) * 1.0)
            return of_margins._replace(by_mean=targets * of_margins.by_mean)
        if isinstance(loss, Squared):
            errors = self.centre + means - targets
            return ExpectedLoss(errors**2 + variances, 2 * errors, np.ones_like(errors))
        return closed_form(loss)(self.centre + means, variances, targets)
