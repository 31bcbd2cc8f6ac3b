"""Which kernel computes the mean loss of a pair of model and loss."""

from ...losses.base import Loss
from ...losses.margins import Hinge, ZeroOne
from ...losses.squared import Squared
from ...models.base import Model
from ...models.function import Function
from ...models.linear import Linear
from ...models.network import Network
from ...models.single_index import SingleIndex
from .index_squares import IndexSquares
from .least_squares import LeastSquares
from .margins import RowMargins
from .mean_loss import LinearMeanLoss, MeanLoss
from .networks import NetworkLoss

# By exact type: a subclass may change the formula that a kernel has built in.
_OF_PAIRS: dict[tuple[type, type], type[MeanLoss]] = {
    (Linear, ZeroOne): RowMargins,
    (Linear, Hinge): RowMargins,
    (Linear, Squared): LeastSquares,
    (SingleIndex, Squared): IndexSquares,
}
_OF_MODELS: dict[type, type[MeanLoss]] = {Linear: LinearMeanLoss}


def kernel_for(model: Model, loss: Loss) -> type[MeanLoss]:
    if type(model) in (Network, Function):
        return NetworkLoss
    if model.outputs > 1:  # the kernels have one score a row built in
        return MeanLoss
    return _OF_PAIRS.get((type(model), type(loss))) or _OF_MODELS.get(type(model), MeanLoss)
