"""A dense network's problem on the principal axes of its inputs."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ..._support.spreading import spread
from ...core.network_capabilities import Axes
from ...models.network import Network
from ...priors.gaussian import GaussianPrior
from .mean_loss import MeanLoss

# The axes cost the cube of the columns.
_MOST_COLUMNS = 4096
_ROWS_PER_COLUMN = 50
_NANOSECONDS_PER_PRODUCT = 0.05


class Turning:
    """The part of `Assembled` that makes it `Turnable`."""

    fitted: MeanLoss
    prior: Any
    _changed: Callable[..., Self]
    _hold: Callable[..., None]

    def _why_not_turnable(self) -> str | None:
        if type(self.fitted.model) is not Network:
            return "this model is not a dense network"
        if self.fitted.columns > _MOST_COLUMNS:
            return f"it has more than {_MOST_COLUMNS} columns"
        return None

    def principal_axes(self) -> Axes:
        inputs, model = self.fitted.inputs, self.fitted.model
        assert isinstance(model, Network)
        rows = inputs[:: max(1, len(inputs) // (_ROWS_PER_COLUMN * inputs.shape[1]))]
        moments, directions = np.linalg.eigh(rows.T @ rows / len(rows))
        return Axes(directions, np.maximum(moments, 0), model.hidden[0])

    def turned(self, axes: Axes) -> Self:
        fitted, mean = self.fitted, self.prior.mean.copy()
        weights = mean[: axes.units * fitted.columns].reshape(axes.units, -1)
        weights[:] = weights @ axes.directions
        changed = self._changed(prior=GaussianPrior(len(mean), mean, self.prior.variance))
        inputs = np.empty(fitted.inputs.shape)

        def turn(rows: slice) -> None:
            np.matmul(fitted.inputs[rows], axes.directions, out=inputs[rows])

        spread(turn, len(inputs), _NANOSECONDS_PER_PRODUCT * axes.directions.size)
        changed._hold(fitted.model, fitted.loss, inputs, fitted.centre)
        return changed
