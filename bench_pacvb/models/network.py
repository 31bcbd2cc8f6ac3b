"""A network of dense layers, scaled so that the prior N(0, I) suits any width."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import jax
import numpy as np

from .._support import checks
from .._support.numerics import Array, blocks
from .base import Model, register_model

_MOST_CELLS_AT_ONCE = 2**22


class _Layer(NamedTuple):
    #: Of shapes (..., units, inputs) and (..., units, 1).
    weights: Array
    biases: Array


@register_model("network")
class Network(Model):
    """A neural network of dense layers.

    Each layer is divided by the square root of its number of inputs, and the last is multiplied by
    `gain`. θ holds the layers in order: the weights of one unit after another, and then the biases.

    Parameters
    ----------
    hidden
        The number of units in each hidden layer.
    activation
        "relu" or "tanh".
    gain
        About how large the scores are under the prior N(0, I), on inputs of unit size. For
        regression, choose a few times the spread of the labels.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> model = bp.Network(hidden=(8,))
    >>> problem = bp.problem("classification", X, X[:, 0] * X[:, 1] > 0, model=model)
    >>> problem.dimension
    33
    """

    has_symmetries = has_many_outputs = has_idle_weights = True
    wants_intercept = False

    def __init__(
        self,
        hidden: Sequence[int] = (32,),
        activation: str = "relu",
        gain: float = 10.0,
    ) -> None:
        widths = np.atleast_1d(np.asarray(hidden, dtype=object))
        if widths.size == 0:
            raise ValueError("hidden needs the width of a layer. With none, use the linear model.")
        self.hidden = tuple(checks.whole_number("A width in hidden", width) for width in widths)
        self.activation = checks.known_name("activation", activation, ("relu", "tanh"))
        self.gain = checks.scale("gain", gain)

    @property
    def cells_per_row(self) -> int:  # type: ignore[override]
        return sum(self.hidden) + self.outputs

    def dimension(self, columns: int) -> int:
        return sum((inputs + 1) * units for inputs, units in self._shapes(columns))

    def scores(self, theta: Array, inputs: Array) -> Array:
        if isinstance(theta, np.ndarray) and isinstance(inputs, np.ndarray):
            parts = blocks(len(theta), len(inputs) * self.cells_per_row)
            return np.concatenate([self._by_blocks(theta[part], inputs) for part in parts])
        length = max(1, _MOST_CELLS_AT_ONCE // self.cells_per_row)
        if len(inputs) <= length:
            return self._forward(theta, inputs)
        # A gradient computes each block again, since all the rows' temporaries take gigabytes.
        of_row = jax.checkpoint(lambda row: self._forward(theta, row[None])[:, 0])
        return jax.lax.map(of_row, inputs, batch_size=length).swapaxes(0, 1)

    def _by_blocks(self, theta: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        parts = blocks(len(inputs), self.cells_per_row)
        if len(parts) < 2:
            return self._forward(theta, inputs)
        return np.concatenate([self._forward(theta, inputs[part]) for part in parts], axis=1)

    def _forward(self, theta: Array, inputs: Array) -> Array:
        # Rows lie along the last axis throughout, which is the one that compiled loops vectorise.
        first, *others = self._layers(theta, inputs.shape[1], power=1)
        stacked = first.weights.reshape(-1, inputs.shape[1]) @ inputs.T
        values = stacked.reshape(len(theta), -1, len(inputs)) + first.biases
        for weights, biases in others:
            values = weights @ self._activated(values) + biases
        return self._by_row(values)

    def score_moments(
        self,
        mean: Array,
        variance: Array,
        inputs: Array,
        noise: Callable[[tuple[int, ...]], Array],
        mix: Array | None = None,
    ) -> tuple[Array, Array]:
        """Of each row's scores, given its hidden units, if it has a normal θ of its own.

        With independent coordinates, a layer's sums are independent normals, so `noise` draws those
        in place of the weights (Kingma, Salimans and Welling 2015, Variational dropout and the
        local reparameterization trick). With `mix`, of shape (count, rows), `mean` has `count`
        vectors, and each row's mean is its own combination of them.
        """
        columns, values = inputs.shape[1], inputs.T
        layers = zip(
            self._layers(mean, columns, 1), self._layers(variance, columns, 2), strict=True
        )
        for depth, (centre, spread) in enumerate(layers):
            means = centre.weights @ values + centre.biases
            if mix is not None:
                means = np.einsum("kr,kur->ur", mix, means)
            variances = spread.weights @ (values * values) + spread.biases
            if depth < len(self.hidden):
                values = self._activated(means + variances**0.5 * noise(means.shape))
        return self._by_row(means), self._by_row(variances)

    def _shapes(self, columns: int) -> list[tuple[int, int]]:
        return list(pairwise([columns, *self.hidden, self.outputs]))

    def _layers(self, theta: Array, columns: int, power: int) -> Iterator[_Layer]:
        """Scaled to that `power`: 1 for values of θ, and 2 for their variances."""
        start, draws = 0, theta.shape[:-1]
        for depth, (inputs, units) in enumerate(self._shapes(columns)):
            scale = ((self.gain if depth == len(self.hidden) else 1.0) / inputs**0.5) ** power
            middle, end = start + inputs * units, start + (inputs + 1) * units
            weights = theta[..., start:middle].reshape(*draws, units, inputs)
            yield _Layer(scale * weights, scale * theta[..., middle:end, None])
            start = end

    def _activated(self, values: Array) -> Array:
        xp = values.__array_namespace__()
        if xp is np and self.activation == "relu":
            return np.maximum(values, 0.0)  # NumPy's `where` takes several times as long
        return xp.tanh(values) if self.activation == "tanh" else xp.where(values <= 0, 0, values)

    def _by_row(self, values: Array) -> Array:
        return values[..., 0, :] if self.outputs == 1 else values.swapaxes(-1, -2)
