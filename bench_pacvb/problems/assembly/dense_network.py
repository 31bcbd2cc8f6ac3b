"""A dense network's risk and gradient in float32, on the host and on all of its cores."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..._support.numerics import Array
from ..._support.spreading import spread
from ...distributions.normal import Normal
from ...losses.cross_entropy import CrossEntropy, ManyClassCrossEntropy
from ...losses.squared import Squared
from ...models.network import Network
from .backpropagation import BLOCK_ROWS, LOGISTIC, SOFTMAX, SQUARED, aligned_rows, loss_and_gradient
from .mean_loss import MeanLoss

# By exact type: a subclass may change the formula that the kernel has built in.
_LOSSES: dict[type, int] = {
    Squared: SQUARED,
    CrossEntropy: LOGISTIC,
    ManyClassCrossEntropy: SOFTMAX,
}
_NANOSECONDS_PER_WEIGHT = 0.05


def has_host_kernel(network: MeanLoss) -> bool:
    return type(network.model) is Network and type(network.loss) in _LOSSES


class HostRisk:
    """The blocks are summed in parts that the sizes fix, so any number of cores gives one sum."""

    def __init__(self, network: MeanLoss) -> None:
        model, loss, self._size = network.model, network.loss, network.size
        assert isinstance(model, Network)
        floor = np.float32(getattr(getattr(loss, "named", loss), "floor", 0))
        widths = np.array([network.columns, *model.hidden, model.outputs])
        self._settings = widths, model.activation == "tanh", _LOSSES[type(loss)], floor
        self._coordinates, self._scales = _layout(model, network.columns)
        self._places = self._coordinates.argsort()
        # Shares near 1 keep the slopes of rows that are well fitted clear of underflow.
        shares = np.ones(self._size) if network.shares is None else self._size * network.shares
        targets = network.targets - network.centre
        self._tables = _in_blocks(network.inputs), _padded(targets), _padded(shares)
        self._blocks = len(self._tables[0])
        self._block_time = _NANOSECONDS_PER_WEIGHT * BLOCK_ROWS * network.dimension

    def __call__(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = (theta * self._scales).take(self._coordinates, axis=1).astype(np.float32)
        risks, slopes = np.zeros(len(theta)), np.zeros_like(weights)

        def of_particles(part: slice) -> None:
            for index in range(part.start, part.stop):
                of_blocks = partial(self._of_blocks, weights[index])
                for risk, slope in spread(of_blocks, self._blocks, self._block_time):
                    risks[index] += risk
                    slopes[index] += slope

        spread(of_particles, len(theta), self._blocks * self._block_time)
        return risks / self._size, slopes.take(self._places, axis=1) * (self._scales / self._size)

    def _of_blocks(self, weights: np.ndarray, part: slice) -> tuple[float, np.ndarray]:
        slope, ends = np.empty_like(weights), (part.start, part.stop)
        return loss_and_gradient(weights, *self._settings, *self._tables, *ends, slope), slope


class HostSteering(NamedTuple):
    risk: HostRisk
    whitening: Normal

    def gradient(self, z: Array, width: Array) -> Array:
        return self.whitening.whitened_rows(self.risk(self.whitening.from_white(z))[1])


def _layout(model: Network, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The coordinate of θ behind each of the kernel's weights, and the scale of each coordinate."""
    dimension = model.dimension(columns)
    numbered = model._layers(np.arange(dimension), columns, power=0)
    coordinates = np.concatenate([np.hstack(layer).ravel() for layer in numbered]).astype(int)
    scaled = model._layers(np.ones(dimension), columns, power=1)
    return coordinates, np.concatenate([part.ravel() for layer in scaled for part in layer])


def _in_blocks(inputs: np.ndarray) -> np.ndarray:
    """The rows that fill up the last block have no share."""
    count, height = -(-len(inputs) // BLOCK_ROWS), inputs.shape[1] + 1
    table = aligned_rows(count * height).reshape(-1, height, BLOCK_ROWS)

    def fill(part: slice) -> None:
        for block in range(part.start, part.stop):
            rows = inputs[block * BLOCK_ROWS : (block + 1) * BLOCK_ROWS]
            table[block, :-1, : len(rows)] = rows.T
            table[block, -1] = table[block, :, len(rows) :] = 1

    spread(fill, count, height * BLOCK_ROWS)
    return table


def _padded(values: np.ndarray) -> np.ndarray:
    return np.pad(values.astype(np.float32), (0, -len(values) % BLOCK_ROWS)).reshape(-1, BLOCK_ROWS)
